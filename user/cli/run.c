#include "cli/command.h"
#include "daemon/daemon.h"

/* A guard may use a filter that was loaded by hand, but a slip of the pen is likelier. */
static void print_verdict(const struct bg_config *config, const char *path)
{
	bg_for_each_section(guard, config, BG_SECTION_GUARD)
		if (!bg_config_section(config, BG_SECTION_FILTER, guard->options.filter))
			bg_log("%s:%d: the file has no [filter %s], so this guard waits until "
			       "something else makes it",
			       path, bg_section_setting(guard, "filter")->line,
			       guard->options.filter);
	printf("%s is valid\n", path);
}

int bg_run_command(struct bg_options *options, char **operands)
{
	struct bg_config *config = bg_config_load(operands[0], options->pin_root);
	int result = 0;

	if (!config)
		return -1;
	if (options->check)
		print_verdict(config, operands[0]);
	else
		result = bg_daemon_run(config, options->pin_root);
	bg_config_release(config);
	return result;
}
