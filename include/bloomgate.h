/*
 * libbloomgate: mark and check keys in process, straight on a filter's mapped bitmap.
 *
 * One handle serves any number of threads, and follows rebuilds and the lease by itself.
 */
#ifndef BLOOMGATE_H
#define BLOOMGATE_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define BLOOMGATE_API __attribute__((visibility("default")))

struct bloomgate;

struct bloomgate_key {
	const void *data;
	size_t len;
};

/*
 * Opens a filter; NULL on failure. A `pin_root` of NULL means $BLOOMGATE_PIN_ROOT, or else
 * /sys/fs/bpf/bloomgate.
 */
BLOOMGATE_API struct bloomgate *bloomgate_open(const char *pin_root, const char *name);
BLOOMGATE_API void bloomgate_close(struct bloomgate *filter);

/* False only if the key certainly does not exist. Any doubt or failure gives true. */
BLOOMGATE_API bool bloomgate_check(struct bloomgate *filter, const void *key, size_t len);

/* The same for `count` keys, into maybe[0..count). Faster, because memory reads overlap. */
BLOOMGATE_API void bloomgate_check_many(struct bloomgate *filter, const struct bloomgate_key *keys,
					size_t count, bool *maybe);

/*
 * Marks a key; call it before committing the row. Returns 1 if the key is new to the filter, 0 if
 * it may have been there, and -1 on failure, after which the row must not be committed.
 */
BLOOMGATE_API int bloomgate_mark(struct bloomgate *filter, const void *key, size_t len);

/* The same for `count` keys. Returns 0 or -1; `fresh`, unless NULL, tells which keys were new. */
BLOOMGATE_API int bloomgate_mark_many(struct bloomgate *filter, const struct bloomgate_key *keys,
				      size_t count, bool *fresh);

/* The cause and remedy of this thread's last failure. */
BLOOMGATE_API const char *bloomgate_error(void);

#ifdef __cplusplus
}
#endif

#endif
