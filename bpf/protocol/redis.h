/*
 * The framer of Redis's requests, which are the same in RESP2 and RESP3:
 *
 *   *<count>\r\n  and then, for each argument,  $<length>\r\n<bytes>\r\n
 */
#ifndef BG_REDIS_H
#define BG_REDIS_H

#include "protocol/redis_inline.h"

#define REDIS_CRLF 0x0a0d
#define REDIS_GET_HEAD (sizeof("*2\r\n$3\r\nGET\r\n") - 1)

/* A header that fits in a word. `len` is 0 for anything else. */
struct redis_header {
	u32 len, number;
};

BG_INLINE struct redis_header redis_short_header(u64 word, u8 marker)
{
	u64 digits = bg_first_byte(bg_bytes_outside(word >> 8, '0', '9')), number;

	if ((u8)word != marker || digits - 1 > 3 || (u16)(word >> (8 + 8 * digits)) != REDIS_CRLF)
		return (struct redis_header){0};
	/* Up to four digits, padded with leading zeros and added up in pairs. */
	number = (u32)((word >> 8 & 0x0f0f0f0f) << (32 - 8 * digits));
	number = (number * 10 + (number >> 8)) & 0x00ff00ff;
	return (struct redis_header){digits + 3, (number & 0xff) * 100 + (number >> 16)};
}

BG_INLINE bool redis_crlf_at(const struct bg_window *window, u64 offset)
{
	return offset + 2 <= window->end &&
	       (u16)bg_half_word(bg_window_at(window, offset)) == REDIS_CRLF;
}

/* redis.number is a count where no command is under way, else a length. */
BG_INLINE u32 redis_end_header(struct bg_stream *stream)
{
	struct bg_redis *redis = &stream->redis;

	redis->phase = redis->count ? REDIS_IN_ARGUMENT : REDIS_AT_ARGUMENT;
	if (redis->count)
		return BG_NO_OUTCOME;
	redis->count = redis->number;
	if (redis->count)
		return BG_NO_OUTCOME;
	/* Redis ignores an empty command, and bloomgate begins its own connections with one. */
	if (stream->next == sizeof("*0\r\n") - 1)
		return bg_give_up(stream, BG_OWN_CONNECTION);
	redis->phase = REDIS_AT_COMMAND;
	return BG_NO_OUTCOME;
}

BG_INLINE void redis_end_argument(struct bg_stream *stream)
{
	struct bg_redis *redis = &stream->redis;

	redis->phase = REDIS_AT_ARGUMENT;
	if (++redis->index < redis->count)
		return;
	redis_end_command(stream);
	redis->count = 0;
	redis->phase = REDIS_AT_COMMAND;
}

/* The slow way, for what a window's end cuts in two, long numbers and inline commands. */
BG_VERIFIED_ALONE u32 redis_byte(const struct bg_guard *guard, struct bg_stream *stream, u8 byte)
{
	struct bg_redis *redis;

	if (!stream)
		return BG_NO_OUTCOME;
	redis = &stream->redis;
	if (bg_begins_tls(stream, byte))
		return bg_give_up(stream, BG_TLS);
	stream->next++;
	if (redis->phase == REDIS_AT_COMMAND && byte != '*')
		redis->phase = REDIS_BETWEEN_WORDS;
	if (redis->phase >= REDIS_BETWEEN_WORDS)
		return redis_inline_byte(guard, stream, byte);

	if (redis->phase == REDIS_AT_COMMAND ||
	    (redis->phase == REDIS_AT_ARGUMENT && byte == '$')) {
		redis->number = 0;
		redis->phase = REDIS_AT_NUMBER;
	} else if ((redis->phase == REDIS_AT_NUMBER || redis->phase == REDIS_IN_NUMBER) &&
		   byte >= '0' && byte <= '9' && redis->number < ~0U / 10) {
		redis->number = redis->number * 10 + byte - '0';
		redis->phase = REDIS_IN_NUMBER;
	} else if ((redis->phase == REDIS_IN_NUMBER || redis->phase == REDIS_AT_ARGUMENT_CR) &&
		   byte == '\r') {
		redis->phase++;
	} else if (redis->phase == REDIS_AT_NUMBER_LF && byte == '\n') {
		return redis_end_header(stream);
	} else if (redis->phase == REDIS_AT_ARGUMENT_LF && byte == '\n') {
		redis_end_argument(stream);
	} else {
		return bg_give_up(stream, BG_UNKNOWN_SYNTAX);
	}
	return BG_NO_OUTCOME;
}

