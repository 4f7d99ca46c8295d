/* A zone file, read by Knot's scanner. It may hold many zones. */
#ifndef BG_ZONE_H
#define BG_ZONE_H

#include <stdio.h>

#include "base/options.h"
#include "source/sink.h"

/* Puts each record as filter/record.h spells it. `name` stands for the input in messages. */
int bg_read_zone(FILE *input, const char *name, const struct bg_options *options,
		 struct bg_sink *sink);

#endif
