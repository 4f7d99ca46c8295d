#include "filter/hashes.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include "base/error.h"

/* One huge page. */
#define CHUNK_BYTES (2UL << 20)
#define CHUNK_HASHES (CHUNK_BYTES / sizeof(u64) - 2)
#define PREFETCH_AHEAD 32
#define SPOTS 2048
#define PARTS_MAX 4

struct chunk {
	struct chunk *earlier;
	u64 count;
	u64 hashes[CHUNK_HASHES];
};

struct bg_collector {
	struct bg_sink sink;
	struct bg_secret secret;
	struct bg_key_rule rule;
	struct chunk *chunk;
	u64 keys;
	struct bg_hashes *owner;
	struct bg_collector *other;
} __attribute__((aligned(128)));

static int add_chunk(struct bg_collector *collector)
{
	struct bg_hashes *hashes = collector->owner;
	struct chunk *chunk = aligned_alloc(CHUNK_BYTES, sizeof(*chunk)), *full = collector->chunk;
	int result = 0;

	if (!chunk)
		return bg_fail_errno("cannot hold the keys, at 8 bytes each");
	if (full)
		madvise(chunk, sizeof(*chunk), MADV_HUGEPAGE);
	chunk->earlier = full;
	chunk->count = 0;
	collector->chunk = chunk;
	if (full) {
		pthread_mutex_lock(&hashes->lock);
		hashes->filled += full->count;
		result = hashes->on_chunk(hashes->context, hashes->filled);
		pthread_mutex_unlock(&hashes->lock);
	}
	return result;
}

static int put(struct bg_sink *sink, const void *key, size_t len)
{
	struct bg_collector *collector = (struct bg_collector *)sink;
	struct chunk *chunk = collector->chunk;
	int found = bg_stored_hashes(&collector->secret, collector->rule, key, len,
				     chunk->hashes + chunk->count);

	if (BG_UNLIKELY(found < 0))
		return -1;
	collector->keys++;
	chunk->count += (u64)found;
	return BG_UNLIKELY(chunk->count + BG_SPELLINGS_MAX > CHUNK_HASHES) ? add_chunk(collector)
									   : 0;
}

static struct bg_sink *fork_sink(struct bg_sink *sink)
{
	return bg_hashes_sink(((struct bg_collector *)sink)->owner);
}

struct bg_sink *bg_hashes_sink(struct bg_hashes *hashes)
{
	struct bg_collector *collector =
		aligned_alloc(_Alignof(struct bg_collector), sizeof(*collector));

	if (!collector) {
		bg_set_errno_error("cannot hold the keys");
		return NULL;
	}
	*collector =
		(struct bg_collector){.sink = {.put = put,
					       .fork = fork_sink,
					       .any_text = hashes->rule.key_type == BG_KEY_BYTES ||
							   hashes->rule.key_type == BG_KEY_NOCASE},
				      .secret = hashes->secret,
				      .rule = hashes->rule,
				      .owner = hashes};
	pthread_mutex_lock(&hashes->lock);
	collector->other = hashes->collectors;
	hashes->collectors = collector;
	pthread_mutex_unlock(&hashes->lock);
	return add_chunk(collector) ? NULL : &collector->sink;
}

struct bg_hash_counts bg_hashes_count(const struct bg_hashes *hashes)
{
	struct bg_hash_counts counts = {0};

	for (const struct bg_collector *each = hashes->collectors; each; each = each->other) {
		counts.keys += each->keys - each->sink.repeated;
		counts.skipped += each->sink.skipped;
		for (const struct chunk *chunk = each->chunk; chunk; chunk = chunk->earlier)
			counts.hashes += chunk->count;
	}
	return counts;
}

/* Each thread goes through all the hashes and keeps to its own blocks, so it needs no atomics. */
struct part {
	const struct bg_hashes *hashes;
	struct bg_block *blocks;
	struct bg_shape shape;
	u32 first, count;
	pthread_t thread;
	bool threaded;
};

static void set_spots(struct bg_block *blocks, const struct bg_spot *spots, u32 count,
		      u32 per_block)
{
	for (u32 i = 0; i < count; i++) {
		struct bg_spot spot = spots[i];
		u64 *words = blocks[spot.block].words;

		__builtin_prefetch(&blocks[spots[BG_MIN(i + PREFETCH_AHEAD, count - 1)].block], 1);
#pragma GCC unroll 12
		for (u32 j = 1; j <= BG_PER_BLOCK_MAX; j++) {
			u64 position = bg_spot_next(&spot);

			words[position / 64] |= 1ULL << (position % 64);
			if (j == per_block)
				break;
		}
	}
}

static void set_chunk(const struct chunk *chunk, struct part part, u32 number)
{
	struct bg_spot spots[SPOTS];

	for (u64 at = 0; at < chunk->count;) {
		u32 count = 0;

		/* A branch on whose block it is would be mispredicted half the time. */
		for (u64 end = BG_MIN(at + SPOTS, chunk->count); at < end; at++) {
			struct bg_spot spot = bg_spot(&part.shape, chunk->hashes[at], number);

			spots[count] = spot;
			count += spot.block - part.first < part.count;
		}
		set_spots(part.blocks, spots, count, part.shape.per_block);
	}
}

static void *set_part(void *context)
{
	const struct part *part = context;

	for (const struct bg_collector *each = part->hashes->collectors; each; each = each->other)
		for (const struct chunk *chunk = each->chunk; chunk; chunk = chunk->earlier)
			for (u32 number = 0; number < part->shape.spread; number++)
				set_chunk(chunk, *part, number);
	return NULL;
}

void bg_hashes_set(const struct bg_hashes *hashes, struct bg_block *blocks,
		   const struct bg_shape *shape)
{
	u32 count = hashes->filled ? BG_MIN((u32)get_nprocs(), PARTS_MAX) : 1;
	u32 size = (shape->blocks + count - 1) / count;
	struct part parts[PARTS_MAX];

	for (u32 i = 0; i < count; i++) {
		parts[i] = (struct part){hashes, blocks, *shape, .first = i * size, .count = size};
		parts[i].threaded =
			i && !pthread_create(&parts[i].thread, NULL, set_part, &parts[i]);
	}
	for (u32 i = 0; i < count; i++) {
		if (parts[i].threaded)
			pthread_join(parts[i].thread, NULL);
		else
			set_part(&parts[i]);
	}
}

void bg_hashes_free(struct bg_hashes *hashes)
{
	while (hashes->collectors) {
		struct bg_collector *collector = hashes->collectors;

		while (collector->chunk) {
			struct chunk *chunk = collector->chunk;

			collector->chunk = chunk->earlier;
			free(chunk);
		}
		hashes->collectors = collector->other;
		free(collector);
	}
}
