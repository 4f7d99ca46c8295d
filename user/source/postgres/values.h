/* Keys in PostgreSQL's binary formats. */
#ifndef BG_POSTGRES_VALUES_H
#define BG_POSTGRES_VALUES_H

#include "source/postgres/postgres.h"

/* The SQL that gives the column `key` in that form. */
const char *bg_pg_expression(enum bg_pg_form form);

/* Puts a run of values, each after its length, as in an array or a row of COPY. */
int bg_pg_put_values(struct bg_sink *sink, enum bg_pg_form form, const void *values, size_t size);

#endif
