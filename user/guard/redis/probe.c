#include "guard/redis/probe.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "filter/live.h"
#include "guard/address.h"
#include "guard/pattern.h"
#include "guard/redis/sentinels.h"

#define SCANS 50
#define KEYS_A_SCAN 1000
#define CACHED_SIZE (BG_CACHED_BUCKETS * sizeof(struct bg_cached))

static bool reply_has(const struct bg_link *link, const char *text)
{
	return link->reply->str && strstr(link->reply->str, text);
}

/* The first braces of a name decide its slot, unless they are empty. */
static bool has_hash_tag(const struct bg_pattern *pattern)
{
	const char *open = strchr((const char *)pattern->prefix, '{');

	return open && open[1] != '}' && strchr(open, '}');
}

/* A proxy connects from a port of its own. Not every user or release may ask. */
static bool sees_another_client(struct bg_link *link)
{
	struct sockaddr_in6 own = {0}; /* the port is in the same place in both families */

	getsockname(link->context->fd, (struct sockaddr *)&own, &(socklen_t){sizeof(own)});
	return !bg_link_ask(link, "CLIENT INFO") &&
	       !reply_has(link, bg_path(":%u laddr=", ntohs(own.sin6_port)).text);
}

int bg_probe_server(struct bg_link *link, const struct bg_attachment *attachment)
{
	const char *server = link->server.text;

	if (bg_link_ask(link, "INFO"))
		return -1;
	if (reply_has(link, "\nrole:slave") || reply_has(link, "_mode:sentinel"))
		return bg_fail("Redis at %s is a replica or a Sentinel, so it cannot store "
			       "sentinels; guard the primary",
			       server);
	if (reply_has(link, "\ncluster_enabled:1") && !has_hash_tag(attachment->pattern))
		return bg_fail("Redis at %s is in cluster mode, where an edit would move a key to "
			       "another slot; put a hash tag before {key}, as in '{users}:{key}'",
			       server);
	if (!reply_has(link, bg_path("\ntcp_port:%u\r", ntohs(attachment->guard.port)).text) ||
	    sees_another_client(link))
		return bg_fail("%s is a proxy, which may send an edited key elsewhere; guard Redis "
			       "itself, on its own host",
			       server);
	return 0;
}

static bool may_get(struct bg_link *link, const char *user, const struct bg_pattern *pattern,
		    const void *key, size_t len)
{
	return !bg_link_ask(link, "ACL DRYRUN %s GET %s", user,
			    bg_redis_name(pattern, key, len).text) &&
	       link->reply->type == REDIS_REPLY_STATUS;
}

int bg_probe_users(struct bg_link *link, const struct bg_pattern *pattern)
{
	const struct bg_filler *filler = bg_filler_of(pattern);
	redisReply *users;
	int result = 0;

	/* Only an administrator may ask. */
	if (bg_link_ask(link, "ACL USERS"))
		return link->reply ? 0 : -1;
	users = link->reply;
	link->reply = NULL;
	for (size_t i = 0; i < users->elements && !result; i++) {
		const char *user = users->element[i]->str;

		if (user &&
		    (may_get(link, user, pattern, "1", 1) ||
		     may_get(link, user, pattern, "a", 1)) &&
		    !may_get(link, user, pattern, filler->bytes, filler->longest))
			result = bg_fail("the Redis user '%s' may read only some keys of %s, and "
					 "would get NOPERM for absent ones; allow it ~%s",
					 user, bg_pattern_text(pattern).text,
					 bg_redis_name(pattern, "*", 1).text);
	}
	freeReplyObject(users);
	return result;
}

struct sample {
	const struct bg_attachment *attachment;
	struct bloomgate *filter;
	struct bg_cached *cached; /* NULL until a stream guard has been attached */
};

static bool would_be_edited(const struct sample *sample, const redisReply *name)
{
	const struct bg_pattern *pattern = sample->attachment->pattern;
	const u8 *key;
	size_t len;
	u64 hash;

	if (!name->str ||
	    bg_pattern_for(&sample->attachment->guard, name->str, name->len) != pattern)
		return false;
	key = (const u8 *)name->str + pattern->prefix_len;
	len = name->len - pattern->prefix_len - pattern->suffix_len;
	if (bg_is_filler_byte(*key) || bg_judge_key(sample->filter, key, len) != BG_ABSENT ||
	    bg_pattern_excepts(pattern, key, len))
		return false;
	hash = bg_cached_hash(bg_filler_of(pattern), key, len);
	return !sample->cached ||
	       !bg_cached_holds(&sample->cached[bg_cached_bucket(hash)], bg_cached_print(hash));
}

/* An application's own sentinels are cached for keys that are absent indeed. */
static int verify_names(struct bg_link *link, const struct sample *sample, const redisReply *names)
{
	const struct bg_pattern *pattern = sample->attachment->pattern;
	const char *words[1 + 2 * KEYS_A_SCAN] = {"MGET"};
	size_t lens[BG_COUNT(words)] = {strlen("MGET")}, count = 1;

	for (size_t i = 0; i < names->elements && count < BG_COUNT(words); i++) {
		words[count] = names->element[i]->str;
		lens[count] = names->element[i]->len;
		count += would_be_edited(sample, names->element[i]);
	}
	if (count == 1)
		return 0;
	if (bg_link_ask_words(link, count, words, lens))
		return -1;
	for (size_t i = 0; i < link->reply->elements && i + 1 < count; i++) {
		const redisReply *value = link->reply->element[i];

		if (value->type != REDIS_REPLY_NIL && !bg_is_sentinel(pattern, value))
			return bg_fail(
				"Redis has cached '%s', which filter '%s' calls absent; check "
				"--filter, --key and --sentinel, or delete the stale key",
				words[i + 1], pattern->filter);
	}
	return 0;
}

static int scan(struct bg_link *link, const struct sample *sample)
{
	unsigned long long cursor = 0;
	int result = 0;

	for (int turn = 0; !result && turn < SCANS && (cursor || !turn); turn++) {
		redisReply *page;

		if (bg_link_ask(link, "SCAN %llu COUNT %d", cursor, KEYS_A_SCAN))
			return -1;
		page = link->reply;
		if (page->elements != 2 || !page->element[0]->str)
			return bg_fail("%s does not answer SCAN as Redis does", link->server.text);
		link->reply = NULL;
		cursor = strtoull(page->element[0]->str, NULL, 10);
		result = verify_names(link, sample, page->element[1]);
		freeReplyObject(page);
	}
	return result;
}

int bg_probe_cache(struct bg_link *link, const struct bg_attachment *attachment)
{
	const char *root = attachment->guards.root;
	struct sample sample = {attachment, NULL, bg_pin_memory(root, "cached", CACHED_SIZE)};
	int result;

	sample.filter = bloomgate_open(root, attachment->pattern->filter);
	result = !sample.filter ||
		 bg_link_select(link, bg_filler_of(attachment->pattern)->database) ||
		 scan(link, &sample);
	if (sample.filter)
		bloomgate_close(sample.filter);
	if (sample.cached)
		munmap(sample.cached, CACHED_SIZE);
	return result ? -1 : 0;
}
