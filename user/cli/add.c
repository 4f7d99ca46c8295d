#include "cli/command.h"

static int mark(void *filter, const struct bloomgate_key *keys, size_t count)
{
	return bloomgate_mark_many(filter, keys, count, NULL);
}

int bg_add_command(struct bg_options *options, char **operands)
{
	struct bloomgate *filter = bloomgate_open(options->pin_root, operands[0]);
	int result = filter ? bg_each_key_batch(operands + 1, mark, filter) : -1;

	bloomgate_close(filter);
	return result;
}
