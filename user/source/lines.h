/* Splits text into lines. */
#ifndef BG_LINES_H
#define BG_LINES_H

#include "source/sink.h"

/*
 * Puts each line that is not empty, without its LF, CRLF or CR and without a byte-order mark.
 * `name` stands for the input in messages.
 */
int bg_read_lines(int fd, const char *name, struct bg_sink *sink);

#endif
