#include "guard/attach.h"

#include <signal.h>

#include "cli/command.h"

int bg_attach_command(struct bg_options *options, char **operands)
{
	u8 hook;

	signal(SIGPIPE, SIG_IGN); /* the guarded server may hang up */
	options->iface = operands[0];
	if (bg_attach(options, &hook))
		return -1;
	printf("guarding %s %s with filter %s, at %s\n",
	       bg_choice_word("protocol", options->protocol).text, options->listen, options->filter,
	       bg_choice_word("hook", hook).text);
	return 0;
}
