/* sqlite:PATH */
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "source/source.h"

static int fail_sqlite(const struct bg_source *source)
{
	return bg_fail("%s: %s", source->origin.label, sqlite3_errmsg(source->handle));
}

static sqlite3_stmt *prepare(const struct bg_source *source)
{
	const struct bg_options *options = source->options;
	char *sql = options->query ? sqlite3_mprintf("%s", options->query)
				   : sqlite3_mprintf("SELECT t.\"%w\" FROM \"%w\" AS t",
						     options->column, options->table);
	sqlite3_stmt *statement = NULL;

	if (sqlite3_prepare_v2(source->handle, sql, -1, &statement, NULL))
		fail_sqlite(source);
	sqlite3_free(sql);
	return statement;
}

static int open_sqlite(struct bg_source *source)
{
	const char *declared, *collation = "";
	sqlite3_stmt *statement;

	snprintf(source->origin.label, sizeof(source->origin.label), "%s", source->options->source);
	if (sqlite3_open_v2(source->options->source + strlen("sqlite:"),
			    (sqlite3 **)&source->handle, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX,
			    NULL))
		return fail_sqlite(source);
	statement = prepare(source);
	if (!statement)
		return -1;
	declared = sqlite3_column_decltype(statement, 0);
	if (declared)
		sqlite3_table_column_metadata(source->handle, NULL,
					      sqlite3_column_table_name(statement, 0),
					      sqlite3_column_origin_name(statement, 0), NULL,
					      &collation, NULL, NULL, NULL);
	if (declared && strcasestr(declared, "INT"))
		source->origin.rule.key_type = BG_KEY_INT;
	else
		source->origin.rule.key_type =
			strcasecmp(collation, "NOCASE") ? BG_KEY_BYTES : BG_KEY_NOCASE;
	sqlite3_finalize(statement);
	return 0;
}

static int scan_sqlite(struct bg_source *source, struct bg_sink *sink)
{
	sqlite3_stmt *statement = prepare(source);
	int step = SQLITE_DONE, result = statement ? 0 : -1;

	while (!result && (step = sqlite3_step(statement)) == SQLITE_ROW) {
		const void *key = sqlite3_column_text(statement, 0);

		sink->skipped += !key;
		if (key)
			result = sink->put(sink, key, (size_t)sqlite3_column_bytes(statement, 0));
	}
	if (!result && step != SQLITE_DONE)
		result = fail_sqlite(source);
	sqlite3_finalize(statement);
	return result;
}

static void close_sqlite(struct bg_source *source)
{
	sqlite3_close(source->handle);
}

const struct bg_source_kind bg_sqlite_source = {true, open_sqlite, scan_sqlite, close_sqlite};
