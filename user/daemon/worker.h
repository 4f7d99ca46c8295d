/* A thread that sleeps between rounds of work, and can be woken or told to stop. */
#ifndef BG_WORKER_H
#define BG_WORKER_H

#include <pthread.h>

#include "base.h"

struct bg_worker {
	pthread_t thread;
	int bell; /* an eventfd */
	bool stopping;
};

int bg_worker_start(struct bg_worker *worker, const char *name, void *(*run)(void *),
		    void *context);

void bg_worker_wake(struct bg_worker *worker);
void bg_worker_stop(struct bg_worker *worker);
bool bg_worker_stopping(const struct bg_worker *worker);

/* Sleeps until the bg_now() time, a wake or input on one of up to two descriptors. */
void bg_worker_wait(struct bg_worker *worker, u64 until, const int *fds, int count);

/* Whether the thread has ended, within `patience`. After true the worker is gone. */
bool bg_worker_join(struct bg_worker *worker, u64 patience);

/* Logs a fault when it begins or changes, so that retries do not fill the log. */
struct bg_complaint {
	char text[1024];
};

/* `text` is "" once all is well. */
void bg_complain(struct bg_complaint *complaint, const char *kind, const char *name,
		 const char *text);

#endif
