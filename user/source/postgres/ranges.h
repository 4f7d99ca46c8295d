/* Reading a table as ranges of its pages, on several connections at once. */
#ifndef BG_POSTGRES_RANGES_H
#define BG_POSTGRES_RANGES_H

#include "source/postgres/postgres.h"

/* How many pages there are to read in this way: 0 if it does not suit the source, -1 on failure. */
s64 bg_pg_count_pages(const struct bg_postgres *postgres);

/* The source's connection must be in its transaction, and hold the table's lock. */
int bg_pg_read_ranges(const struct bg_source *source, u64 pages, struct bg_sink *sink);

#endif
