/*
 * The keyed hash. Each 8-byte word of a key has two secret numbers of its own, and the hash is the
 * sum of (first + low half) * (second + high half), scrambled. This pair-multiply family is
 * universal: whoever does not know the secret cannot choose two keys whose hashes are equal with a
 * chance above 2^-33. SipHash costs three times as much in BPF, which has no rotate instruction.
 */
#ifndef BG_HASH_H
#define BG_HASH_H

#include "base.h"

/* All random. Has room for keys of up to 255 bytes. */
struct bg_secret {
	u64 words[64];
};

struct bg_hasher {
	const u64 *pair;
	u64 sum;
};

/* Scrambles a hash, differently for each number. Unequal hashes stay unequal. */
BG_INLINE u64 bg_hash_derive(u64 hash, u64 number)
{
	hash += number * 0x9e3779b97f4a7c15ULL;
	hash = (hash ^ hash >> 30) * 0xbf58476d1ce4e5b9ULL;
	hash = (hash ^ hash >> 27) * 0x94d049bb133111ebULL;
	return hash ^ hash >> 31;
}

BG_INLINE struct bg_hasher bg_hash_begin(const struct bg_secret *secret)
{
	return (struct bg_hasher){secret->words, 0};
}

BG_INLINE void bg_hash_word(struct bg_hasher *hasher, u64 word)
{
	hasher->sum += (hasher->pair[0] + (u32)word) * (hasher->pair[1] + (word >> 32));
	hasher->pair += 2;
}

/* `rest` holds the len % 8 bytes that did not fill a word. */
BG_INLINE u64 bg_hash_end(struct bg_hasher *hasher, u64 rest, u64 len)
{
	bg_hash_word(hasher, rest | len << 56);
	return bg_hash_derive(hasher->sum, 0);
}

#endif
