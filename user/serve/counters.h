/* What the endpoint has done. Its thread alone writes these, and the metrics' thread reads them. */
#ifndef BG_SERVE_COUNTERS_H
#define BG_SERVE_COUNTERS_H

#include "base.h"

struct bg_endpoint_counters {
	u64 serving, clients, max_clients, refused_clients, dropped_clients, wrong_passwords;
	u64 absent, maybe, missing; /* keys that were checked; the last, against no filter */
	u64 marks, failed_marks;
};

extern struct bg_endpoint_counters bg_endpoint_counters;

#define bg_counter_set(name, value) \
	__atomic_store_n(&bg_endpoint_counters.name, value, __ATOMIC_RELAXED)
#define bg_counter_add(name, count) bg_counter_set(name, bg_endpoint_counters.name + (count))

#endif
