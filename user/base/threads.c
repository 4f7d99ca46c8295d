#include "base/threads.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>

#include "base/error.h"
#include "bloomgate.h"

struct helper {
	void (*job)(void *context, u32 number);
	void *context;
	u32 number;
	pthread_t thread;
};

u32 bg_thread_count(u64 wanted)
{
	cpu_set_t cpus;

	if (!sched_getaffinity(0, sizeof(cpus), &cpus))
		wanted = BG_MIN(wanted, (u64)CPU_COUNT(&cpus));
	return wanted ? (u32)BG_MIN(wanted, BG_THREADS_MAX) : 1;
}

static void *help(void *context)
{
	const struct helper *helper = context;

	helper->job(helper->context, helper->number);
	return NULL;
}

void bg_run_together(u32 *count, void (*job)(void *context, u32 number), void *context)
{
	struct helper helpers[BG_THREADS_MAX];
	u32 started = 1;

	for (; started < *count; started++) {
		helpers[started] = (struct helper){job, context, .number = started};
		if (pthread_create(&helpers[started].thread, NULL, help, &helpers[started]))
			break;
	}
	*count = started;
	job(context, 0);
	while (--started)
		pthread_join(helpers[started].thread, NULL);
}

void bg_await(sem_t *semaphore)
{
	while (sem_wait(semaphore) && errno == EINTR)
		;
}

void bg_failure_keep(struct bg_failure *failure)
{
	if (!__atomic_exchange_n(&failure->happened, true, __ATOMIC_RELAXED))
		snprintf(failure->message, sizeof(failure->message), "%s", bloomgate_error());
}

int bg_failure_result(const struct bg_failure *failure)
{
	return failure->happened ? bg_fail("%s", failure->message) : 0;
}
