/* Cutting a client's bytes into requests: RESP arrays of strings, or lines of words. */
#ifndef BG_REQUEST_H
#define BG_REQUEST_H

#include "base.h"
#include "bloomgate.h"

struct bg_request {
	struct bloomgate_key *words; /* a NUL follows each */
	size_t count;
};

struct bg_request_limits {
	size_t words, bytes;
};

struct bg_requests {
	struct redisReader *reader;
	struct bg_request_limits limits;
	struct bg_request request; /* as far as it has come */
	size_t room;
	char *text; /* its words, end to end */
	size_t text_len, text_room;
	bool refused;
	/* Its bytes up to the last word, if it was read in place and they are few. */
	size_t head_len;
	char head[112];
};

int bg_requests_open(struct bg_requests *requests);
void bg_requests_close(struct bg_requests *requests);

int bg_requests_feed(struct bg_requests *requests, const void *bytes, size_t len);

/*
 * Returns 1 with a request of at least one word in requests->request, good until the next call; 0
 * if more bytes are needed; -1 if the stream is malformed or past the limits, and cannot go on.
 */
int bg_requests_next(struct bg_requests *requests);

/*
 * Takes up to `most` requests that follow that one and differ from it only in their last words,
 * and gives those words, which have no NUL after them. It may leave some for bg_requests_next().
 */
size_t bg_requests_repeats(struct bg_requests *requests, struct bloomgate_key *words, size_t most);

/* The memory in use. */
size_t bg_requests_size(const struct bg_requests *requests);

/* Compares without case. */
bool bg_word_is(const struct bloomgate_key *word, const char *text);

/* False unless the word is a decimal integer. */
bool bg_word_integer(const struct bloomgate_key *word, s64 *value);

#endif
