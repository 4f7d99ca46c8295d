/* Keys in text that people and spreadsheets have saved. */
#ifndef BG_LIST_H
#define BG_LIST_H

#include "source/sink.h"

/* Reads a key a line. `name` stands for the input in messages. */
int bg_read_list(int fd, const char *name, bool verbatim, struct bg_sink *sink);

/* Refuses bytes that cannot be text in UTF-8 or any other ASCII-based encoding. */
int bg_verify_text(const void *text, size_t len);

/*
 * Puts a key that is UTF-8. Quotes or white space around it may or may not belong to it, and saving
 * may have changed its form, so a filter of a text type gets each reading.
 */
int bg_put_saved_key(struct bg_sink *sink, const void *key, size_t len);

/* Tells from their first lines whether supposed keys are really rows of several fields. */
struct bg_row_detector {
	const char *delimiters; /* up to 3 */
	u32 lines, holding[3], found[3];
};

#define BG_DETECTED_LINES 16

/* Takes each line until `lines` is BG_DETECTED_LINES. */
void bg_detect_rows(struct bg_row_detector *detector, const char *line, size_t len);

/* The name of the delimiter that most lines hold, or NULL. */
const char *bg_detected_delimiter(const struct bg_row_detector *detector);

#endif
