EXECUTE format('DROP PUBLICATION IF EXISTS bloomgate_%s', tag);
    EXECUTE format('CREATE PUBLICATION bloomgate_%s FOR TABLE %s'
                   ' WITH (publish = ''insert, update'')', tag, relation);
    -- Later partitions inherit a primary key, but no other replica identity.
    IF EXISTS (SELECT FROM pg_class c WHERE (oid = relation::regclass OR oid IN (
                   SELECT format('%I.%I', schemaname, tablename)::regclass
                   FROM pg_publication_tables WHERE pubname = 'bloomgate_' || tag))
               AND NOT (relreplident = 'f' AND relkind = 'r')
               AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indimmediate AND
                   CASE WHEN relreplident = 'd' OR relkind = 'p' THEN indisprimary
                        ELSE indisreplident END)) THEN
        RAISE 'publishing % would make its UPDATEs fail, as it has no replica identity', relation
            USING HINT = 'Give it a primary key, or follow it without max-staleness.';
    END IF;
