/* Reading a table as ranges of its pages, on several connections at once. */
#ifndef BG_POSTGRES_RANGES_H
#define BG_POSTGRES_RANGES_H

#include "source/postgres/postgres.h"

/* A table, or its partitions and children. */
struct bg_pg_extent {
	u64 heaps, longest, pages;
};

/* There are no pages if this way of reading does not suit the table. */
int bg_pg_measure(const struct bg_postgres *postgres, struct bg_pg_extent *extent);

/* The source's connection must be in its transaction, and hold the table's lock. */
int bg_pg_read_ranges(const struct bg_source *source, const struct bg_pg_extent *extent,
		      struct bg_sink *sink);

#endif
