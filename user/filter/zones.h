/* What a build of a dns filter adds: a sink that keeps each zone's SOA, and the notes for them. */
#ifndef BG_ZONES_H
#define BG_ZONES_H

#include "filter/hashes.h"
#include "state.h"

struct bg_zones;

/* NULL on failure. The names' hashes go to `hashes`. */
struct bg_zones *bg_zones_begin(struct bg_hashes *hashes, bool known_unsigned);

struct bg_sink *bg_zones_sink(struct bg_zones *zones);

/* Corrects the counts from hashes to records, and sizes the generation's notes. */
int bg_zones_finish(struct bg_zones *zones, struct bg_hash_counts *counts,
		    struct bg_generation *generation);

/* Writes the notes after the generation's bitmap. */
void bg_zones_write(const struct bg_zones *zones, const struct bg_generation *generation,
		    struct bg_block *blocks);

void bg_zones_free(struct bg_zones *zones);

#endif
