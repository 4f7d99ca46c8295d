#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "filter/live.h"
#include "guard/report.h"

struct check {
	const struct bg_options *options;
	const char *name;
	struct bloomgate *filter;
	bool terminal, some_absent;
};

/* A pipe gets the key's own bytes, unless they would break the line into other fields. */
static int print_verdict(const struct check *check, const struct bloomgate_key *key, bool maybe)
{
	if (check->terminal || memchr(key->data, '\n', key->len) ||
	    memchr(key->data, '\t', key->len)) {
		char *safe = malloc(BG_PRINTABLE_SIZE(key->len));

		if (!safe)
			return bg_fail_errno("cannot print a key");
		fputs_unlocked(bg_printable(safe, key->data, key->len), stdout);
		free(safe);
	} else {
		fwrite_unlocked(key->data, 1, key->len, stdout);
	}
	fwrite_unlocked(maybe ? "\tmaybe\n" : "\tabsent\n", 1, maybe ? 7 : 8, stdout);
	return 0;
}

static void print_positions(struct bg_held *live, u64 hash)
{
	for (u32 i = 0, number = 1; i < live->shape.spread; i++) {
		struct bg_spot spot = bg_spot(&live->shape, hash, i);
		const struct bg_block *block = bg_held_block(live, spot.block);

		for (u32 j = 0; block && j < live->shape.per_block; j++) {
			u64 position = bg_spot_next(&spot);

			printf("  hash %u: position %llu = %llu\n", number++,
			       (u64)spot.block * BG_BLOCK_BITS + position,
			       block->words[position / 64] >> position % 64 & 1);
		}
	}
}

static void explain(struct bloomgate *filter, const struct bloomgate_key *key)
{
	enum bg_outcome outcome = bg_judge_key(filter, key->data, key->len);
	struct bg_snapshot *snapshot = bg_snapshot(filter);
	u64 hash;

	if (snapshot && bg_epoch_live(snapshot->epoch)) {
		hash = bg_requested_hash(snapshot, key->data, key->len);
		if (hash != BG_NO_HASH)
			print_positions(&snapshot->live, hash);
	}
	if (outcome != BG_ABSENT && outcome != BG_MAYBE)
		printf("  passes: %s\n", bg_outcome_meaning(bg_outcome_name(outcome)));
}

static int check_batch(void *context, const struct bloomgate_key *keys, size_t count)
{
	struct check *check = context;
	bool maybe[BG_KEY_BATCH];

	/* Mapping the bitmap pays once there are many keys. */
	if (count == BG_KEY_BATCH && check->filter->unmapped) {
		bloomgate_close(check->filter);
		check->filter = bloomgate_open(check->options->pin_root, check->name);
		if (!check->filter)
			return -1;
	}
	bloomgate_check_many(check->filter, keys, count, maybe);
	for (size_t i = 0; i < count; i++) {
		check->some_absent |= !maybe[i];
		if (print_verdict(check, &keys[i], maybe[i]))
			return -1;
		if (check->options->explain)
			explain(check->filter, &keys[i]);
	}
	return 0;
}

int bg_check_command(struct bg_options *options, char **operands)
{
	struct check check = {options, operands[0],
			      bg_open_unmapped(options->pin_root, operands[0]),
			      isatty(STDOUT_FILENO), false};
	int result = check.filter ? bg_each_key_batch(operands + 1, check_batch, &check) : -1;

	bloomgate_close(check.filter);
	return result ? -1 : check.some_absent;
}
