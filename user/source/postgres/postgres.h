/* The source postgresql://..., as far as its own files and the follower need to see it. */
#ifndef BG_POSTGRES_H
#define BG_POSTGRES_H

#include "source/postgres/client.h"
#include "source/source.h"

/* How keys are sent. */
enum bg_pg_form {
	BG_PG_PRINTED, /* by the type's output function */
	BG_PG_TEXT,
	BG_PG_INTEGER,
	BG_PG_UUID,
};

/* The `handle` of an open source. */
struct bg_postgres {
	PGconn *connection; /* in no transaction, except during a scan */

	/* Zero for a query. Names are quoted for SQL, and the table's is schema-qualified. */
	Oid table_oid;
	int column_number;
	char table_kind; /* pg_class.relkind */
	char *table, *column;

	char *keys; /* for a FROM clause: the table or query, with the one column `key` */
	Oid type;   /* with domains resolved */
	enum bg_pg_form form;

	/* Set this to make scans read under an exported snapshot. It is not freed. */
	const char *snapshot;
};

/* Finds the column's type and what follows from it. In a transaction, also locks its tables. */
int bg_pg_describe(struct bg_source *source);

int bg_pg_scan(struct bg_source *source, struct bg_sink *sink);

#endif
