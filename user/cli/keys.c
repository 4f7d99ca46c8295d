#include "cli/keys.h"

#include <string.h>
#include <unistd.h>

#include "source/list.h"

static void hand_over(struct bg_batcher *batcher, const struct bloomgate_key *keys, size_t count)
{
	if (count && !batcher->failed)
		batcher->failed = batcher->take(batcher->context, keys, count);
	batcher->count = batcher->used = 0;
}

static int put(struct bg_sink *sink, const void *key, size_t len)
{
	struct bg_batcher *batcher = (struct bg_batcher *)sink;

	if (batcher->count == BG_KEY_BATCH || len > sizeof(batcher->text) - batcher->used)
		hand_over(batcher, batcher->keys, batcher->count);
	if (len > sizeof(batcher->text)) {
		hand_over(batcher, &(struct bloomgate_key){key, len}, 1);
		return 0;
	}
	batcher->keys[batcher->count++] =
		(struct bloomgate_key){memcpy(batcher->text + batcher->used, key, len), len};
	batcher->used += len;
	return 0;
}

/* Whoever writes to us may be waiting for the answers so far. */
static int pause_input(struct bg_sink *sink)
{
	struct bg_batcher *batcher = (struct bg_batcher *)sink;

	hand_over(batcher, batcher->keys, batcher->count);
	fflush(stdout);
	return batcher->failed ? -1 : 0;
}

struct bg_sink *bg_batcher_init(struct bg_batcher *batcher,
				int (*take)(void *context, const struct bloomgate_key *keys,
					    size_t count),
				void *context)
{
	batcher->sink = (struct bg_sink){.put = put, .pause = pause_input};
	batcher->take = take;
	batcher->context = context;
	batcher->count = batcher->used = 0;
	batcher->failed = false;
	return &batcher->sink;
}

int bg_put_operands(char **operands, bool verbatim, struct bg_sink *sink)
{
	int result = 0;

	if (!strcmp(operands[0], "-") && !operands[1])
		result = bg_read_list(STDIN_FILENO, "standard input", verbatim, sink);
	else
		for (; !result && *operands; operands++)
			result = sink->put(sink, *operands, strlen(*operands));
	return result ? -1 : sink->pause(sink);
}

int bg_each_key_batch(char **operands,
		      int (*take)(void *context, const struct bloomgate_key *keys, size_t count),
		      void *context)
{
	struct bg_batcher batcher;

	return bg_put_operands(operands, true, bg_batcher_init(&batcher, take, context));
}
