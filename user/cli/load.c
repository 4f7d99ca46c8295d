#include <unistd.h>

#include "base/clock.h"
#include "cli/command.h"
#include "filter/report.h"
#include "source/source.h"

#define PROGRESS_INTERVAL (200 * BG_MILLISECOND)
#define ERASE_LINE "\r\033[K"

struct progress {
	u64 began, shown;
};

static int show_progress(void *context, u64 keys)
{
	struct progress *progress = context;
	u64 now = bg_now();

	if (!keys || now < BG_MAX(progress->began, progress->shown) + PROGRESS_INTERVAL)
		return 0;
	progress->shown = now;
	fprintf(stderr, ERASE_LINE "loading: %s keys, %s a second", bg_count_phrase(keys).text,
		bg_count_phrase((u64)((double)keys * BG_SECOND / (double)(now - progress->began)))
			.text);
	return 0;
}

int bg_load_command(struct bg_options *options, char **operands)
{
	struct progress progress = {bg_now(), 0};
	struct bg_progress reporter = {show_progress, &progress};
	json_t *filter;
	int result;

	options->name = operands[0];
	options->source = operands[1];
	result = bg_load(options, isatty(STDERR_FILENO) ? &reporter : NULL);
	if (progress.shown)
		fputs(ERASE_LINE, stderr);
	if (result)
		return -1;
	filter = bg_filter_report(options->pin_root, options->name);
	if (filter)
		bg_print_filter(filter);
	json_decref(filter);
	return 0;
}
