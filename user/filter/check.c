/* Checking keys in user space, by the same rules and in the same order as bpf/filter.h. */
#include "base/clock.h"
#include "filter/bitmap.h"
#include "filter/live.h"
#include "filter/probe.h"

/* Keys whose blocks are fetched from memory at once. */
#define BATCH 32

BG_INLINE u64 read_lease(const struct bg_snapshot *snapshot)
{
	return __atomic_load_n(&snapshot->live.generation->lease, __ATOMIC_ACQUIRE);
}

/* Also orders the bits that were read before the epoch. */
BG_INLINE bool still_holds(const struct bg_snapshot *snapshot)
{
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return __atomic_load_n(&snapshot->state->epoch, __ATOMIC_RELAXED) == snapshot->epoch;
}

/* The bitmap lacks a key: returns BG_ABSENT if the filter may say so, else why not. */
static enum bg_outcome confirm(const struct bg_snapshot *snapshot, u64 lease)
{
	if (__atomic_load_n(&snapshot->live.generation->unmarkable, __ATOMIC_RELAXED))
		return BG_DISARMED;
	if (lease == BG_LEASE_FOREVER)
		return BG_ABSENT;
	bg_state_ask(snapshot->state);
	return bg_now() < lease ? BG_ABSENT : BG_LEASE_EXPIRED;
}

u64 bg_requested_hash(const struct bg_snapshot *snapshot, const void *key, size_t len)
{
	return bg_key_hash(&snapshot->state->secret, snapshot->live.shape.key_type, key, len);
}

static enum bg_outcome look_up(struct bg_snapshot *snapshot, const void *key, size_t len)
{
	struct bg_held *live = &snapshot->live;
	u64 hash = bg_requested_hash(snapshot, key, len);

	if (hash == BG_NO_HASH)
		return len > BG_KEY_MAX ? BG_KEY_TOO_LONG : BG_ODD_SPELLING;
	return bg_bitmap_holds(bg_held_block, live, &live->shape, hash) ? BG_MAYBE : BG_ABSENT;
}

enum bg_outcome bg_judge_key(struct bloomgate *filter, const void *key, size_t len)
{
	for (;;) {
		struct bg_snapshot *snapshot = bg_snapshot(filter);
		enum bg_outcome outcome;
		u64 lease;

		if (!snapshot || !bg_epoch_live(snapshot->epoch))
			return BG_NOT_LOADED;
		lease = read_lease(snapshot);
		outcome = look_up(snapshot, key, len);
		if (outcome == BG_ABSENT)
			outcome = confirm(snapshot, lease);
		if (still_holds(snapshot))
			return outcome;
	}
}

BG_INLINE const struct bg_snapshot *current(const struct bloomgate *filter)
{
	return __atomic_load_n(&filter->current, __ATOMIC_ACQUIRE);
}

/* Whether "absent" needs no confirming. Asked first, so that nothing branches on the bits. */
BG_INLINE bool is_armed_for_good(const struct bg_generation *generation, u64 lease)
{
	return lease == BG_LEASE_FOREVER &&
	       !__atomic_load_n(&generation->unmarkable, __ATOMIC_RELAXED);
}

/* The usual shape, which has the fastest probe. */
BG_INLINE bool is_one_block(const struct bg_shape *shape)
{
	return shape->spread == 1 && !shape->classic;
}

typedef bool prober(const struct bg_held *live, u64 hash);

BG_INLINE bool probe_any(const struct bg_held *live, u64 hash)
{
	return bg_bitmap_holds(bg_memory_block, live->blocks, &live->shape, hash);
}

/* The prefetch leaves for memory a few instructions before the loads could. */
BG_WIDE BG_INLINE bool probe_one_block(const struct bg_held *live, u64 hash)
{
	struct bg_spot spot = bg_spot(&(struct bg_shape){.blocks = live->shape.blocks}, hash, 0);

	__builtin_prefetch(&live->blocks[spot.block]);
	return bg_block_holds_wide(&live->blocks[spot.block], spot, live->shape.per_block);
}

/* Checks up to BATCH keys on the mapped bitmap. False if it was swapped meanwhile. */
BG_INLINE bool check_mapped(const struct bg_snapshot *snapshot, const struct bloomgate_key *keys,
			    size_t count, bool *maybe, prober *probe)
{
	const struct bg_held *live = &snapshot->live;
	u64 hashes[BATCH], lease = read_lease(snapshot);
	bool all = true;

	for (size_t i = 0; i < count; i++) {
		hashes[i] = bg_key_hash(&snapshot->state->secret, live->shape.key_type,
					keys[i].data, keys[i].len);
		if (count > 1)
			bg_bitmap_prefetch(live->blocks, &live->shape, hashes[i]);
	}
	for (size_t i = 0; i < count; i++) {
		maybe[i] = hashes[i] == BG_NO_HASH || probe(live, hashes[i]);
		all &= maybe[i];
	}
	if (!is_armed_for_good(live->generation, lease) && !all &&
	    confirm(snapshot, lease) != BG_ABSENT)
		__builtin_memset(maybe, true, count);
	return still_holds(snapshot);
}

