#include "serve/checks.h"

#include <string.h>

#include "serve/counters.h"

void bg_check_keys(struct bg_session *session, const struct bloomgate_key *name,
		   const struct bloomgate_key *keys, size_t count)
{
	struct bloomgate *filter = bg_filters_find(session->filters, name);
	bool maybe[BG_CHECKS_MAX];
	u64 absent = 0;

	memset(maybe, true, sizeof(maybe));
	for (size_t at = 0; at < count; at += BG_CHECKS_MAX) {
		size_t some = BG_MIN(count - at, BG_CHECKS_MAX);

		if (filter)
			bloomgate_check_many(filter, keys + at, some, maybe);
		for (size_t i = 0; i < some; i++)
			absent += !maybe[i];
		bg_reply_booleans(&session->replies, maybe, some);
	}
	bg_counter_add(absent, absent);
	bg_counter_add(maybe, filter ? count - absent : 0);
	bg_counter_add(missing, filter ? 0 : count);
}

static struct bloomgate_key copy_word(struct bg_checks *checks, const struct bloomgate_key *word)
{
	const char *copy = memcpy(checks->text + checks->used, word->data, word->len + 1);

	checks->used += word->len + 1;
	return (struct bloomgate_key){copy, word->len};
}

void bg_checks_add(struct bg_checks *checks, struct bg_session *session,
		   const struct bloomgate_key *words)
{
	const struct bloomgate_key *name = &words[0], *key = &words[1];
	size_t size = name->len + key->len + 2;

	if (checks->count &&
	    (checks->count == BG_CHECKS_MAX || size > sizeof(checks->text) - checks->used ||
	     name->len != checks->name.len ||
	     memcmp(name->data, checks->name.data, name->len) != 0))
		bg_checks_answer(checks, session);
	if (size > sizeof(checks->text)) {
		bg_check_keys(session, name, key, 1);
		return;
	}
	if (!checks->count) {
		checks->used = 0;
		checks->name = copy_word(checks, name);
	}
	checks->keys[checks->count++] = copy_word(checks, key);
}

void bg_checks_answer(struct bg_checks *checks, struct bg_session *session)
{
	if (checks->count)
		bg_check_keys(session, &checks->name, checks->keys, checks->count);
	checks->count = 0;
}
