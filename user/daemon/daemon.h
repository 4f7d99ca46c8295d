#ifndef BG_DAEMON_H
#define BG_DAEMON_H

#include "daemon/config.h"

/*
 * Runs until SIGTERM or SIGINT, and reads the file again on SIGHUP. `pin_root` holds for a file
 * that names none.
 */
int bg_daemon_run(struct bg_config *config, const char *pin_root);

#endif
