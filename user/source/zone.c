/* A zone file. */
#include "source/source.h"

const struct bg_source_kind bg_zone_source = {0};
