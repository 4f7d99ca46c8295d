#include "base/clock.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static s64 namespace_offset;

/* Kernels without time namespaces have no such file. */
static void read_namespace_offset(void)
{
	FILE *offsets = fopen("/proc/self/timens_offsets", "re");
	char line[128], *rest;

	while (offsets && fgets(line, sizeof(line), offsets)) {
		if (strncmp(line, "boottime", strlen("boottime")) != 0)
			continue;
		namespace_offset = strtoll(line + strlen("boottime"), &rest, 10) * (s64)BG_SECOND;
		namespace_offset += strtoll(rest, NULL, 10);
	}
	if (offsets)
		fclose(offsets);
}

u64 bg_now(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct timespec now;

	pthread_once(&once, read_namespace_offset);
	clock_gettime(CLOCK_BOOTTIME, &now);
	return (u64)now.tv_sec * BG_SECOND + (u64)now.tv_nsec - (u64)namespace_offset;
}

void bg_sleep(u64 nanoseconds)
{
	struct timespec left = {(time_t)(nanoseconds / BG_SECOND), (long)(nanoseconds % BG_SECOND)};

	while (nanosleep(&left, &left) && errno == EINTR)
		;
}