/* An argument's bytes, or as many as the window has. */
BG_VERIFIED_ALONE u32 redis_bytes(const struct bg_guard *guard, struct bg_stream *stream,
				  struct bg_window *window)
{
	const struct bg_text *text;
	u32 role, len, outcome;
	u64 wanted;

	if (!stream || !window)
		return BG_NO_OUTCOME;
	role = bg_opaque(redis_role(&stream->redis));
	len = stream->redis.number;
	wanted = len - stream->carried;
	if (role == REDIS_IGNORED || len > BG_TEXT_MAX) {
		text = (const void *)stream->carry;
		stream->next += len;
	} else if (stream->next + wanted <= window->end) {
		text = bg_take_word(stream, window, wanted, &len);
	} else {
		bg_carry(stream, window, window->end - stream->next);
		return BG_NO_OUTCOME;
	}
	outcome = role == REDIS_FETCHED_KEY ? redis_key_fetched(guard, stream, window, text, len)
					    : redis_argument(guard, stream, role, text, len);
	stream->redis.phase = REDIS_AT_ARGUMENT_CR;
	if (redis_crlf_at(window, stream->next)) {
		stream->next += 2;
		redis_end_argument(stream);
	}
	return outcome;
}

BG_INLINE u32 redis_any_step(const struct bg_guard *guard, struct bg_stream *stream,
			     struct bg_window *window)
{
	struct redis_header header;
	u64 word;

	if (stream->redis.phase == REDIS_IN_ARGUMENT)
		return redis_bytes(guard, stream, window);
	word = bg_word(bg_window_at(window, stream->next));
	header = redis_short_header(word, stream->redis.phase == REDIS_AT_COMMAND ? '*' : '$');
	if (stream->redis.phase > REDIS_AT_ARGUMENT || !header.len ||
	    stream->next + header.len > window->end)
		return redis_byte(guard, stream, word);
	stream->next += header.len;
	stream->redis.number = header.number;
	redis_end_header(stream);
	return stream->redis.phase == REDIS_IN_ARGUMENT ? redis_bytes(guard, stream, window)
							: BG_NO_OUTCOME;
}

BG_INLINE bool redis_begins_get(const struct bg_window *window, u64 offset)
{
	const u8 *at = bg_window_at(window, offset);

	return bg_word(at) == BG_WORD_OF("*2\r\n$3\r\n") &&
	       BG_BEGINS(bg_word(at + 8) | 0x202020, "get\r\n");
}

/* The offset and length of its key's name. `name` is 0 unless the window has all of a GET. */
struct redis_get {
	u64 name;
	u32 len;
};

BG_INLINE struct redis_get redis_whole_get(const struct bg_window *window, u64 offset)
{
	struct redis_header header =
		redis_short_header(bg_word(bg_window_at(window, offset) + REDIS_GET_HEAD), '$');
	u64 name = offset + REDIS_GET_HEAD + header.len;

	if (!redis_begins_get(window, offset) || !header.len ||
	    !redis_crlf_at(window, name + header.number))
		return (struct redis_get){0};
	return (struct redis_get){name, header.number};
}

/* Most of a cache's traffic is a whole GET, which takes one step. */
BG_INLINE u32 redis_step(const struct bg_guard *guard, struct bg_stream *stream,
			 struct bg_window *window)
{
	struct redis_get get = {0};
	u32 outcome;

	if (stream->redis.phase == REDIS_AT_COMMAND && redis_begins_get(window, stream->next))
		get = redis_whole_get(window, stream->next);
	if (!get.name)
		return redis_any_step(guard, stream, window);
	stream->next = get.name + get.len;
	outcome = redis_key_fetched(guard, stream, window,
				    (const void *)bg_window_at(window, get.name), get.len);
	stream->next += 2;
	return outcome;
}

#endif
