/* Reading the keys under one snapshot. */
#include <stdlib.h>
#include <string.h>

#include "source/database.h"
#include "source/postgres/ranges.h"
#include "source/postgres/values.h"

#define COPY_HEADER_SIZE 19

/* Without row_security, a policy that would hide rows is an error instead. */
static const char begin_sql[] =
	"SET LOCAL row_security = off; SET LOCAL statement_timeout = 0;"
	"SET LOCAL idle_in_transaction_session_timeout = 0;"
	"SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL jit = off";

/*
 * TRUNCATE and ALTER TABLE leave a table that looks empty to older snapshots. pg_class is read
 * under the snapshot, and pg_relation_filenode() tells the present.
 */
static const char rewritten_sql[] =
	"SELECT l.relation::regclass FROM pg_locks l LEFT JOIN pg_class c ON c.oid = l.relation"
	" WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation' AND (c.oid IS NULL OR"
	"  c.relkind IN ('r', 'm') AND c.relfilenode NOT IN (0, pg_relation_filenode(c.oid)))";

/* A row of text is the integer or \N, and a line feed. */
static int put_printed_integer(struct bg_sink *sink, const char *row, int len)
{
	sink->skipped += *row == '\\';
	return *row == '\\' ? 0 : sink->put(sink, row, (size_t)len - 1);
}

/* A binary row is a count of two bytes and the value. The last has only the count. */
static int copy_keys(const struct bg_postgres *postgres, struct bg_sink *sink)
{
	PGconn *connection = postgres->connection;
	/* An integer is cheaper for the server to print than to pack, and needs no escapes. */
	bool printed = postgres->form == BG_PG_INTEGER;
	char *row, *sql = bg_sql("COPY (SELECT %s FROM %s) TO STDOUT (FORMAT %s)",
				 printed ? "key" : bg_pg_expression(postgres->form), postgres->keys,
				 printed ? "text" : "binary");
	int len, skip = COPY_HEADER_SIZE + 2, result = sql ? bg_pg_run(connection, sql) : -1;
	PGresult *ending;

	free(sql);
	for (; !result && (len = bg_pq.PQgetCopyData(connection, &row, false)) > 0; skip = 2) {
		if (printed)
			result = put_printed_integer(sink, row, len);
		else if (len > skip)
			result = bg_pg_put_values(sink, postgres->form, row + skip,
						  (size_t)(len - skip));
		bg_pq.PQfreemem(row);
	}
	if (result)
		return -1;
	ending = bg_pq.PQgetResult(connection);
	if (bg_pq.PQresultStatus(ending) != PGRES_COMMAND_OK)
		result = bg_pg_fail(connection, ending);
	bg_pq.PQclear(ending);
	return result;
}

int bg_pg_begin(PGconn *connection, const char *snapshot)
{
	char *name =
		snapshot ? bg_pq.PQescapeLiteral(connection, snapshot, strlen(snapshot)) : NULL;
	char *sql =
		bg_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; %s%s; %s",
		       snapshot ? "SET TRANSACTION SNAPSHOT " : "", name ? name : "", begin_sql);
	int result = sql ? bg_pg_run(connection, sql) : -1;

	bg_pq.PQfreemem(name);
	free(sql);
	return result;
}

/* Takes the locks that keep the tables as they are, and checks that nothing came before them. */
static int hold_tables(struct bg_source *source)
{
	const struct bg_postgres *postgres = source->handle;
	PGresult *rewritten = bg_pg_describe(source)
				      ? NULL
				      : bg_pg_query(postgres->connection, rewritten_sql, NULL);
	int result = rewritten ? 0 : -1;

	if (rewritten && bg_pq.PQntuples(rewritten))
		result = bg_fail("the table was rewritten as the scan began; try again");
	bg_pq.PQclear(rewritten);
	return result;
}

int bg_pg_scan(struct bg_source *source, struct bg_sink *sink)
{
	const struct bg_postgres *postgres = source->handle;
	struct bg_pg_extent extent;

	if (bg_pg_begin(postgres->connection, NULL) || hold_tables(source) ||
	    bg_pg_measure(postgres, &extent) ||
	    (extent.pages ? bg_pg_read_ranges(source, &extent, sink) : copy_keys(postgres, sink)))
		return -1;
	return bg_pg_run(postgres->connection, "COMMIT");
}
