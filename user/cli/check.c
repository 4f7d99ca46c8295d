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
	/* A call to stdio for each line would cost more than its lookup. */
	size_t used;
	char lines[1 << 15];
};

static const char verdicts[2][9] = {"\tabsent\n", "\tmaybe\n"};

static void flush_lines(struct check *check)
{
	fwrite(check->lines, 1, check->used, stdout);
	check->used = 0;
}

/* Tells whether the key holds a tab or a line feed. */
static bool copy_key(char *to, const u8 *key, size_t len)
{
	u64 breaks = 0;

	for (size_t at = 0; at < len; at += 8) {
		u64 word = len - at < 8 ? bg_partial_word(key + at, len - at) : bg_word(key + at);

		breaks |= bg_bytes_in(word, '\t', '\n');
		bg_put_word((u8 *)to + at, word);
	}
	return breaks;
}

/* A pipe gets the key's own bytes, unless they would break the line into other fields. */
static int print_verdict(struct check *check, const struct bloomgate_key *key, bool maybe)
{
	char *line = check->lines + check->used, *own = NULL;
	size_t len = key->len, most = BG_PRINTABLE_SIZE(len) + sizeof(*verdicts);

	if (most > sizeof(check->lines) - check->used) {
		flush_lines(check);
		line = most > sizeof(check->lines) ? own = malloc(most) : check->lines;
		if (!line)
			return bg_fail_errno("cannot print a key");
	}
	if (check->terminal || copy_key(line, key->data, len))
		len = strlen(bg_printable(line, key->data, len));
	memcpy(line + len, verdicts[maybe], 8);
	len += 8 - maybe;
	if (own) {
		fwrite(own, 1, len, stdout);
		free(own);
	} else {
		check->used += len;
	}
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
		if (check->options->explain) {
			flush_lines(check);
			explain(check->filter, &keys[i]);
		}
	}
	flush_lines(check);
	return 0;
}

int bg_check_command(struct bg_options *options, char **operands)
{
	struct check check = {.options = options,
			      .name = operands[0],
			      .filter = bg_open_unmapped(options->pin_root, operands[0]),
			      .terminal = isatty(STDOUT_FILENO)};
	static char output[1 << 16];
	int result;

	setvbuf(stdout, output, _IOFBF, sizeof(output));
	result = check.filter ? bg_each_key_batch(operands + 1, check_batch, &check) : -1;
	bloomgate_close(check.filter);
	return result ? -1 : check.some_absent;
}
