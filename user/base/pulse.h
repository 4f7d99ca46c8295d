/* Signs of life from the threads that must never wait long, for the daemon's watchdog. */
#ifndef BG_PULSE_H
#define BG_PULSE_H

#include <sys/queue.h>

struct bg_pulse {
	LIST_ENTRY(bg_pulse) link;
	const char *thread;
	unsigned missed;
};

/* Between these two, the thread must beat at least once a second. `thread` is not copied. */
void bg_pulse_start(struct bg_pulse *pulse, const char *thread);
void bg_pulse_stop(struct bg_pulse *pulse);
void bg_pulse_beat(struct bg_pulse *pulse);

/*
 * A thread that has not beaten in the last `calls` calls of this, or NULL. Calls are counted in
 * place of time, so a process that was frozen as a whole blames none of its threads.
 */
const char *bg_pulse_missing(unsigned calls);

#endif
