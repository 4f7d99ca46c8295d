#include "source/lines.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "bloomgate.h"

#define LINE_MAX_MIB 16
#define BUFFER_SIZE (LINE_MAX_MIB << 20)
/* Small enough to stay in the cache between the read and the split. */
#define READ_SIZE (128 << 10)

struct reader {
	struct bg_sink *sink;
	char *buffer;
	size_t held; /* the start of a line whose end has not come yet */
	u64 number;  /* of that line */
};

BG_INLINE int put_line(struct bg_sink *sink, const char *line, size_t len)
{
	/* Files that were joined have a mark at the start of each part. */
	if (BG_UNLIKELY(len >= 3 && !memcmp(line, "\xef\xbb\xbf", 3))) {
		line += 3;
		len -= 3;
	}
	len -= len && line[len - 1] == '\r';
	if (BG_LIKELY(len))
		return sink->put(sink, line, len);
	sink->skipped++;
	return 0;
}

/* A CR in the last place has to wait for the byte after it. */
static void end_lines_at_lone_returns(char *at, const char *end)
{
	for (; (at = memchr(at, '\r', (size_t)(end - 1 - at))); at++)
		if (at[1] != '\n')
			*at = '\n';
}

/* Puts the lines that the newest `count` bytes complete. */
static int split(struct reader *reader, size_t count)
{
	char *line = reader->buffer, *end = line + reader->held + count;
	char *from = line + reader->held - !!reader->held, *stop;

	if (reader->number == 1 && end - line >= 2 &&
	    (!memcmp(line, "\xff\xfe", 2) || !memcmp(line, "\xfe\xff", 2)))
		return bg_fail("the text is UTF-16; save it as UTF-8, or pipe it through "
			       "`iconv -f UTF-16 -t UTF-8`");
	end_lines_at_lone_returns(from, end);
	for (; (stop = memchr(from, '\n', (size_t)(end - from))); from = line = stop + 1) {
		if (put_line(reader->sink, line, (size_t)(stop - line)))
			return -1;
		reader->number++;
	}
	reader->held = (size_t)(end - line);
	memmove(reader->buffer, line, reader->held);
	if (reader->held == BUFFER_SIZE)
		return bg_fail("it is longer than %d MiB; put each key on a line of its own",
			       LINE_MAX_MIB);
	return 0;
}

int bg_read_lines(int fd, const char *name, struct bg_sink *sink)
{
	struct reader reader = {sink, malloc(BUFFER_SIZE), 0, 1};
	ssize_t got = reader.buffer ? 1 : -1;
	int result = 0;

	while (!result && got > 0) {
		got = read(fd, reader.buffer + reader.held,
			   BG_MIN(READ_SIZE, BUFFER_SIZE - reader.held));
		if (got > 0)
			result = split(&reader, (size_t)got);
		else if (!got && reader.held)
			result = put_line(sink, reader.buffer, reader.held);
		if (result)
			bg_set_error("%s, line %llu: %s", name, reader.number, bloomgate_error());
		else if (got > 0 && sink->pause)
			result = sink->pause(sink);
	}
	if (got < 0)
		result = bg_fail_errno("cannot read %s", name);
	free(reader.buffer);
	return result;
}
