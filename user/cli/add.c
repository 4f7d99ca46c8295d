#include "cli/keys.h"
#include "filter/live.h"

static int mark(struct bg_batcher *batcher, const struct bloomgate_key *keys, size_t count)
{
	return bloomgate_mark_many(batcher->context, keys, count, NULL);
}

int bg_add_command(struct bg_options *options, char **operands)
{
	struct bloomgate *filter = bloomgate_open(options->pin_root, operands[0]);
	struct bg_batcher *batcher =
		filter ? bg_batcher_begin(mark, filter, filter->current->live.rule.key_type) : NULL;
	int result = batcher ? bg_put_operands(batcher, operands + 1, options->verbatim) : -1;

	bg_batcher_free(batcher);
	bloomgate_close(filter);
	return result;
}
