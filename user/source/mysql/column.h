/* The key type that a MySQL column calls for. */
#ifndef BG_MYSQL_COLUMN_H
#define BG_MYSQL_COLUMN_H

#include "source/mysql/client.h"
#include "source/source.h"

/* In backquotes, in memory that the caller frees; NULL on failure. */
char *bg_mysql_quote(const char *identifier);

/* Adopts the rule for the one column of `select`. In a transaction, also locks its tables. */
int bg_mysql_describe(struct bg_source *source, MYSQL *connection, const char *select);

#endif
