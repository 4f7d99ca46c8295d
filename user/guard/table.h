/* An interface's pinned guards. Whoever changes them holds the root's lock. */
#ifndef BG_TABLE_H
#define BG_TABLE_H

#include "base/pins.h"
#include "guard.h"
#include "guard/interface.h"
#include "outcome.h"

struct bg_guards {
	const char *root;
	struct bg_path folder;
	struct bg_table *table; /* NULL if the interface has no guards */
	struct bg_guard *slots;
};

#define bg_for_each_slot(slot, guards)                    \
	for (int slot = 0; slot < BG_GUARD_SLOTS; slot++) \
		if ((guards)->table && (guards)->table->live >> slot & 1)

/* Succeeds, with no table, if nothing is pinned. */
int bg_guards_open(struct bg_guards *guards, const char *root,
		   const struct bg_interface *interface);

/* Maps a table that loading a program has just pinned, unless there is one already. */
int bg_guards_adopt(struct bg_guards *guards, const struct bg_interface *interface);

void bg_guards_close(struct bg_guards *guards);

/* Calls `visit` with the guards of every interface of every namespace, until it fails. */
int bg_each_interface(const char *root, int (*visit)(struct bg_guards *guards, void *context),
		      void *context);

/* The slot of the guard with this address, port and transport, or -1. */
int bg_guards_find(const struct bg_guards *guards, const struct bg_guard *like);

/* In one step, takes out the guard in slot `old` unless that is -1, and puts in `guard` if any. */
int bg_guards_replace(struct bg_guards *guards, int old, const struct bg_guard *guard);

/* A guard's counters, summed over the CPUs. */
int bg_guards_count(const struct bg_guards *guards, const struct bg_guard *guard,
		    struct bg_counters *sum);

#endif
