/* scan SOURCE SQL: fetches every row and does nothing with it. Prints how many there were. */
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>

#include "bloomgate.h"
#include "source/mysql/client.h"
#include "source/postgres/client.h"

static u64 scan_sqlite(const char *path, const char *sql)
{
	sqlite3_stmt *statement = NULL;
	sqlite3 *connection;
	u64 rows = 0;

	sqlite3_open_v2(path, &connection, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, NULL);
	sqlite3_prepare_v2(connection, sql, -1, &statement, NULL);
	while (sqlite3_step(statement) == SQLITE_ROW)
		rows++;
	sqlite3_finalize(statement);
	sqlite3_close(connection);
	return rows;
}

static u64 scan_postgres(const char *url, const char *copy)
{
	PGconn *connection = bg_pg_connect(url, NULL);
	u64 rows = 0;

	if (!connection || bg_pg_run(connection, copy))
		return 0;
	for (char *row; bg_pq.PQgetCopyData(connection, &row, false) > 0; rows++)
		bg_pq.PQfreemem(row);
	bg_pq.PQfinish(connection);
	return rows;
}

static u64 scan_mysql(const char *url, const char *sql)
{
	MYSQL *connection = bg_mysql_connect(url);
	MYSQL_RES *result = connection ? bg_mysql_query(connection, sql) : NULL;
	u64 rows = 0;

	if (!result)
		return 0;
	while (bg_my.mysql_fetch_row(result))
		rows++;
	bg_my.mysql_free_result(result);
	bg_my.mysql_close(connection);
	return rows;
}

int main(int count, char **words)
{
	u64 rows = 0;

	if (count == 3 && !strncmp(words[1], "sqlite:", strlen("sqlite:")))
		rows = scan_sqlite(words[1] + strlen("sqlite:"), words[2]);
	else if (count == 3)
		rows = (*words[1] == 'p' ? scan_postgres : scan_mysql)(words[1], words[2]);
	printf("%llu\n", rows);
	if (!rows)
		fprintf(stderr, "no rows: %s\n", bloomgate_error());
	return !rows;
}
