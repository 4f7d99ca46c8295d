/* What the two sides of the lookup benchmark share. */
#ifndef BENCH_LOOKUP_H
#define BENCH_LOOKUP_H

#include "guard.h"

struct lookup_run {
	u64 first, len, hits;
	u32 count;
	struct bg_secret secret;
	struct bg_shape shape;
	struct bg_pattern pattern;
	u64 key[40];
};

/* Key number N is this word, then filler. */
BG_INLINE u64 lookup_key_word(u64 number)
{
	return number * 0x9e3779b97f4a7c15ULL;
}

#endif
