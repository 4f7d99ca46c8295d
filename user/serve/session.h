/* One client's conversation with the endpoint, apart from its socket: bytes in, replies out. */
#ifndef BG_SESSION_H
#define BG_SESSION_H

#include "serve/filters.h"
#include "serve/reply.h"
#include "serve/request.h"

struct bg_queued;

/* The commands between MULTI and EXEC. */
struct bg_transaction {
	struct bg_queued *first, **end; /* `end` is NULL outside one */
	size_t count, bytes;
	bool failed;
};

struct bg_session {
	struct bg_filters *filters;
	struct bg_requests requests;
	struct bg_replies replies;
	struct bg_transaction transaction;
	u64 id;
	char *name;
	unsigned wrong_passwords;
	bool authenticated;
	bool ended; /* nothing more is read; what is in `replies` is still sent */
};

/* The session must stay where it is. It needs closing even after a failure. */
int bg_session_open(struct bg_session *session, struct bg_filters *filters);
void bg_session_close(struct bg_session *session);

/* Carries out every request that these bytes complete. */
void bg_session_feed(struct bg_session *session, const void *bytes, size_t len);

/* The memory that its requests and replies hold. */
size_t bg_session_size(const struct bg_session *session);

#endif
