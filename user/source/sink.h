/* Where a source puts its keys. A sink serves one thread; fork it for each further one. */
#ifndef BG_SINK_H
#define BG_SINK_H

#include "base.h"

struct bg_sink {
	/* Takes a key as it is stored. After -1 the source stops and fails. */
	int (*put)(struct bg_sink *sink, const void *key, size_t len);
	/* Another sink with the same destination, which owns it; NULL on failure. Optional.. */
	struct bg_sink *(*fork)(struct bg_sink *sink);
	/* If set, called before a reader waits for more input. */
	int (*pause)(struct bg_sink *sink);
	/* Takes any text, so that a key which can be read in two ways may be put in both. */
	bool any_text;

	/* Counted by the source. */
	u64 skipped;  /* NULLs and blank rows */
	u64 repeated; /* second readings */
};

#endif
