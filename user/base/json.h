/* Building and reading the JSON that `status` and the metrics are made from. */
#ifndef BG_JSON_H
#define BG_JSON_H

#include <jansson.h>

#include "base.h"

/* Any bytes as a JSON string that is also safe on a terminal. */
json_t *bg_json_bytes(const void *bytes, size_t len);
json_t *bg_json_text(const char *text);

/* A member's value; NULL or 0 if it is missing or null. */
const char *bg_json_string(const json_t *object, const char *name);
u64 bg_json_count(const json_t *object, const char *name);
double bg_json_number(const json_t *object, const char *name);

/* Prints the value on standard output, and releases it. */
void bg_json_print(json_t *value);

#endif
