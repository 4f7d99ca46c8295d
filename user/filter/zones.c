#include "filter/zones.h"

#include <arpa/inet.h>
#include <libzscanner/scanner.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

#define RECORD_HEADER 10 /* type, class, TTL and length */
#define SOA_NUMBERS 20

struct bg_zone {
	struct bg_zone *earlier;
	u64 hash;
	u16 len;
	u8 record[];
};

static bool parse_soa(zs_scanner_t *soa, const char *text, size_t len)
{
	bool parsed = !zs_init(soa, ".", BG_DNS_CLASS_IN, 0) &&
		      !zs_set_input_string(soa, text, len) && !zs_parse_record(soa) &&
		      soa->state == ZS_STATE_DATA && soa->r_data_length >= SOA_NUMBERS + 2 &&
		      soa->r_data_length <= SOA_NUMBERS + 2 * BG_DNS_NAME_MAX;

	zs_deinit(soa);
	return parsed;
}

static int keep_zone(struct bg_zones *zones, const zs_scanner_t *soa, u64 hash)
{
	struct bg_zone *zone = malloc(sizeof(*zone) + RECORD_HEADER + soa->r_data_length);
	u32 minimum = ntohl(bg_half_word(soa->r_data + soa->r_data_length - 4));
	u32 ttl = BG_MIN(soa->r_ttl, minimum);
	u16 header[] = {htons(BG_DNS_TYPE_SOA), htons(BG_DNS_CLASS_IN), htons((u16)(ttl >> 16)),
			htons((u16)ttl), htons((u16)soa->r_data_length)};

	if (!zone)
		return bg_fail_errno("cannot hold the zones");
	zone->hash = hash;
	zone->len = (u16)(RECORD_HEADER + soa->r_data_length);
	memcpy(zone->record, header, RECORD_HEADER);
	memcpy(zone->record + RECORD_HEADER, soa->r_data, soa->r_data_length);
	zone->earlier = __atomic_exchange_n(&zones->latest, zone, __ATOMIC_RELAXED);
	__atomic_fetch_add(&zones->count, 1, __ATOMIC_RELAXED);
	return 0;
}

int bg_zones_read(struct bg_zones *zones, const struct bg_secret *secret, const void *text,
		  size_t len, u64 hashes[BG_SPELLINGS_MAX])
{
	struct bg_record record;
	int count = bg_record_parse(&record, text, len) ? -1
							: bg_record_hashes(secret, &record, hashes);
	zs_scanner_t *soa;

	if (count < 0 || record.type != BG_DNS_TYPE_SOA)
		return count;
	soa = malloc(sizeof(*soa));
	if (!soa)
		return bg_fail_errno("cannot read an SOA record");
	if (!record.has_ttl || !parse_soa(soa, text, len))
		count = bg_fail("'%.*s' is not a whole SOA record: NAME TTL SOA PRIMARY MAILBOX "
				"SERIAL REFRESH RETRY EXPIRE MINIMUM",
				(int)BG_MIN(len, 120), (const char *)text);
	else if (keep_zone(zones, soa, hashes[0]))
		count = -1;
	free(soa);
	return count;
}

static u32 blocks_of(const struct bg_zone *zone)
{
	return (zone->len + sizeof(struct bg_block) - 1) / sizeof(struct bg_block);
}

/* Blocks count from the index's start for now. False if a zone finds no room near its slot. */
static bool fill_index(struct bg_zones *zones, struct bg_generation *generation)
{
	generation->note_blocks = generation->note_slots + BG_NOTE_PROBES - 1;
	for (const struct bg_zone *zone = zones->latest; zone; zone = zone->earlier) {
		struct bg_note *note =
			&zones->index[BG_NOTES_PER_SLOT *
				      bg_note_slot(generation->note_slots, zone->hash)];
		const struct bg_note *last = note + BG_NOTES_PER_SLOT * BG_NOTE_PROBES - 1;

		for (; note->hash && note->hash != zone->hash; note++)
			if (note == last)
				return false;
		*note = (struct bg_note){zone->hash, generation->note_blocks, zone->len,
					 zones->known_unsigned ? BG_DNS_NOTE_UNSIGNED : 0};
		generation->note_blocks += blocks_of(zone);
	}
	return true;
}

int bg_zones_place(struct bg_zones *zones, struct bg_generation *generation)
{
	if (generation->shape.key_type != BG_KEY_DNS)
		return 0;
	if (generation->loaded && !zones->count)
		return bg_fail("the source has names but no SOA record, so no name could be called "
			       "absent; give each row as NAME TTL TYPE DATA");
	generation->note_slots = zones->count / 2 + 1;
	do {
		generation->note_slots *= 2;
		free(zones->index);
		zones->index = calloc((generation->note_slots + BG_NOTE_PROBES) * BG_NOTES_PER_SLOT,
				      sizeof(*zones->index));
		if (!zones->index)
			return bg_fail_errno("cannot hold the zones");
	} while (!fill_index(zones, generation));
	return 0;
}

void bg_zones_write(const struct bg_zones *zones, const struct bg_generation *generation,
		    struct bg_block *blocks)
{
	struct bg_note *index = (void *)&blocks[generation->shape.blocks];
	u32 count = generation->note_slots + BG_NOTE_PROBES - 1;
	struct bg_block *next;

	if (!zones->index)
		return;
	next = &blocks[generation->shape.blocks + count];
	for (size_t i = 0; i < count * BG_NOTES_PER_SLOT; i++) {
		index[i] = zones->index[i];
		index[i].block += index[i].hash ? generation->shape.blocks : 0;
	}
	for (const struct bg_zone *zone = zones->latest; zone; zone = zone->earlier) {
		memcpy(next, zone->record, zone->len);
		next += blocks_of(zone);
	}
}

void bg_zones_free(struct bg_zones *zones)
{
	for (struct bg_zone *zone; (zone = zones->latest); free(zone))
		zones->latest = zone->earlier;
	free(zones->index);
}
