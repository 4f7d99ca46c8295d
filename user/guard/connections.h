#ifndef BG_CONNECTIONS_H
#define BG_CONNECTIONS_H

#include "base/json.h"
#include "guard/table.h"

/*
 * A stream guard's open connections, and why some are not filtered. NULL where they cannot be
 * listed, as from another network namespace.
 */
json_t *bg_connections_report(const struct bg_guards *guards, const struct bg_guard *guard);

#endif
