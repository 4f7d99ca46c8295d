#include <signal.h>

#include "cli/command.h"
#include "guard/attach.h"

int bg_detach_command(struct bg_options *options, char **operands)
{
	signal(SIGPIPE, SIG_IGN); /* the guarded server may hang up */
	options->iface = operands[0];
	return bg_detach(options);
}
