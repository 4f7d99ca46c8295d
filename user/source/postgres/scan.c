/* Reading the keys under one snapshot. */
#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "source/database.h"
#include "source/decimal.h"
#include "source/postgres/postgres.h"

#define COPY_HEADER_SIZE 19

/* Without row_security, a policy that would hide rows is an error instead. */
static const char begin_sql[] = "SET LOCAL row_security = off; SET LOCAL statement_timeout = 0;"
				"SET LOCAL idle_in_transaction_session_timeout = 0";

/*
 * TRUNCATE and ALTER TABLE leave a table that looks empty to older snapshots. pg_class is read
 * under the snapshot, and pg_relation_filenode() tells the present.
 */
static const char rewritten_sql[] =
	"SELECT l.relation::regclass FROM pg_locks l LEFT JOIN pg_class c ON c.oid = l.relation"
	" WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation' AND (c.oid IS NULL OR"
	"  c.relkind IN ('r', 'm') AND c.relfilenode NOT IN (0, pg_relation_filenode(c.oid)))";

static const char *const expressions[] = {
	[BG_PG_PRINTED] = "CASE WHEN key IS NOT NULL THEN format('%s', key) END",
	[BG_PG_TEXT] = "key::text",
	[BG_PG_INTEGER] = "key::int8",
	[BG_PG_UUID] = "key::uuid",
};

static int put_uuid(struct bg_sink *sink, const u8 *value)
{
	char text[36], *at = text;

	for (int i = 0; i < 16; i++) {
		if (i == 4 || i == 6 || i == 8 || i == 10)
			*at++ = '-';
		*at++ = "0123456789abcdef"[value[i] >> 4];
		*at++ = "0123456789abcdef"[value[i] & 15];
	}
	return sink->put(sink, text, sizeof(text));
}

/* Values in binary, each after its length. */
static int put_values(struct bg_sink *sink, enum bg_pg_form form, const u8 *at, const u8 *end)
{
	int result = 0;

	while (!result && end - at >= 4) {
		u32 len = be32toh(bg_half_word(at));

		at += 4;
		if (len == ~0U) {
			sink->skipped++;
			continue;
		}
		if (len > end - at)
			break;
		if (form == BG_PG_INTEGER && len == 8)
			result = bg_put_integer(sink, (s64)be64toh(bg_word(at)));
		else if (form == BG_PG_UUID && len == 16)
			result = put_uuid(sink, at);
		else
			result = sink->put(sink, at, len);
		at += len;
	}
	return result || at == end ? result : bg_fail("PostgreSQL sent a malformed row");
}

/* Each message is a row: a count of two bytes and the value. The last has only the count. */
static int copy_keys(const struct bg_postgres *postgres, struct bg_sink *sink)
{
	PGconn *connection = postgres->connection;
	char *row, *sql = bg_sql("COPY (SELECT %s FROM %s) TO STDOUT (FORMAT binary)",
				 expressions[postgres->form], postgres->keys);
	int len, skip = COPY_HEADER_SIZE + 2, result = sql ? bg_pg_run(connection, sql) : -1;
	PGresult *ending;

	free(sql);
	for (; !result && (len = bg_pq.PQgetCopyData(connection, &row, false)) > 0; skip = 2) {
		result = put_values(sink, postgres->form, (u8 *)row + skip, (u8 *)row + len);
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

static int begin(PGconn *connection, const char *snapshot)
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
	struct bg_key_rule rule = source->origin.rule;
	PGresult *rewritten = bg_pg_describe(source)
				      ? NULL
				      : bg_pg_query(postgres->connection, rewritten_sql, NULL);
	int result = rewritten ? 0 : -1;

	if (rewritten &&
	    (bg_pq.PQntuples(rewritten) || memcmp(&rule, &source->origin.rule, sizeof(rule)) != 0))
		result = bg_fail("the table was altered or rewritten as the scan began; try again");
	bg_pq.PQclear(rewritten);
	return result;
}

int bg_pg_scan(struct bg_source *source, struct bg_sink *sink)
{
	const struct bg_postgres *postgres = source->handle;

	if (begin(postgres->connection, postgres->snapshot) || hold_tables(source) ||
	    copy_keys(postgres, sink))
		return -1;
	return bg_pg_run(postgres->connection, "COMMIT");
}
