/* Keys in PostgreSQL's binary formats. */
#ifndef BG_POSTGRES_VALUES_H
#define BG_POSTGRES_VALUES_H

#include "source/postgres/postgres.h"

/* The SQL that gives the column `key` in that form. */
const char *bg_pg_expression(enum bg_pg_form form);

/* Puts a run of values, each after its length, as in an array or a row of COPY. */
int bg_pg_put_values(struct bg_sink *sink, enum bg_pg_form form, const void *values, size_t size);

/*
 * Many keys come as a result of one row: either an array, or, at half the cost to the server, text
 * with a key a line, the count of keys and the count of rows.
 */
bool bg_pg_lines_are_keys(const PGresult *lines);
int bg_pg_put_aggregate(struct bg_sink *sink, enum bg_pg_form form, const PGresult *aggregate);

#endif
