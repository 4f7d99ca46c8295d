#include "base/pulse.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, bg_pulse) pulses;

void bg_pulse_start(struct bg_pulse *pulse, const char *thread)
{
	*pulse = (struct bg_pulse){.thread = thread};
	pthread_mutex_lock(&lock);
	LIST_INSERT_HEAD(&pulses, pulse, link);
	pthread_mutex_unlock(&lock);
}

void bg_pulse_stop(struct bg_pulse *pulse)
{
	pthread_mutex_lock(&lock);
	LIST_REMOVE(pulse, link);
	pthread_mutex_unlock(&lock);
}

void bg_pulse_beat(struct bg_pulse *pulse)
{
	__atomic_store_n(&pulse->missed, 0, __ATOMIC_RELAXED);
}

const char *bg_pulse_missing(unsigned calls)
{
	const char *thread = NULL;

	pthread_mutex_lock(&lock);
	for (struct bg_pulse *pulse = LIST_FIRST(&pulses); pulse; pulse = LIST_NEXT(pulse, link))
		if (__atomic_add_fetch(&pulse->missed, 1, __ATOMIC_RELAXED) > calls)
			thread = pulse->thread;
	pthread_mutex_unlock(&lock);
	return thread;
}
