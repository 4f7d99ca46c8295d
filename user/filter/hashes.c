#include "filter/hashes.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/error.h"
#include "filter/bitmap.h"

/* One huge page. */
#define CHUNK_BYTES (2UL << 20)
#define CHUNK_HASHES (CHUNK_BYTES / sizeof(u64) - 2)
#define PREFETCH_AHEAD 24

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
	*collector = (struct bg_collector){
		.sink = {.put = put,
			 .fork = fork_sink,
			 .any_text = BG_TYPE(hashes->rule.key_type) & BG_TEXT_TYPES},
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

static void set_chunk(const struct chunk *chunk, struct bg_block *blocks, struct bg_shape shape)
{
	for (u64 i = 0; i < chunk->count; i++) {
		if (i + PREFETCH_AHEAD < chunk->count)
			bg_bitmap_prefetch(blocks, &shape, chunk->hashes[i + PREFETCH_AHEAD]);
		bg_bitmap_set(blocks, &shape, chunk->hashes[i], false);
	}
}

void bg_hashes_set(const struct bg_hashes *hashes, struct bg_block *blocks,
		   const struct bg_shape *shape)
{
	for (const struct bg_collector *each = hashes->collectors; each; each = each->other)
		for (const struct chunk *chunk = each->chunk; chunk; chunk = chunk->earlier)
			set_chunk(chunk, blocks, *shape);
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
