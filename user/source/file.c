/* A file, or standard input. */
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "source/lines.h"
#include "source/source.h"

static int open_file(struct bg_source *source)
{
	const char *path = source->options->source;
	bool piped = !strcmp(path, "-");

	snprintf(source->origin.label, sizeof(source->origin.label), "%s",
		 piped ? "standard input" : path);
	source->handle = piped ? stdin : fopen(path, "re");
	return source->handle ? 0 : bg_fail_errno("cannot open %s", path);
}

static int scan_file(struct bg_source *source, struct bg_sink *sink)
{
	return bg_read_lines(fileno(source->handle), source->origin.label, sink);
}

static void close_file(struct bg_source *source)
{
	if (source->handle && source->handle != stdin)
		fclose(source->handle);
}

const struct bg_source_kind bg_file_source = {false, open_file, scan_file, close_file};
