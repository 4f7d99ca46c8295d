CREATE SCHEMA IF NOT EXISTS bloomgate;
GRANT USAGE ON SCHEMA bloomgate TO PUBLIC;

-- In seconds. The daemons read it, and say "absent" for no longer after a heartbeat.
CREATE OR REPLACE FUNCTION bloomgate.commit_wait() RETURNS float8 LANGUAGE sql STABLE
AS 'SELECT @wait@::pg_catalog.float8';

-- The body of a row trigger's condition: it announces the key, and is true once a transaction.
-- The planner inlines it, and no trigger names the column, which can therefore still be altered.
CREATE OR REPLACE FUNCTION bloomgate.announcement(tag text, key name, event text) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $body$
    SELECT format('SELECT CASE' || CASE event WHEN 'update' THEN
        ' WHEN ($2).%2$I::pg_catalog.text OPERATOR(pg_catalog.=)'
        ' ($1).%2$I::pg_catalog.text COLLATE pg_catalog."C" THEN false' ELSE '' END ||
        ' WHEN pg_catalog.pg_logical_emit_message(false, %1$L, ($1).%2$I::pg_catalog.text)'
        ' IS NULL THEN false'
        ' WHEN pg_catalog.current_setting(''bloomgate.held'', true)'
        ' OPERATOR(pg_catalog.=) ''on'' THEN false'
        ' ELSE pg_catalog.set_config(''bloomgate.held'', ''on'', true) IS NOT NULL END',
        'bloomgate:' || tag, key)
$body$;

-- The wait hangs on a table of its own: a pending trigger would bar DDL on yours.
CREATE UNLOGGED TABLE IF NOT EXISTS bloomgate.held_commits () WITH (vacuum_truncate = off);

CREATE OR REPLACE FUNCTION bloomgate.hold_commit() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $body$
DECLARE
    held tid;
BEGIN
    SET CONSTRAINTS bloomgate.bloomgate_wait DEFERRED;
    INSERT INTO bloomgate.held_commits DEFAULT VALUES RETURNING ctid INTO held;
    DELETE FROM bloomgate.held_commits WHERE ctid = held;
    RETURN NULL;
END $body$;

CREATE OR REPLACE FUNCTION bloomgate.wait() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $body$
BEGIN
    PERFORM set_config('bloomgate.held', '', true), pg_sleep(bloomgate.commit_wait());
    RETURN NULL;
END $body$;

-- Kept in comments, since rows would travel to the subscribers of a publication FOR ALL TABLES.
CREATE OR REPLACE VIEW bloomgate.followed_columns AS
SELECT substr(p.proname, length('insert_') + 1) AS tag, place[1] AS relation, place[2] AS key
FROM pg_catalog.pg_depend d JOIN pg_catalog.pg_proc p ON p.oid = d.objid,
     CAST(pg_catalog.obj_description(p.oid, 'pg_proc') AS text) AS note,
     CAST(CASE WHEN pronamespace = d.refobjid AND starts_with(proname, 'insert_') THEN note END
          AS text[]) AS place
WHERE d.refclassid = 'pg_namespace'::regclass AND d.classid = 'pg_proc'::regclass
  AND d.refobjid = to_regnamespace('bloomgate') AND place IS NOT NULL;

-- A table with its partitions and other descendants.
CREATE OR REPLACE FUNCTION bloomgate.tree(text) RETURNS SETOF oid LANGUAGE sql STABLE AS $body$
    @tree@ SELECT oid FROM tree
$body$;

-- Changes whenever keys could appear or change with no announcement.
CREATE OR REPLACE FUNCTION bloomgate.shape(text, text) RETURNS text LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan AS $body$ BEGIN
    RETURN (@tree@ @shape@);
END $body$;

-- Puts the triggers on exactly those tables that hold a followed column.
CREATE OR REPLACE FUNCTION bloomgate.place_triggers(revive boolean) RETURNS void LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp AS $body$
DECLARE
    t record;
BEGIN
    FOR t IN
        SELECT coalesce(wanted.oid, tgrelid)::regclass AS relation, wanted.tag, wanted.event,
               coalesce(wanted.name, tgname) AS name, tgenabled
        FROM (SELECT c.oid, tag, event, format('bloomgate_%s_%s', event, tag)::name AS name
              FROM bloomgate.followed_columns f, bloomgate.tree(f.relation) AS member
              JOIN pg_class c ON c.oid = member AND c.relkind = 'r'
              JOIN pg_attribute a ON a.attrelid = c.oid, unnest(ARRAY['insert', 'update']) event
              WHERE a.attname = f.key) AS wanted
        FULL JOIN (SELECT * FROM pg_trigger WHERE tgfoid = 'bloomgate.hold_commit'::regproc) AS had
          ON tgrelid = wanted.oid AND tgname = wanted.name
        ORDER BY 1
    LOOP
        IF t.tag IS NULL THEN
            EXECUTE format('DROP TRIGGER %I ON %s', t.name, t.relation);
        ELSIF t.tgenabled IS NULL THEN
            EXECUTE format('CREATE TRIGGER %I AFTER %s ON %s FOR EACH ROW'
                ' WHEN (bloomgate.%2$s_%4$s(%5$s)) EXECUTE FUNCTION bloomgate.hold_commit()',
                t.name, t.event, t.relation, t.tag,
                CASE t.event WHEN 'insert' THEN 'NEW' ELSE 'NEW, OLD' END);
        END IF;
        -- ENABLE TRIGGER ALL leaves a trigger asleep under session_replication_role = replica.
        IF t.tag IS NOT NULL AND t.tgenabled IS DISTINCT FROM 'A'
           AND (revive OR t.tgenabled IS DISTINCT FROM 'D') THEN
            EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', t.relation, t.name);
        END IF;
    END LOOP;
