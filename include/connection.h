/* What the stream tracker keeps with each TCP socket. The kernel frees it with the socket. */
#ifndef BG_CONNECTION_H
#define BG_CONNECTION_H

#include "outcome.h"

/* The reason for passing a connection that bloomgate itself made. It is never counted. */
#define BG_OWN_CONNECTION 0xfe

#define BG_REDIS_UNKNOWN_DATABASE (~0U)

struct bg_redis {
	u8 phase;
	u8 command;
	bool in_transaction, tracking;
	u32 database;
	u32 count, index; /* of the command's arguments */
	u32 number;	  /* of the header that is being read, and then the argument's length */
	u32 operand;	  /* SELECT's database, or a script's count of keys */
	u8 escaped;	  /* the first digit of an inline \xNN */

	/* The key whose value comes next. */
	u8 written, pattern;
	u64 hash;
	/* Bytes before this offset overwrite a sentinel, whenever a copy of them arrives. */
	u64 spoils_until;
};

struct bg_http {
	u8 phase, after_line;
	u8 header;
	bool reads, old_version, has_length, chunked, in_trailer;
	u64 length;
};

/* The keys that requests may be about to create, for the reads that are pipelined behind them. */
struct bg_http_writes {
	u64 keys;	/* a bit for each, by its print */
	u32 sent;	/* by the server when the last request came, plus one */
	bool pipelines; /* a request has come before the reply to another */
};

/* Offsets count the client's bytes from 0, and never wrap. */
struct bg_stream {
	u64 next;    /* the first byte that the framer still wants; values are jumped over */
	u64 counted; /* requests before this offset were counted before there was a socket */
	u64 guard_id;
	u64 id;	       /* in the stash */
	u32 start;     /* the sequence number of offset 0 */
	u32 lock;      /* over `next` and what follows `carried` */
	u8 unfiltered; /* 0, or the outcome of every segment from now on */
	bool stashed;  /* has ever used the stash */
	bool offloaded;
	u32 carried; /* length so far of a word that began in an earlier window */
	union {
		struct bg_redis redis;
		struct {
			struct bg_http http;
			struct bg_http_writes writes;
		};
	};
	u64 carry[82];
};

/* Why none of a Redis connection's keys are edited just now, or 0. */
BG_INLINE u32 bg_redis_exemption(const struct bg_redis *redis, u32 database)
{
	if (redis->tracking)
		return BG_TRACKING;
	return redis->database == database ? 0 : BG_OTHER_DATABASE;
}

#endif
