#include "filter/zones.h"

#include <arpa/inet.h>
#include <libzscanner/scanner.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "filter/record.h"

#define CLASS_IN 1
#define RECORD_HEADER 10 /* type, class, TTL and length */
#define SOA_NUMBERS 20
#define RECENT_HASHES 4096

struct zone {
	struct zone *earlier;
	u64 hash;
	u16 len;
	u8 record[];
};

struct reader {
	struct bg_sink sink, *hashes;
	struct bg_zones *zones;
	struct reader *other;
	u64 records;
	zs_scanner_t *scanner;
	/* Every name repeats its ancestors, which would otherwise swell the bitmap's size. */
	u64 recent[RECENT_HASHES];
};

struct bg_zones {
	struct bg_hashes *hashes;
	u16 flags;
	struct reader *readers;
	struct zone *latest;
	u32 count;
	struct bg_note *index;
};

static int parse_soa(struct reader *reader, const struct bg_record *record, const char *text,
		     size_t len)
{
	zs_scanner_t *scanner = reader->scanner ? reader->scanner : malloc(sizeof(*scanner));
	int shown = (int)BG_MIN(len, 120), failed;

	reader->scanner = scanner;
	if (!scanner || zs_init(scanner, ".", CLASS_IN, 0))
		return bg_fail_errno("cannot read an SOA record");
	failed = zs_set_input_string(scanner, text, len) || zs_parse_record(scanner) ||
		 scanner->state != ZS_STATE_DATA || scanner->r_data_length < SOA_NUMBERS + 2 ||
		 scanner->r_data_length > SOA_NUMBERS + 2 * BG_DNS_NAME_MAX;
	zs_deinit(scanner);
	if (failed || !record->has_ttl)
		return bg_fail(
			"'%.*s' is not a whole SOA record: NAME TTL SOA PRIMARY MAILBOX SERIAL "
			"REFRESH RETRY EXPIRE MINIMUM",
			shown, text);
	return 0;
}

static int keep_zone(struct reader *reader, u64 hash)
{
	const zs_scanner_t *soa = reader->scanner;
	struct zone *zone = malloc(sizeof(*zone) + RECORD_HEADER + soa->r_data_length);
	u32 minimum = ntohl(bg_half_word(soa->r_data + soa->r_data_length - 4));
	u32 ttl = BG_MIN(soa->r_ttl, minimum);
	u16 header[] = {htons(BG_DNS_TYPE_SOA), htons(CLASS_IN), htons((u16)(ttl >> 16)),
			htons((u16)ttl), htons((u16)soa->r_data_length)};
	struct bg_zones *zones = reader->zones;

	if (!zone)
		return bg_fail_errno("cannot hold the zones");
	zone->hash = hash;
	zone->len = (u16)(RECORD_HEADER + soa->r_data_length);
	memcpy(zone->record, header, RECORD_HEADER);
	memcpy(zone->record + RECORD_HEADER, soa->r_data, soa->r_data_length);
	pthread_mutex_lock(&zones->hashes->lock);
	zone->earlier = zones->latest;
	zones->latest = zone;
	zones->count++;
	pthread_mutex_unlock(&zones->hashes->lock);
	return 0;
}

static int put(struct bg_sink *sink, const void *text, size_t len)
{
	struct reader *reader = (struct reader *)sink;
	u64 hashes[BG_SPELLINGS_MAX];
	struct bg_record record;
	int count;

	if (bg_record_parse(&record, text, len))
		return -1;
	count = bg_record_hashes(&reader->zones->hashes->secret, &record, hashes);
	if (count < 0 || (record.type == BG_DNS_TYPE_SOA &&
			  (parse_soa(reader, &record, text, len) || keep_zone(reader, hashes[0]))))
		return -1;
	for (int i = 0; i < count; i++) {
		u64 *recent = &reader->recent[hashes[i] % RECENT_HASHES];

		if (*recent != hashes[i] &&
		    reader->hashes->put(reader->hashes, &hashes[i], sizeof(u64)))
			return -1;
		*recent = hashes[i];
	}
	reader->records++;
	return 0;
}

static struct bg_sink *fork_sink(struct bg_sink *sink)
{
	return bg_zones_sink(((struct reader *)sink)->zones);
}

struct bg_sink *bg_zones_sink(struct bg_zones *zones)
{
	struct reader *reader = calloc(1, sizeof(*reader));

	if (!reader) {
		bg_set_errno_error("cannot hold the names");
		return NULL;
	}
	reader->sink = (struct bg_sink){.put = put, .fork = fork_sink};
	reader->hashes = bg_hashes_sink(zones->hashes);
	reader->zones = zones;
	reader->other = __atomic_exchange_n(&zones->readers, reader, __ATOMIC_SEQ_CST);
	return reader->hashes ? &reader->sink : NULL;
}

struct bg_zones *bg_zones_begin(struct bg_hashes *hashes, bool known_unsigned)
{
	struct bg_zones *zones = calloc(1, sizeof(*zones));

	if (!zones) {
		bg_set_errno_error("cannot hold the zones");
		return NULL;
	}
	zones->hashes = hashes;
	zones->flags = known_unsigned ? BG_DNS_NOTE_UNSIGNED : 0;
	hashes->rule.key_type = BG_KEY_HASHED;
	return zones;
}

static u32 blocks_of(const struct zone *zone)
{
	return (zone->len + sizeof(struct bg_block) - 1) / sizeof(struct bg_block);
}

/* Blocks count from the index's start for now. False if a zone finds no room near its slot. */
static bool fill_index(struct bg_zones *zones, struct bg_generation *generation)
{
	generation->note_blocks = generation->note_slots + BG_NOTE_PROBES - 1;
	for (const struct zone *zone = zones->latest; zone; zone = zone->earlier) {
		struct bg_note *note =
			&zones->index[BG_NOTES_PER_SLOT *
				      bg_note_slot(generation->note_slots, zone->hash)];
		const struct bg_note *last = note + BG_NOTES_PER_SLOT * BG_NOTE_PROBES - 1;

		for (; note->hash && note->hash != zone->hash; note++)
			if (note == last)
				return false;
		*note = (struct bg_note){zone->hash, generation->note_blocks, zone->len,
					 zones->flags};
		generation->note_blocks += blocks_of(zone);
	}
	return true;
}

int bg_zones_finish(struct bg_zones *zones, struct bg_hash_counts *counts,
		    struct bg_generation *generation)
{
	counts->keys = counts->skipped = 0;
	for (const struct reader *reader = zones->readers; reader; reader = reader->other) {
		counts->keys += reader->records;
		counts->skipped += reader->sink.skipped;
	}
	if (counts->keys && !zones->count)
		return bg_fail("the source has names but no SOA record, so no name could be called "
			       "absent; "
			       "give each row as NAME TTL TYPE DATA");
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
	struct bg_block *next = &blocks[generation->shape.blocks + count];

	for (size_t i = 0; i < count * BG_NOTES_PER_SLOT; i++) {
		index[i] = zones->index[i];
		index[i].block += index[i].hash ? generation->shape.blocks : 0;
	}
	for (const struct zone *zone = zones->latest; zone; zone = zone->earlier) {
		memcpy(next, zone->record, zone->len);
		next += blocks_of(zone);
	}
}

void bg_zones_free(struct bg_zones *zones)
{
	if (!zones)
		return;
	for (struct reader *reader; (reader = zones->readers); free(reader)) {
		zones->readers = reader->other;
		free(reader->scanner);
	}
	for (struct zone *zone; (zone = zones->latest); free(zone))
		zones->latest = zone->earlier;
	free(zones->index);
	free(zones);
}
