/* What user space knows about each protocol. A new one is a row in protocol.c. */
#ifndef BG_PROTOCOL_H
#define BG_PROTOCOL_H

#include "base/options.h"
#include "guard/table.h"

/* An attach in progress. Nothing in it has reached the kernel yet. */
struct bg_attachment {
	const struct bg_options *options;
	struct bg_interface interface;
	struct bg_guards guards;
	int old; /* the slot of the guard as it stands, or -1 if it is new */
	struct bg_guard guard;
	struct bg_pattern *pattern; /* the one in `guard` that is being added or changed */
	u8 key_type;		    /* of the pattern's filter */
	bool address_elsewhere;
};

struct bg_protocol {
	u8 transport;
	u8 key_types;
	/* Refuses options that do not suit the protocol. Touches nothing. */
	int (*verify)(const struct bg_options *options, const struct bg_pattern *pattern);
	/* Optional: see bg_tend_guard(). */
	int (*tend)(const struct bg_options *options);
};

/* NULL if there is no such protocol. */
const struct bg_protocol *bg_protocol(u8 id);

BG_INLINE const struct bg_protocol *bg_protocol_of(const struct bg_guard *guard)
{
	return bg_protocol(guard->protocol);
}

#endif
