/* BPF maps in this process's memory, where the sanitizers watch every value's bounds. */
#ifndef FUZZ_MAPS_H
#define FUZZ_MAPS_H

#include "base.h"

/*
 * Gives each map that a loaded program uses to the variable of its name, with a copy of what an
 * array holds. Maps of any other type behave as hash tables, and begin empty.
 */
void host_copy_maps(int program);

void *host_map_lookup(void *map, const void *key);
long host_map_update(void *map, const void *key, const void *value, u64 flags);
long host_map_delete(void *map, const void *key);

/* Empties a hash table or zeroes an array, so that one input cannot affect the next. */
void host_map_clear(void *map);

#endif
