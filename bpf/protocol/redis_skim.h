/*
 * Looks ahead in a pipeline of GETs. Judging one key after another waits for memory each time;
 * here the blocks of many keys are read at once. Skimming can only pass a key, so it needs none of
 * the care that a judgement takes: what it does not pass is framed and judged as usual.
 */
#ifndef BG_REDIS_SKIM_H
#define BG_REDIS_SKIM_H

#include "protocol/redis_keys.h"

#define REDIS_SKIM_MAX 16
#define REDIS_SKIM_WORTHWHILE 80 /* bytes, which hold about three GETs */

struct redis_skim {
	u64 until;	 /* the stream has been skimmed this far */
	u32 count, turn; /* of the GETs found, and of those that the stream has reached */
	u32 held;	 /* a bit for each whose key the filter holds */
	u32 key_type;
	u64 ends[REDIS_SKIM_MAX];
	u64 hashes[REDIS_SKIM_MAX];
	struct bg_block blocks[REDIS_SKIM_MAX];
};

/* Hashes the key of the GET at skim->until. False if there is none. */
BG_VERIFIED_ALONE int redis_skim_get(struct redis_skim *skim, const struct bg_window *window,
				     const struct bg_pattern *pattern,
				     const struct bg_secret *secret)
{
	const struct bg_text *name;
	struct redis_get get;
	u64 place, len;

	if (!skim || !window || !pattern || !secret)
		return false;
	get = redis_whole_get(window, skim->until);
	name = (const void *)bg_window_at(window, get.name);
	len = bg_key_len(pattern, get.len);
	if (!get.name || len - 1 >= BG_KEY_MAX ||
	    !bg_has_affix(name->bytes, pattern->prefix, pattern->prefix_len) ||
	    (pattern->suffix_len && !bg_later_pattern_fits(pattern, name, get.len)))
		return false;
	place = bg_bounded(skim->count++, REDIS_SKIM_MAX - 1);
	skim->ends[place] = skim->until = get.name + get.len + 2;
	skim->hashes[place] =
		bg_request_hash(secret, skim->key_type, bg_key_in(pattern, name), bg_opaque(len));
	return true;
}

BG_VERIFIED_ALONE int redis_skim_blocks(struct redis_skim *skim, const struct bg_shape *shape)
{
	if (!skim || !shape)
		return 0;
	for (u32 i = 0; bg_below(i, skim->count, REDIS_SKIM_MAX); i++) {
		struct bg_spot spot = bg_spot(shape, skim->hashes[i], 0);

		skim->held |= bg_block_holds(&skim->blocks[i], spot, BG_READ(shape->per_block))
			      << i;
	}
	return 0;
}

/* Skims the GETs from stream->next on that fit the same pattern as the first. */
BG_VERIFIED_ALONE int redis_skim(const struct bg_guard *guard, const struct bg_stream *stream,
				 const struct bg_window *window, struct redis_skim *skim)
{
	const struct bg_pattern *pattern;
	const struct bg_shape *shape;
	struct redis_get first;
	struct bg_view view;

	if (!guard || !stream || !window || !skim)
		return 0;
	skim->until = stream->next;
	skim->count = skim->turn = skim->held = 0;
	first = redis_whole_get(window, stream->next);
	pattern = bg_pattern_at(
		guard,
		redis_pattern_of(guard, (const void *)bg_window_at(window, first.name), first.len));
	if (bg_view_open(&view, pattern) != BG_ABSENT || view.generation->shape.spread != 1) {
		skim->until = window->end;
		return 0;
	}
	shape = &view.generation->shape;
	/* A plain number hashes as its text does, and any other spelling passes anyway. */
	skim->key_type = shape->key_type == BG_KEY_INT ? BG_KEY_BYTES : shape->key_type;
	for (int i = 0; i < REDIS_SKIM_MAX; i++)
		if (!redis_skim_get(skim, window, pattern, &view.state->secret))
			break;
	/* A pipeline of many kinds of key is not worth trying again. */
	if (skim->count < 2)
		skim->until = window->end;
	for (u32 i = 0; bg_below(i, skim->count, REDIS_SKIM_MAX); i++) {
		const struct bg_block *block =
			bg_map_block(view.bitmap, bg_spot(shape, skim->hashes[i], 0).block);

		if (!block)
			return 0;
		skim->blocks[i] = *block;
	}
	return redis_skim_blocks(skim, shape);
}

/* Moves the stream past the next GETs that may pass, and returns how many they are. */
BG_INLINE u32 redis_skip_held(const struct bg_guard *guard, struct bg_stream *stream,
			      const struct bg_window *window, struct redis_skim *skim)
{
	u32 held, run;

	if (stream->next >= skim->until) {
		if (stream->next + REDIS_SKIM_WORTHWHILE > window->end ||
		    stream->redis.phase != REDIS_AT_COMMAND ||
		    !redis_begins_get(window, stream->next))
			return 0;
		redis_skim(guard, stream, window, skim);
	}
	if (skim->turn >= skim->count)
		return 0;
	held = skim->held >> skim->turn;
	run = __builtin_popcount(held & ~(held + 1));
	/* One that is not held is whole, so the framer takes it in one step. */
	skim->turn += run ? run : 1;
	if (run)
		stream->next = skim->ends[bg_bounded(skim->turn - 1, REDIS_SKIM_MAX - 1)];
	return run;
}

#endif
