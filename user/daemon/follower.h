/*
 * A thread that marks a feed's keys and renews the filter's lease. docs/following.md has the proof.
 *
 * Whatever may have kept a key from the filter is a doubt. Doubts are counted, and there is no
 * lease until a build that began after the latest one has settled it.
 */
#ifndef BG_FOLLOWER_H
#define BG_FOLLOWER_H

#include "bloomgate.h"
#include "daemon/feed.h"
#include "daemon/worker.h"

struct bg_follower;

struct bg_standing {
	u64 doubts;
	bool streaming, settled, idle;
	struct bg_nonce stream; /* names this connection to the database */
	u64 confirmed;		/* when the newest heartbeat with an inspection was sent */
	u64 deleted;		/* rows, since the follower started */
	u64 round_trip, notice;
	char trouble[512]; /* why heartbeats do not come back in time, or empty */
};

/* Holds the configuration. Wakes `builder` when there is news for it. NULL on failure. */
struct bg_follower *bg_follower_start(struct bg_config *config, const struct bg_options *options,
				      struct bloomgate *filter, struct bg_worker *builder);

/* Takes the lease back, waits for the thread and frees the follower. */
void bg_follower_stop(struct bg_follower *follower);

struct bg_standing bg_follower_standing(struct bg_follower *follower);

/* Takes the lease back and stops marking. Returns the new count of doubts. */
u64 bg_follower_doubt(struct bg_follower *follower, const char *why);

/* Asks for an inspection and a heartbeat, which show in `confirmed`. */
void bg_follower_confirm(struct bg_follower *follower);

/* A build has begun, or has been swapped in. Neither does anything if there are newer doubts. */
void bg_follower_resume(struct bg_follower *follower, u64 doubts);
void bg_follower_settle(struct bg_follower *follower, u64 doubts);

#endif
