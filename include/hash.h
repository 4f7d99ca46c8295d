/* SipHash-1-3, fed a word at a time. With a secret key, outsiders cannot find false positives. */
#ifndef BG_HASH_H
#define BG_HASH_H

#include "base.h"

struct bg_secret {
	u64 words[2];
};

struct bg_hasher {
	u64 v0, v1, v2, v3;
};

BG_INLINE u64 bg_rotate(u64 word, unsigned by)
{
	return word << by | word >> (64 - by);
}

BG_INLINE void bg_hash_round(struct bg_hasher *h)
{
	h->v0 += h->v1;
	h->v2 += h->v3;
	h->v1 = bg_rotate(h->v1, 13) ^ h->v0;
	h->v3 = bg_rotate(h->v3, 16) ^ h->v2;
	h->v0 = bg_rotate(h->v0, 32) + h->v3;
	h->v2 += h->v1;
	h->v1 = bg_rotate(h->v1, 17) ^ h->v2;
	h->v3 = bg_rotate(h->v3, 21) ^ h->v0;
	h->v2 = bg_rotate(h->v2, 32);
}

BG_INLINE struct bg_hasher bg_hash_begin(const struct bg_secret *secret)
{
	return (struct bg_hasher){
		secret->words[0] ^ 0x736f6d6570736575ULL,
		secret->words[1] ^ 0x646f72616e646f6dULL,
		secret->words[0] ^ 0x6c7967656e657261ULL,
		secret->words[1] ^ 0x7465646279746573ULL,
	};
}

BG_INLINE void bg_hash_word(struct bg_hasher *h, u64 word)
{
	h->v3 ^= word;
	bg_hash_round(h);
	h->v0 ^= word;
}

/* `rest` holds the len % 8 bytes that did not fill a word. */
BG_INLINE u64 bg_hash_end(struct bg_hasher *h, u64 rest, u64 len)
{
	bg_hash_word(h, rest | len << 56);
	h->v2 ^= 0xff;
	bg_hash_round(h);
	bg_hash_round(h);
	bg_hash_round(h);
	return h->v0 ^ h->v1 ^ h->v2 ^ h->v3;
}

/* Another hash from a keyed one, for the cases that need more than 64 bits of it. */
BG_INLINE u64 bg_hash_derive(u64 hash, u64 number)
{
	hash += number * 0x9e3779b97f4a7c15ULL;
	hash = (hash ^ hash >> 30) * 0xbf58476d1ce4e5b9ULL;
	hash = (hash ^ hash >> 27) * 0x94d049bb133111ebULL;
	return hash ^ hash >> 31;
}

#endif
