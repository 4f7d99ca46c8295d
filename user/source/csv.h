/* One column of CSV or TSV. */
#ifndef BG_CSV_H
#define BG_CSV_H

#include "source/sink.h"

/* The first line that has a field named `column` is the header, and tells the delimiter. */
int bg_read_csv(int fd, const char *name, const char *column, bool verbatim, struct bg_sink *sink);

#endif
