#include "cli/command.h"
#include "guard/attach.h"

int bg_detach_command(struct bg_options *options, char **operands)
{
	options->iface = operands[0];
	return bg_detach(options);
}
