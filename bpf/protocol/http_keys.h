/* What an HTTP guard does with the paths that its framer finds. */
#ifndef BG_HTTP_KEYS_H
#define BG_HTTP_KEYS_H

#include "filler.h"
#include "pattern.h"
#include "protocol/http.h"

/* The bytes that no server decodes, strips or splits a segment at. */
BG_INLINE u64 http_plain_bytes(u64 word)
{
	return bg_bytes_in(word, '@', 'Z') | bg_bytes_in(word, 'a', 'z') |
	       bg_bytes_in(word, '0', '9') | bg_bytes_in(word, '-', '.') |
	       bg_bytes_equal(word, '_') | bg_bytes_equal(word, '~');
}

BG_VERIFIED_ALONE int http_is_plain(const struct bg_key *key, u64 len)
{
	for (u64 at = 0; key && at <= BG_KEY_MAX; at += 8) {
		u64 others = http_plain_bytes(bg_word(key->bytes + at)) ^ BG_EACH(0x80);

		if (others || at + 8 >= len)
			return at + bg_first_byte(others) >= len && key->bytes[0] != '.';
	}
	return false;
}

/* At least `len` if the key has no dot. */
BG_VERIFIED_ALONE u32 http_stem_len(const struct bg_key *key, u64 len)
{
	for (u64 at = 0; key && bg_below(at, len, BG_KEY_MAX + 1); at += 8) {
		u64 dots = bg_bytes_equal(bg_word(key->bytes + at), '.');

		if (dots)
			return at + bg_first_byte(dots);
	}
	return len;
}

/*
 * A text key has two neighbours that must not exist either: the key that the edit makes of it, and
 * the key before its first dot, since routers take `bob.json` for `bob`.
 */
BG_VERIFIED_ALONE u32 http_judge_neighbours(const struct bg_guard *guard, struct bg_stream *stream,
					    const struct bg_pattern *pattern,
					    const struct bg_text *path, u32 len)
{
	struct bg_text *edited;
	u32 stem, outcome;

	if (!stream || !pattern || !path)
		return BG_MALFORMED;
	stem = pattern->prefix_len +
	       http_stem_len(bg_key_in(pattern, path), bg_key_len(pattern, len));
	if (!pattern->suffix_len && stem < len) {
		outcome = bg_judged_outcome(bg_judge(guard, path, stem));
		if (outcome > BG_OBSERVED)
			return outcome;
	}
	edited = (void *)stream->carry; /* which is free, or holds the path already */
	for (u32 at = 0; bg_below(at, len, BG_TEXT_MAX + 1); at += 8)
		bg_put_word(edited->bytes + at, bg_word(path->bytes + at));
	edited->bytes[bg_bounded(pattern->prefix_len, BG_AFFIX_MAX)] = BG_HTTP_FILLER;
	outcome = bg_judged_outcome(bg_judge(guard, edited, len));
	return outcome <= BG_OBSERVED || outcome == BG_ODD_SPELLING ? BG_ABSENT : outcome;
}

BG_INLINE u32 http_path_fetched(const struct bg_guard *guard, struct bg_stream *stream,
				struct bg_window *window, const struct bg_text *path, u32 len)
{
	u32 judgement = bg_judge(guard, path, len), outcome;
	const struct bg_pattern *pattern;

	if (bg_judged_outcome(judgement) > BG_OBSERVED)
		return bg_judged_outcome(judgement);
	pattern = bg_judged_pattern(guard, judgement);
	/* `attach` has made sure that the rest of the path is plain. */
	if (!http_is_plain(bg_key_in(pattern, path), bg_key_len(pattern, len)))
		return BG_ODD_SPELLING;
	if (pattern->key_types & BG_TEXT_TYPES) {
		outcome = http_judge_neighbours(guard, stream, pattern, path, len);
		if (outcome != BG_ABSENT)
			return outcome;
	}
	window->edit =
		(struct bg_edit){stream->next - len + pattern->prefix_len, 1, judgement >> 8};
	return bg_judged_outcome(judgement);
}

#endif
