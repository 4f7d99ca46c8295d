/*
 * Database clients are opened when a source needs them. With the TLS and Kerberos libraries behind
 * them, linking would add milliseconds to every `bloomgate check`.
 */
#ifndef BG_LIBRARY_H
#define BG_LIBRARY_H

#include "base.h"

/* For a list of functions, written as an X-macro: the members of a table, and their names. */
#define BG_FUNCTION_POINTER(name) __typeof__(name) *name;
#define BG_FUNCTION_NAME(name) #name "\0"

struct bg_library {
	const char *file, *package;
	const char *names;
	void *table;
	int (*prepare)(void); /* if set, runs once the table is filled */
	bool ready;
};

/* Fills the library's table, unless that has been done. Any thread may call it. */
int bg_library_open(struct bg_library *library);

#endif