END $body$;

-- An empty tag means every filter. A daemon that hears this waits for the transaction to end.
CREATE OR REPLACE FUNCTION bloomgate.disarm(tags text[], seconds float8) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $body$
BEGIN
    PERFORM pg_current_xact_id();
    PERFORM pg_logical_emit_message(false, 'bloomgate:disarm', tag) FROM unnest(tags) AS tag;
    PERFORM pg_sleep(seconds);
END $body$;

CREATE OR REPLACE FUNCTION bloomgate.watch_ddl() RETURNS event_trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $body$
DECLARE
    earlier jsonb := nullif(current_setting('bloomgate.seen', true), '');
    seen jsonb;
    changed text[];
BEGIN
    IF current_setting('bloomgate.installing', true) = 'on' THEN
        RETURN;
    END IF;
    BEGIN
        -- Nothing is called after a command that drops this very function, and an old snapshot
        -- may not show the partition that a command alters.
        IF tg_event = 'ddl_command_start' AND (tg_tag = 'DROP OWNED'
            OR tg_tag IN ('DROP SCHEMA', 'DROP FUNCTION', 'DROP ROUTINE')
               AND current_query() ~* 'bloomgate'
            OR tg_tag IN ('ALTER TABLE', 'DROP TRIGGER')
               AND current_setting('transaction_isolation') !~ 'committed') THEN
            PERFORM bloomgate.disarm(ARRAY[''], bloomgate.commit_wait());
        END IF;
        SELECT jsonb_build_object('wait', bloomgate.commit_wait(), 'shapes',
                   coalesce(jsonb_object_agg(tag, bloomgate.shape(relation, key)), '{}'))
          INTO seen FROM bloomgate.followed_columns;
        PERFORM set_config('bloomgate.seen', seen::text, true);
        changed := ARRAY(SELECT key FROM jsonb_each(earlier -> 'shapes')
                         WHERE value IS DISTINCT FROM seen -> 'shapes' -> key);
        IF changed <> '{}' THEN
            PERFORM bloomgate.disarm(changed, (earlier ->> 'wait')::float8);
        END IF;
        -- A command that runs CONCURRENTLY ends in another transaction than it began in.
        IF tg_event = 'ddl_command_end' AND tg_tag <> 'DROP TRIGGER'
           AND (earlier IS NULL OR changed <> '{}') THEN
            PERFORM set_config('bloomgate.installing', 'on', true);
            PERFORM bloomgate.place_triggers(false);
            PERFORM set_config('bloomgate.installing', '', true);
        END IF;
    EXCEPTION WHEN OTHERS THEN
        RAISE WARNING 'bloomgate: %; apply `bloomgate setup` again', SQLERRM;
        PERFORM pg_current_xact_id(), pg_logical_emit_message(false, 'bloomgate:disarm', '');
        PERFORM pg_sleep(coalesce((earlier ->> 'wait')::float8, 0));
    END;
END $body$;

CREATE OR REPLACE FUNCTION bloomgate.follow(tag text, relation text, key name) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $body$
DECLARE
    event text;
    signature text;
BEGIN
    IF NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = relation::regclass AND attname = key)
    THEN
        RAISE 'table % has no column %', relation, key;
    END IF;
    FOREACH event IN ARRAY ARRAY['update', 'insert'] LOOP
        signature := format('bloomgate.%s_%s(%s)', event, tag,
            CASE event WHEN 'insert' THEN 'anyelement' ELSE 'anyelement, anyelement' END);
        EXECUTE format('CREATE OR REPLACE FUNCTION %s RETURNS boolean LANGUAGE sql AS %L',
            signature, bloomgate.announcement(tag, key, event));
        EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO PUBLIC', signature);
    END LOOP;
    EXECUTE format('COMMENT ON FUNCTION %s IS %L', signature, ARRAY[relation, key::text]);
END $body$;

DO $$ BEGIN
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'bloomgate.held_commits'::regclass
                      AND tgname = 'bloomgate_wait' AND tgenabled = 'A') THEN
        DROP TRIGGER IF EXISTS bloomgate_wait ON bloomgate.held_commits;
        CREATE CONSTRAINT TRIGGER bloomgate_wait AFTER INSERT ON bloomgate.held_commits
            DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION bloomgate.wait();
        ALTER TABLE bloomgate.held_commits ENABLE ALWAYS TRIGGER bloomgate_wait;
    END IF;
END $$;

DROP EVENT TRIGGER IF EXISTS bloomgate_ddl_start;
DROP EVENT TRIGGER IF EXISTS bloomgate_ddl_end;
CREATE EVENT TRIGGER bloomgate_ddl_start ON ddl_command_start
    EXECUTE FUNCTION bloomgate.watch_ddl();
CREATE EVENT TRIGGER bloomgate_ddl_end ON ddl_command_end EXECUTE FUNCTION bloomgate.watch_ddl();
ALTER EVENT TRIGGER bloomgate_ddl_start ENABLE ALWAYS;
ALTER EVENT TRIGGER bloomgate_ddl_end ENABLE ALWAYS;

-- Logical replication needs a publication. This one holds no table.
DROP PUBLICATION IF EXISTS bloomgate;
CREATE PUBLICATION bloomgate WITH (publish = '');

REVOKE ALL ON FUNCTION bloomgate.hold_commit, bloomgate.wait, bloomgate.place_triggers,
    bloomgate.disarm, bloomgate.watch_ddl, bloomgate.follow FROM PUBLIC;
GRANT EXECUTE ON FUNCTION bloomgate.commit_wait, bloomgate.announcement TO PUBLIC;

