/* The keys that `add` and `check` are given. */
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "source/lines.h"

struct batcher {
	struct bg_sink sink;
	int (*take)(void *context, const struct bloomgate_key *keys, size_t count);
	void *context;
	struct bloomgate_key keys[BG_KEY_BATCH];
	size_t count, used;
	char text[1 << 16];
};

static int flush(struct bg_sink *sink)
{
	struct batcher *batcher = (struct batcher *)sink;
	size_t count = batcher->count;

	batcher->count = batcher->used = 0;
	return count ? batcher->take(batcher->context, batcher->keys, count) : 0;
}

static int put(struct bg_sink *sink, const void *key, size_t len)
{
	struct batcher *batcher = (struct batcher *)sink;

	if ((batcher->count == BG_KEY_BATCH || len > sizeof(batcher->text) - batcher->used) &&
	    flush(sink))
		return -1;
	if (len > sizeof(batcher->text))
		return batcher->take(batcher->context, &(struct bloomgate_key){key, len}, 1);
	batcher->keys[batcher->count++] =
		(struct bloomgate_key){memcpy(batcher->text + batcher->used, key, len), len};
	batcher->used += len;
	return 0;
}

/* Whoever writes to us may be waiting for the answers so far. */
static int pause_input(struct bg_sink *sink)
{
	int result = flush(sink);

	fflush(stdout);
	return result;
}

int bg_each_key_batch(char **operands,
		      int (*take)(void *context, const struct bloomgate_key *keys, size_t count),
		      void *context)
{
	static struct batcher batcher;

	batcher.sink = (struct bg_sink){.put = put, .pause = pause_input};
	batcher.take = take;
	batcher.context = context;
	if (!strcmp(operands[0], "-") && !operands[1])
		return bg_read_lines(STDIN_FILENO, "standard input", &batcher.sink)
			       ? -1
			       : flush(&batcher.sink);
	for (; *operands; operands++)
		if (put(&batcher.sink, *operands, strlen(*operands)))
			return -1;
	return flush(&batcher.sink);
}
