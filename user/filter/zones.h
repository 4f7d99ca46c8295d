/* What a build of a dns filter keeps beside the hashes: each zone's SOA, as a note (notes.h). */
#ifndef BG_ZONES_H
#define BG_ZONES_H

#include "filter/record.h"
#include "state.h"

/* Zeros stand for no zones, which is what every other key type has. */
struct bg_zones {
	bool known_unsigned;
	struct bg_zone *latest;
	u32 count;
	struct bg_note *index;
};

/* bg_record_text_hashes(), which also keeps the record if it is an SOA. Any thread may call it. */
int bg_zones_read(struct bg_zones *zones, const struct bg_secret *secret, const void *text,
		  size_t len, u64 hashes[BG_SPELLINGS_MAX]);

/* Sizes the generation's notes. */
int bg_zones_place(struct bg_zones *zones, struct bg_generation *generation);

/* Writes the notes after the generation's bitmap. */
void bg_zones_write(const struct bg_zones *zones, const struct bg_generation *generation,
		    struct bg_block *blocks);

void bg_zones_free(struct bg_zones *zones);

#endif
