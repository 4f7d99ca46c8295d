-- The rest stays for as long as another configuration follows a column here.
DO $$ BEGIN
    IF to_regproc('bloomgate.watch_ddl') IS NOT NULL AND NOT EXISTS (SELECT FROM pg_proc
        WHERE pronamespace = to_regnamespace('bloomgate') AND starts_with(proname, 'insert_')) THEN
        DROP PUBLICATION IF EXISTS bloomgate;
        DROP EVENT TRIGGER IF EXISTS bloomgate_ddl_start, bloomgate_ddl_end;
        DROP VIEW IF EXISTS bloomgate.followed_columns;
        DROP TABLE IF EXISTS bloomgate.held_commits;
        DROP FUNCTION IF EXISTS bloomgate.commit_wait, bloomgate.announcement,
            bloomgate.hold_commit, bloomgate.wait, bloomgate.tree, bloomgate.shape,
            bloomgate.place_triggers, bloomgate.disarm, bloomgate.watch_ddl, bloomgate.follow;
        BEGIN
            DROP SCHEMA bloomgate;
        EXCEPTION WHEN dependent_objects_still_exist THEN
            RAISE WARNING 'the schema bloomgate stays, as something else was put into it';
        END;
    END IF;
END $$;