BG_WIDE static bool check_batch_wide(const struct bg_snapshot *snapshot,
				     const struct bloomgate_key *keys, size_t count, bool *maybe)
{
	return check_mapped(snapshot, keys, count, maybe, probe_one_block);
}

/* Otherwise keys take the general way, through bg_judge_key(). */
BG_INLINE bool is_mapped(const struct bg_held *live)
{
	return live->blocks && live->shape.key_type != BG_KEY_DNS;
}

static bool check_batch(const struct bg_snapshot *snapshot, const struct bloomgate_key *keys,
			size_t count, bool *maybe)
{
	if (!is_mapped(&snapshot->live))
		return false;
	if (bg_cpu_is_wide() && is_one_block(&snapshot->live.shape))
		return check_batch_wide(snapshot, keys, count, maybe);
	return check_mapped(snapshot, keys, count, maybe, probe_any);
}

void bloomgate_check_many(struct bloomgate *filter, const struct bloomgate_key *keys, size_t count,
			  bool *maybe)
{
	for (size_t at = 0; at < count; at += BATCH) {
		size_t end = BG_MIN(at + BATCH, count);

		if (check_batch(current(filter), keys + at, end - at, maybe + at))
			continue;
		for (size_t i = at; i < end; i++)
			maybe[i] = bg_judge_key(filter, keys[i].data, keys[i].len) != BG_ABSENT;
	}
}

/*
 * One key. The ways below differ only in what the compiler knows, and each is a function of its own
 * so that the usual case saves no registers for the others.
 */
#define APART static __attribute__((noinline))

BG_INLINE bool check_one(struct bloomgate *filter, const struct bg_snapshot *snapshot,
			 const void *key, size_t len, prober *probe)
{
	bool maybe;

	if (BG_LIKELY(is_mapped(&snapshot->live) &&
		      check_mapped(snapshot, &(struct bloomgate_key){key, len}, 1, &maybe, probe)))
		return maybe;
	return bg_judge_key(filter, key, len) != BG_ABSENT;
}

APART bool check_any_shape(struct bloomgate *filter, const void *key, size_t len)
{
	return check_one(filter, current(filter), key, len, probe_any);
}

BG_WIDE APART bool check_any_type(struct bloomgate *filter, const void *key, size_t len,
				  const struct bg_snapshot *snapshot)
{
	return check_one(filter, snapshot, key, len, probe_one_block);
}

/* The same call each time: told the count of words in an id or a UUID, the compiler drops a loop.
 */
BG_INLINE u64 hash_bytes(const struct bg_secret *secret, const void *key, u64 len)
{
	if (len / 8 == 1)
		return bg_key_hash(secret, BG_KEY_BYTES, key, 8 + len % 8);
	if (len == 16)
		return bg_key_hash(secret, BG_KEY_BYTES, key, 16);
	return bg_key_hash(secret, BG_KEY_BYTES, key, len);
}

BG_WIDE static bool check_wide(struct bloomgate *filter, const void *key, size_t len)
{
	const struct bg_snapshot *snapshot = current(filter);
	const struct bg_held *live = &snapshot->live;
	const struct bg_generation *generation = live->generation;
	bool maybe;
	u64 hash;

	if (BG_UNLIKELY(!is_one_block(&live->shape)))
		return check_any_shape(filter, key, len);
	if (BG_UNLIKELY(live->shape.key_type != BG_KEY_BYTES || !live->blocks ||
			!is_armed_for_good(generation, read_lease(snapshot))))
		return check_any_type(filter, key, len, snapshot);
	hash = hash_bytes(&snapshot->state->secret, key, len);
	maybe = BG_UNLIKELY(hash == BG_NO_HASH) || probe_one_block(live, hash);
	return BG_LIKELY(still_holds(snapshot)) ? maybe : check_any_shape(filter, key, len);
}

bool bloomgate_check(struct bloomgate *filter, const void *key, size_t len)
{
	return BG_LIKELY(bg_cpu_is_wide()) ? check_wide(filter, key, len)
					   : check_any_shape(filter, key, len);
}
