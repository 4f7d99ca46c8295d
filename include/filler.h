/* What a stream guard writes over an absent key, and what keeps that safe in Redis. */
#ifndef BG_FILLER_H
#define BG_FILLER_H

#include "guard.h"

#define BG_HTTP_FILLER '!'
#define BG_HTTP_HOSTS_MAX 16

/*
 * Anyone may create a row with a text key, and there are 22^8 fillers of this length to guess. A
 * shorter one could be guessed, and gives away the next byte of the longer ones. Where there is
 * one, a command that would change a filler's key gets BG_DIVERSION as the key's first byte.
 */
#define BG_FILLER_SAFE_LEN 8
#define BG_DIVERSION 0x7f

/* The `settings` of a stream guard's pattern. An edit writes a prefix of `bytes`. */
struct bg_filler {
	u8 bytes[BG_KEY_MAX + 9];

	/* Redis holds the sentinel under the filler key of each of these lengths. */
	u16 shortest, longest;
	u32 database;
	union {
		/* For `cached`; the same wherever filter and pattern are. */
		struct bg_secret secret;
		char host_names[sizeof(struct bg_secret)]; /* HTTP's, for user space */
	};

	/* The HTTP hosts that the pattern is for, from bg_except_print(). None means any. */
	u32 host_count;
	u64 hosts[BG_HTTP_HOSTS_MAX];
};

_Static_assert(sizeof(struct bg_filler) <= sizeof(((struct bg_pattern *)0)->settings), "it fits");

#define bg_filler_of(pattern) ((struct bg_filler *)(pattern)->settings)

/* One for each guard. It edits nothing while the two differ; the kernel writes only the first. */
struct bg_halt {
	u64 raised, cleared;
};

/* Prints of the keys that clients have stored: one table for a pin root, a cache line a bucket. */
#define BG_CACHED_BUCKETS 65536
#define BG_CACHED_WAYS 16

/* Set in the print of a key that the filter lacked. Keys that it held cannot push these out. */
#define BG_CACHED_NEEDED 1U

struct bg_cached {
	u32 prints[BG_CACHED_WAYS];
};

BG_INLINE u64 bg_cached_hash(const struct bg_filler *filler, const u8 *key, u64 len)
{
	return bg_hash_bytes(&filler->secret, key, len);
}

BG_INLINE u32 bg_cached_bucket(u64 hash)
{
	return hash % BG_CACHED_BUCKETS;
}

/* Never 0, which is an empty place. */
BG_INLINE u32 bg_cached_print(u64 hash)
{
	return ((u32)(hash >> 32) | 2) & ~BG_CACHED_NEEDED;
}

/* Without BG_CACHED_NEEDED in `print`, either kind matches. */
BG_INLINE bool bg_cached_holds(const struct bg_cached *bucket, u32 print)
{
	u32 mask = print | ~BG_CACHED_NEEDED;

	for (int i = 0; i < BG_CACHED_WAYS; i++)
		if ((bucket->prints[i] & mask) == print)
			return true;
	return false;
}

#endif
