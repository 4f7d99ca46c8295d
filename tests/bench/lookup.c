/* lookup KEYS LENGTH: times lookups in BPF, and prints nanoseconds and hit rates as JSON. */
#include "lookup.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "bloomgate.h"
#include "filter/build.h"
#include "filter/store.h"
#include "guard/attach.h"
#include "guard/object.h"
#include "guard/pattern.h"

#define TURNS 500000
#define ROUNDS 9

static struct lookup_run *run;
static struct bpf_object *object;

static void must(bool failed, const char *what)
{
	if (failed)
		err(2, "%s: %s", what, bloomgate_error());
}

static void load(const struct bg_options *options, u64 len)
{
	struct bg_build *build = bg_build_begin(options, &(struct bg_origin){0}, NULL);
	u8 key[BG_KEY_MAX];

	must(!build, "load");
	memset(key, 'k', sizeof(key));
	for (u64 i = 0; i < options->capacity; i++) {
		bg_put_word(key, lookup_key_word(i));
		must(bg_build_sink(build)->put(bg_build_sink(build), key, len), "load");
	}
	must(bg_build_commit(build), "load");
	bg_build_end(build);
}

static struct bpf_map *map(const char *name)
{
	return bpf_object__find_map_by_name(object, name);
}

static void open_programs(const struct bg_options *options, u64 len)
{
	struct bg_store store;

	object = bpf_object__open(BG_BUILD "/tests/bench/lookup.bpf.o");
	must(!object || bg_store_open(&store, options->pin_root, options->name), "open");
	bpf_map__reuse_fd(map("states"), bg_pin_open(options->pin_root, "states"));
	bpf_map__reuse_fd(map("bitmaps"), bg_pin_open(options->pin_root, "bitmaps"));
	bpf_map__reuse_fd(map("bitmap"), bg_pin_open(store.folder.text, "bitmap"));
	bpf_map__set_value_size(map("kernel_bloom"), (u32)len);
	bpf_map__set_max_entries(map("kernel_bloom"), (u32)options->capacity);
	must(bpf_object__load(object), "load the programs");
	run = bg_map_memory(bpf_map__fd(map(".bss")), sizeof(*run));
	must(!run || bg_pattern_bind(&run->pattern, store.state, BG_KEY_BYTES), "bind");
	run->len = len;
	run->secret = store.state->secret;
	run->shape = bg_store_live(&store)->shape;
	memset(run->key, 'k', sizeof(run->key));
	bg_store_close(&store);
}

/* Nanoseconds a key. */
static double time_program(const char *name, u64 first)
{
	u8 frame[64] = {0};
	LIBBPF_OPTS(bpf_test_run_opts, options, .data_in = frame, .data_size_in = sizeof(frame));
	int program = bg_object_program(object, name);
	u64 began = bg_now();

	run->first = first;
	run->count = TURNS;
	run->hits = 0;
	must(bpf_prog_test_run_opts(program, &options), name);
	return (double)(bg_now() - began) / TURNS;
}

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

/* The median round, less the empty loop. Rounds take different keys where there are enough. */
static json_t *measure(const char *name, u64 keys, bool present)
{
	double times[ROUNDS];
	u64 hits = 0;

	for (u64 round = 0; round < ROUNDS; round++) {
		times[round] = -time_program("empty", 0);
		times[round] +=
			time_program(name, present ? round * TURNS % keys : keys + round * TURNS);
		hits += run->hits;
	}
	qsort(times, ROUNDS, sizeof(*times), compare);
	return json_pack("{sf sf}", "ns", times[ROUNDS / 2], "hits", (double)hits / TURNS / ROUNDS);
}

int main(int count, char **words)
{
	static const char *const kinds[] = {"probe", "whole", "kernel"};
	struct bg_options options = {.name = "lookup", .pin_root = bg_pin_root(NULL)};
	json_t *report = json_object();
	u64 len;

	if (count != 3)
		errx(2, "usage: lookup KEYS LENGTH");
	options.capacity = strtoull(words[1], NULL, 10);
	len = strtoull(words[2], NULL, 10);
	if (!options.capacity || options.capacity % TURNS || len < 9 || len > 64)
		errx(2, "KEYS is a multiple of %d, and LENGTH is from 9 to 64", TURNS);
	load(&options, len);
	open_programs(&options, len);
	for (u64 first = 0; first < options.capacity; first += TURNS)
		time_program("fill_kernel", first);
	for (size_t i = 0; i < BG_COUNT(kinds); i++)
		json_object_set_new(report, kinds[i],
				    json_pack("{so so}", "absent",
					      measure(kinds[i], options.capacity, false), "present",
					      measure(kinds[i], options.capacity, true)));
	bg_json_print(report);
	bpf_object__close(object);
	return bg_remove_filter(options.pin_root, options.name) ? 2 : 0;
}
