#include "cli/command.h"
#include "daemon/daemon.h"

int bg_run_command(struct bg_options *options, char **operands)
{
	struct bg_config *config = bg_config_load(operands[0], options->pin_root);
	int result = 0;

	if (!config)
		return -1;
	if (options->check)
		printf("%s is valid\n", operands[0]);
	else
		result = bg_daemon_run(config, options->pin_root);
	bg_config_release(config);
	return result;
}
