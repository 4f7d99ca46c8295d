#ifndef BG_CONNECTIONS_H
#define BG_CONNECTIONS_H

#include "base/json.h"
#include "guard/table.h"

/*
 * Adds to the report of each stream guard, by its slot, its open connections and why some are not
 * filtered. Adds nothing where they cannot be listed, as from another network namespace.
 */
void bg_add_connections(const struct bg_guards *guards, json_t *const reports[BG_GUARD_SLOTS]);

#endif
