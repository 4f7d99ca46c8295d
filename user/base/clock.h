#ifndef BG_CLOCK_H
#define BG_CLOCK_H

#include "base.h"

#define BG_MILLISECOND 1000000ULL
#define BG_SECOND 1000000000ULL

/* Nanoseconds since boot as the kernel's programs see them, whatever our time namespace. */
u64 bg_now(void);

void bg_sleep(u64 nanoseconds);

#endif
