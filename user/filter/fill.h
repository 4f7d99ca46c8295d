/* Sets a build's bits, in a bitmap that nobody else sees yet. */
#ifndef BG_FILL_H
#define BG_FILL_H

#include "filter/hashes.h"

int bg_fill(struct bg_block *blocks, const struct bg_shape *shape, const struct bg_chunk *chunks);

#endif
