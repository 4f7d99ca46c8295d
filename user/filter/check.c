/* Checking keys in user space, by the same rules and in the same order as bpf/filter.h. */
#include "base/clock.h"
#include "filter/bitmap.h"
#include "filter/live.h"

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

/*
 * Checks up to BATCH keys on the mapped bitmap. False if they have to take the general way above
 * instead, as they do just after a swap.
 */
BG_INLINE bool check_mapped(struct bloomgate *filter, const struct bloomgate_key *keys,
			    size_t count, bool *maybe)
{
	const struct bg_snapshot *snapshot = __atomic_load_n(&filter->current, __ATOMIC_ACQUIRE);
	const struct bg_held *live = &snapshot->live;
	const struct bg_shape shape = live->shape;
	u64 hashes[BATCH], lease = read_lease(snapshot);
	bool all = true;

	if (BG_UNLIKELY(!live->blocks || shape.key_type == BG_KEY_DNS))
		return false;
	for (size_t i = 0; i < count; i++) {
		hashes[i] = bg_key_hash(&snapshot->state->secret, shape.key_type, keys[i].data,
					keys[i].len);
		if (count > 1)
			bg_bitmap_prefetch(live->blocks, &shape, hashes[i]);
	}
	for (size_t i = 0; i < count; i++) {
		maybe[i] = hashes[i] == BG_NO_HASH ||
			   bg_bitmap_holds(bg_memory_block, live->blocks, &shape, hashes[i]);
		all &= maybe[i];
	}
	if (BG_UNLIKELY(lease != BG_LEASE_FOREVER || live->generation->unmarkable) && !all &&
	    confirm(snapshot, lease) != BG_ABSENT)
		__builtin_memset(maybe, true, count);
	return still_holds(snapshot);
}

bool bloomgate_check(struct bloomgate *filter, const void *key, size_t len)
{
	bool maybe;

	if (BG_LIKELY(check_mapped(filter, &(struct bloomgate_key){key, len}, 1, &maybe)))
		return maybe;
	return bg_judge_key(filter, key, len) != BG_ABSENT;
}

void bloomgate_check_many(struct bloomgate *filter, const struct bloomgate_key *keys, size_t count,
			  bool *maybe)
{
	for (size_t at = 0; at < count; at += BATCH) {
		size_t end = BG_MIN(at + BATCH, count);

		if (check_mapped(filter, keys + at, end - at, maybe + at))
			continue;
		for (size_t i = at; i < end; i++)
			maybe[i] = bg_judge_key(filter, keys[i].data, keys[i].len) != BG_ABSENT;
	}
}
