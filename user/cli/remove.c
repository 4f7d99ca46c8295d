#include "cli/command.h"
#include "guard/attach.h"

int bg_remove_command(struct bg_options *options, char **operands)
{
	return bg_remove_filter(options->pin_root, operands[0]);
}
