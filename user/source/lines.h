/* Reads text that holds one key a line. */
#ifndef BG_LINES_H
#define BG_LINES_H

#include "source/sink.h"

/* `name` stands for the input in messages. */
int bg_read_lines(int fd, const char *name, struct bg_sink *sink);

#endif
