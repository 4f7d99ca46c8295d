#include "source/lines.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "bloomgate.h"

#define BUFFER_SIZE (1 << 20)

static int put_line(struct bg_sink *sink, const char *line, size_t len, u64 number)
{
	if (number == 1 && len >= 3 && !memcmp(line, "\xef\xbb\xbf", 3)) {
		line += 3;
		len -= 3;
	}
	len -= len && line[len - 1] == '\r';
	sink->skipped += !len;
	return len ? sink->put(sink, line, len) : 0;
}

int bg_read_lines(int fd, const char *name, struct bg_sink *sink)
{
	char *buffer = malloc(BUFFER_SIZE);
	size_t held = 0;
	ssize_t got = 1;
	u64 number = 0;
	int result = 0;

	while (!result && got) {
		char *line = buffer, *end;

		got = buffer ? read(fd, buffer + held, BUFFER_SIZE - held) : -1;
		if (got < 0) {
			free(buffer);
			return bg_fail_errno("cannot read %s", name);
		}
		held += (size_t)got;
		for (; !result && (end = memchr(line, '\n', held)); line = end + 1) {
			result = put_line(sink, line, (size_t)(end - line), ++number);
			held -= (size_t)(end - line) + 1;
		}
		if (!result && held == BUFFER_SIZE)
			result = (number++, bg_fail("the limit for a line is 1 MiB"));
		else if (!result && !got && held)
			result = put_line(sink, line, held, ++number);
		memmove(buffer, line, held);
		if (!result && sink->pause)
			result = sink->pause(sink);
	}
	free(buffer);
	return result ? bg_fail("%s, line %llu: %s", name, number, bloomgate_error()) : 0;
}
