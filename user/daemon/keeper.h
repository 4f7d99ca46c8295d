/* A thread for each [filter] section, which loads its filter and rebuilds it when that is due. */
#ifndef BG_KEEPER_H
#define BG_KEEPER_H

#include "daemon/config.h"

struct bg_keeper;

/* These hold the configuration. */
struct bg_keeper *bg_keeper_start(struct bg_config *config, const struct bg_section *section);
void bg_keeper_reload(struct bg_keeper *keeper, struct bg_config *config,
		      const struct bg_section *section);

/* Whether it has tried to make the filter, which guards and marks can use from then on. */
bool bg_keeper_has_begun(const struct bg_keeper *keeper);

/* Writes down for `status` how things stand. */
void bg_keeper_report(struct bg_keeper *keeper);

/* In this order, and only free it once joining has succeeded. */
void bg_keeper_stop(struct bg_keeper *keeper);
bool bg_keeper_join(struct bg_keeper *keeper, u64 patience);
void bg_keeper_free(struct bg_keeper *keeper);

#endif
