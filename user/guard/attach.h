/* Attaching and detaching guards. Each change is whole or not at all. */
#ifndef BG_ATTACH_H
#define BG_ATTACH_H

#include "base/options.h"

/* Checks a guard's options as far as that needs no interface, filter or server. */
int bg_attach_verify(const struct bg_options *options);

/* Adds a guard on options->iface, or adds to or changes the one that listens there. */
int bg_attach(const struct bg_options *options, u8 *hook_used);

/* Removes the interface's guards, or the one at options->listen, or its pattern options->key. */
int bg_detach(const struct bg_options *options);

enum bg_standing {
	BG_GUARD_MISSING,
	BG_GUARD_STALE, /* off its hook, or its interface has changed; attaching again mends it */
	BG_GUARD_STANDS,
};

/* How it is with the pattern that the options name. */
enum bg_standing bg_guard_standing(const struct bg_options *options);

/*
 * Repairs what an attached guard keeps on its server, such as Redis's sentinels. Waits a few
 * seconds at most, and does nothing for a protocol that keeps nothing there.
 */
int bg_tend_guard(const struct bg_options *options);

/* Removes a filter, unless a guard uses it. */
int bg_remove_filter(const char *root, const char *name);

#endif
