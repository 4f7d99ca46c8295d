#include "cli/keys.h"
#include "filter/live.h"

static int mark(void *filter, const struct bloomgate_key *keys, size_t count)
{
	return bloomgate_mark_many(filter, keys, count, NULL);
}

int bg_add_command(struct bg_options *options, char **operands)
{
	struct bloomgate *filter = bloomgate_open(options->pin_root, operands[0]);
	struct bg_batcher batcher;
	struct bg_sink *sink = bg_batcher_init(&batcher, mark, filter);
	int result;

	if (!filter)
		return -1;
	sink->any_text = BG_TYPE(filter->current->live.rule.key_type) & BG_TEXT_TYPES;
	result = bg_put_operands(operands + 1, options->verbatim, sink);
	bloomgate_close(filter);
	return result;
}
