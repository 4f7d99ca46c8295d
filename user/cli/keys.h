/* Keys in batches, so that the reads of the bitmap overlap. */
#ifndef BG_CLI_KEYS_H
#define BG_CLI_KEYS_H

#include "cli/command.h"
#include "source/sink.h"

/*
 * A sink that hands its keys to `take`. Its pause() hands over those that it still holds, and
 * reports a failure of `take`, which put() would seem to blame on the wrong key.
 */
struct bg_batcher {
	struct bg_sink sink;
	int (*take)(void *context, const struct bloomgate_key *keys, size_t count);
	void *context;
	struct bloomgate_key keys[BG_KEY_BATCH];
	size_t count, used;
	bool failed;
	char text[1 << 16];
};

struct bg_sink *bg_batcher_init(struct bg_batcher *batcher,
				int (*take)(void *context, const struct bloomgate_key *keys,
					    size_t count),
				void *context);

/* Puts the operands; a lone "-" means standard input's lines, which are read as `load` does. */
int bg_put_operands(char **operands, bool verbatim, struct bg_sink *sink);

#endif
