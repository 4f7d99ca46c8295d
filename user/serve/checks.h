/* Answering checks. A pipeline's BF.EXISTS are gathered, so that their memory reads overlap. */
#ifndef BG_SERVE_CHECKS_H
#define BG_SERVE_CHECKS_H

#include "serve/session.h"

#define BG_CHECKS_MAX 64

/* Writes a boolean for each key. A filter that is missing or not armed never says 0. */
void bg_check_keys(struct bg_session *session, const struct bloomgate_key *name,
		   const struct bloomgate_key *keys, size_t count);

/* Copies of a filter's name and of keys that wait for their answers. Only `count` needs a start. */
struct bg_checks {
	size_t count, used;
	struct bloomgate_key name, keys[BG_CHECKS_MAX];
	char text[BG_CHECKS_MAX * 64];
};

/* Takes the two words of a BF.EXISTS. */
void bg_checks_add(struct bg_checks *checks, struct bg_session *session,
		   const struct bloomgate_key *words);

/* Must come before any other reply is written. */
void bg_checks_answer(struct bg_checks *checks, struct bg_session *session);

#endif
