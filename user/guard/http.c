/* The HTTP guard in user space: its patterns, and the probe of the server's routes. */
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "filler.h"
#include "filter/live.h"
#include "guard/address.h"
#include "guard/pattern.h"
#include "guard/protocol.h"
#include "guard/server.h"

#define HEADERS_MAX 16384
#define DRAWS 1000

static int verify(const struct bg_options *options, const struct bg_pattern *pattern)
{
	struct bg_pattern_text path = bg_pattern_text(pattern);
	bool plain = !strpbrk(path.text, "?#%;\\") && !strstr(path.text, "//") &&
		     !strstr(path.text, "/./") && !strstr(path.text, "/..");

	for (const char *at = path.text; *at; at++)
		plain = plain && isgraph((u8)*at);
	if (*path.text != '/' || !plain)
		return bg_fail("an http guard needs a plain path with no query in --key, as in "
			       "'/users/{key}', not '%s'",
			       path.text);
	if (pattern->has_sentinel)
		return bg_fail("an http guard lets the server's own route answer; leave out "
			       "--sentinel");
	return 0;
}

/* A key that looks ordinary, and that the filter does not hold. */
static int draw_absent_key(const struct bg_attachment *attachment, struct bg_phrase *key)
{
	struct bloomgate *filter =
		bloomgate_open(attachment->guards.root, attachment->pattern->filter);
	bool held = true;

	if (!filter)
		return -1;
	for (int draw = 0; held && draw < DRAWS; draw++) {
		u32 number = 1000000000 + arc4random_uniform(1000000000);

		if (attachment->key_type == BG_KEY_UUID)
			snprintf(key->text, sizeof(key->text), "%08x-0b10-4000-8000-0000%08x",
				 number, arc4random());
		else
			snprintf(key->text, sizeof(key->text),
				 attachment->key_type == BG_KEY_INT ? "%u" : "no%u", number);
		held = bg_judge_key(filter, key->text, strlen(key->text)) == BG_MAYBE;
	}
	bloomgate_close(filter);
	return held ? bg_fail("filter '%s' calls no key absent; load it with a larger capacity",
			      attachment->pattern->filter)
		    : 0;
}

/* The lines of --http-headers-file, each ended as HTTP ends them. */
struct headers {
	char all[2 * HEADERS_MAX];
	char host[HEADERS_MAX + 2]; /* alone, for the probe without credentials */
};

static int read_headers(const struct bg_attachment *attachment, struct headers *headers)
{
	const char *path = attachment->options->http_headers_file;
	const struct bg_guard *guard = &attachment->guard;
	char text[HEADERS_MAX] = "", *rest, *end = headers->all;

	*end = 0;
	sprintf(headers->host, "Host: %s\r\n",
		bg_endpoint_phrase(&guard->addresses[0], guard->port).text);
	if (path && bg_read_credentials(path, text, sizeof(text)))
		return -1;
	for (char *line = strtok_r(text, "\r\n", &rest); line;
	     line = strtok_r(NULL, "\r\n", &rest)) {
		if (*line == ':' || line[strcspn(line, ": \t")] != ':')
			return bg_fail("each line of %s has to be a header, as in `Authorization: "
				       "Bearer ...`",
				       path);
		if (strncasecmp(line, "host:", strlen("host:")) != 0)
			end += sprintf(end, "%s\r\n", line);
		else
			sprintf(headers->host, "%s\r\n", line);
	}
	return 0;
}

/* Returns the status of a GET, or -1. */
static int status_of(const struct bg_guard *guard, const char *path, const char *host,
		     const char *others)
{
	char line[sizeof("HTTP/1.1 200")] = "";
	int fd = bg_server_connect(guard);
	ssize_t len = -1;

	if (fd < 0)
		return -1;
	if (dprintf(fd,
		    "GET %s HTTP/1.1\r\n%s%sUser-Agent: bloomgate/" BG_VERSION
		    "\r\nConnection: close\r\n\r\n",
		    path, host, others) > 0)
		len = recv(fd, line, sizeof(line) - 1, MSG_WAITALL);
	close(fd);
	if (len != sizeof(line) - 1 || strncmp(line, "HTTP/1.", strlen("HTTP/1.")) != 0)
		return bg_fail("%s gave no HTTP/1.1 reply to GET %s; guard a server that speaks it "
			       "without TLS",
			       bg_server_phrase(guard).text, path);
	return (int)strtol(line + strlen("HTTP/1.1"), NULL, 10);
}

/* Returns the status that both paths get, or -1. */
static int compare(const struct bg_attachment *attachment, const char *key, const char *host,
		   const char *others)
{
	const struct bg_pattern *pattern = attachment->pattern;
	struct bg_path absent = bg_path("%s%s%s", pattern->prefix, key, pattern->suffix);
	struct bg_path edited = absent;
	int expected = status_of(&attachment->guard, absent.text, host, others), got;

	edited.text[pattern->prefix_len] = BG_HTTP_FILLER;
	got = expected < 0 ? -1 : status_of(&attachment->guard, edited.text, host, others);
	if (got < 0)
		return -1;
	if (got != expected)
		return bg_fail(
			"%s gets status %d%s, but its edited form %s gets %d; make the route "
			"answer an id that begins with `%c` as it does an absent one",
			absent.text, expected, *others ? " with credentials" : "", edited.text, got,
			BG_HTTP_FILLER);
	if (got >= 500)
		return bg_fail(
			"%s gets status %d, which shows nothing of its route; attach when the "
			"server works",
			absent.text, got);
	return got;
}

static int probe(const struct bg_attachment *attachment)
{
	struct headers headers;
	struct bg_phrase key;
	int status;

	if (read_headers(attachment, &headers) || draw_absent_key(attachment, &key))
		return -1;
	status = compare(attachment, key.text, headers.host, "");
	if (status >= 0 && *headers.all)
		status = compare(attachment, key.text, headers.host, headers.all);
	if (status == 401 || status == 403)
		return bg_fail("%s gets status %d, so its route cannot be probed; give credentials "
			       "that it accepts in --http-headers-file",
			       bg_pattern_text(attachment->pattern).text, status);
	return status < 0 ? -1 : 0;
}

static int prepare(struct bg_attachment *attachment)
{
	const struct bg_pattern *before = attachment->before;
	struct bg_pattern *pattern = attachment->pattern;

	bg_filler_of(pattern)->bytes[0] = BG_HTTP_FILLER;
	/* On lo, a pattern that answers already would edit the probe itself. */
	if (pattern->action != BG_ACTION_ANSWER || (before && before->action == BG_ACTION_ANSWER &&
						    before->filter_id == pattern->filter_id))
		return 0;
	return probe(attachment);
}

const struct bg_protocol bg_http_protocol = {
	.transport = IPPROTO_TCP,
	.key_types = BG_TEXT_TYPES | BG_VALUE_TYPES,
	.verify = verify,
	.prepare = prepare,
};
