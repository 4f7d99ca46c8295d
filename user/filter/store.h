/* Filters as pinned maps: making, opening and removing them. */
#ifndef BG_STORE_H
#define BG_STORE_H

#include <time.h>

#include "base/pins.h"
#include "filter/journal.h"
#include "state.h"

struct bg_store {
	struct bg_path folder;
	struct bg_state *state;
	struct bg_journal journal; /* once bg_store_open_journal() has mapped it */

	u64 inode;   /* of the state's pin */
	u64 seen_at; /* the clock's tick in which that pin was last found */
	bool unpinned;
};

int bg_name_verify(const char *name);

/* On failure errno is ENOENT if there is no such filter. */
int bg_store_open(struct bg_store *store, const char *root, const char *name);
int bg_store_open_journal(struct bg_store *store);
void bg_store_close(struct bg_store *store);

BG_INLINE u64 bg_store_epoch(const struct bg_store *store)
{
	return __atomic_load_n(&store->state->epoch, __ATOMIC_SEQ_CST);
}

bool bg_store_look_for_pin(struct bg_store *store, u64 tick);

/*
 * Pins that are deleted by hand leave no sign in the state, and another filter may take the name.
 * So this looks for them, once in each tick of the clock. Any thread may call it.
 */
BG_INLINE bool bg_store_is_pinned(struct bg_store *store)
{
	struct timespec now;
	u64 tick;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	tick = (u64)now.tv_sec << 32 | (u64)now.tv_nsec;
	return !__atomic_load_n(&store->unpinned, __ATOMIC_RELAXED) &&
	       (BG_LIKELY(tick == __atomic_load_n(&store->seen_at, __ATOMIC_RELAXED)) ||
		bg_store_look_for_pin(store, tick));
}

/* Before the first load, number 0 holds only the key type that marks are hashed under. */
BG_INLINE struct bg_generation *bg_store_generation(const struct bg_store *store, u32 number)
{
	return &store->state->generations[number % 2];
}

BG_INLINE struct bg_generation *bg_store_live(const struct bg_store *store)
{
	return bg_store_generation(store, bg_epoch_live(bg_store_epoch(store)));
}

struct bg_phrase bg_generation_pin(u32 number);

/* A new bitmap, all zeros and not pinned. Returns its descriptor. */
int bg_bitmap_create(u64 blocks);

/* The filter's place in the root's maps. */
int bg_store_slot(const struct bg_store *store, const char *root, u32 *slot);

/* Takes the lock that a build or a removal holds, or fails at once. Closing it releases it. */
int bg_store_lock(const struct bg_store *store);

/* These need the root's lock. */

/* Makes a filter that has no generation yet, so takes marks and passes everything. */
int bg_store_create(const char *root, const char *name, const struct bg_generation *settings,
		    u64 journal_size);
/* Also needs the filter's lock. Every guard that uses the filter passes from then on. */
void bg_store_destroy(const struct bg_store *store, const char *root);

/* Gives the filter's pins to the group in its state. */
int bg_store_share(const struct bg_store *store);

/* The time until which rows may be committed whose marks this filter's journal never saw. */
u64 bg_store_unseen_until(const char *root, const char *name, u64 grace);
/* For when that time has passed. */
void bg_store_forget_removal(const char *root, const char *name);

#endif
