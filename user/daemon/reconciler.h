/* The thread that brings filters, endpoints and guards to what the configuration says. */
#ifndef BG_RECONCILER_H
#define BG_RECONCILER_H

#include "daemon/config.h"

struct bg_reconciler;

/* Holds the configuration. NULL on failure. */
struct bg_reconciler *bg_reconciler_start(struct bg_config *config);
void bg_reconciler_reload(struct bg_reconciler *reconciler, struct bg_config *config);

/* Tells `status` that the daemon lives, and never blocks. Fails if the daemon cannot go on. */
int bg_reconciler_report(struct bg_reconciler *reconciler);

/* Leaves filters and guards in the kernel. False if a thread is still waiting for some server. */
bool bg_reconciler_stop(struct bg_reconciler *reconciler);

#endif
