/* Writing replies, in RESP2 or RESP3. */
#ifndef BG_REPLY_H
#define BG_REPLY_H

#include <event2/buffer.h>

#include "base.h"
#include "base/error.h"

struct bg_replies {
	struct evbuffer *buffer;
	bool resp3;
	bool broken; /* one was lost, and the others would be out of step */
};

void bg_reply_status(struct bg_replies *replies, const char *text);
/* Begins with its code, such as ERR. Users' bytes in it are made safe. */
#define bg_reply_error(replies, ...) (bg_set_error(__VA_ARGS__), bg_reply_last_error(replies))
void bg_reply_last_error(struct bg_replies *replies);
/* The error for the last bg_fail(). */
void bg_reply_failure(struct bg_replies *replies);

/* A reply for each. */
void bg_reply_booleans(struct bg_replies *replies, const bool *values, size_t count);
void bg_reply_count(struct bg_replies *replies, u64 count);
void bg_reply_bytes(struct bg_replies *replies, const void *bytes, size_t len);
/* NULL gives nil. */
void bg_reply_text(struct bg_replies *replies, const char *text);

/* The elements follow. */
void bg_reply_array(struct bg_replies *replies, size_t count);
void bg_reply_map(struct bg_replies *replies, size_t pairs);

#endif
