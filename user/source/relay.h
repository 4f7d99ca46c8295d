/* Hands keys to a sink on another thread, for a source whose reading keeps this one busy. */
#ifndef BG_RELAY_H
#define BG_RELAY_H

#include "source/sink.h"

struct bg_relay;

/* NULL on failure. */
struct bg_relay *bg_relay_begin(struct bg_sink *sink);

/* These fail some keys after the one that the sink refused; bg_relay_end() tells why. */
int bg_relay_text(struct bg_relay *relay, const void *key, size_t len);
int bg_relay_integer(struct bg_relay *relay, s64 value);

/* Waits until the sink has every key, and frees the relay. */
int bg_relay_end(struct bg_relay *relay);

#endif
