/*
 * The framer of HTTP/1.1 requests (RFC 9112). It follows only what every server frames alike, and
 * gives the connection up at anything else.
 */
#ifndef BG_HTTP_H
#define BG_HTTP_H

#include "stream_window.h"

/* Whoever includes the framer defines this: GET or HEAD of the path that ends at stream->next. */
BG_INLINE u32 http_path_fetched(const struct bg_guard *guard, struct bg_stream *stream,
				struct bg_window *window, const struct bg_text *path, u32 len);

#define HTTP_SCAN_MAX 512

enum http_phase {
	HTTP_METHOD,
	HTTP_PATH,
	HTTP_QUERY,
	HTTP_VERSION,
	HTTP_NAME,
	HTTP_CHUNK_SIZE,
	HTTP_CHUNK_END,
	HTTP_VALUE, /* this one and the next may hold spaces and tabs */
	HTTP_CHUNK_EXTENSION,
	HTTP_LF, /* then http.after_line */
	HTTP_BODY,
	HTTP_CHUNK,
};

enum http_header {
	HTTP_OTHER_HEADER,
	HTTP_CONTENT_LENGTH,
	HTTP_TRANSFER_ENCODING,
};

/* How many bytes come before a control character or either stop; HTTP_SCAN_MAX if none is near. */
BG_VERIFIED_ALONE u32 http_token_len(const struct bg_text *text, u64 most, u8 stop, u8 other_stop)
{
	for (u32 at = 0; text && bg_below(at, most, HTTP_SCAN_MAX); at += 8) {
		u64 word = bg_word(text->bytes + at);
		u64 ends = bg_bytes_in(word, 0, 0x1f) | bg_bytes_equal(word, stop) |
			   bg_bytes_equal(word, other_stop);

		if (ends)
			return at + bg_first_byte(ends);
	}
	return HTTP_SCAN_MAX;
}

/* Whether a token is a name, in any case. A long one is given by its first and last 8 bytes. */
#define http_is(text, len, name) \
	((len) == sizeof(name) - 1 && bg_folded_word((text)->bytes, len) == BG_WORD_OF(name))
#define http_is_long(text, len, head, tail, whole_len)                                   \
	((len) == (whole_len) && bg_folded_word((text)->bytes, 8) == BG_WORD_OF(head) && \
	 bg_folded_word((text)->bytes + (whole_len)-8, 8) == BG_WORD_OF(tail))

BG_INLINE u32 http_end_line(struct bg_stream *stream, u8 end, u8 then)
{
	if (end != '\r')
		return bg_give_up(stream, BG_AMBIGUOUS);
	stream->http.phase = HTTP_LF;
	stream->http.after_line = then;
	return BG_NO_OUTCOME;
}

BG_INLINE u32 http_method(struct bg_stream *stream, const struct bg_text *text, u32 len, u8 end)
{
	u64 method = len < 8 ? bg_partial_word(text->bytes, len) : bg_word(text->bytes);

	if (!len && end == '\r')
		return http_end_line(stream, end, HTTP_METHOD);
	if (!len || end != ' ')
		return bg_give_up(stream, BG_UNKNOWN_SYNTAX);
	if (http_is(text, len, "connect") || http_is(text, len, "pri"))
		return bg_give_up(stream, BG_UPGRADED);
	stream->http = (struct bg_http){
		.phase = HTTP_PATH,
		.reads = method == BG_WORD_OF("GET") || method == BG_WORD_OF("HEAD"),
	};
	return BG_NO_OUTCOME;
}

BG_INLINE u32 http_version(struct bg_stream *stream, const struct bg_text *text, u32 len, u8 end)
{
	u64 version = bg_word(text->bytes);

	stream->http.old_version = version == BG_WORD_OF("HTTP/1.0");
	if (len != 8 || !(stream->http.old_version || version == BG_WORD_OF("HTTP/1.1")))
		return bg_give_up(stream, BG_UNKNOWN_SYNTAX);
	return http_end_line(stream, end, HTTP_NAME);
}

/* Some servers ignore the body of a GET, and read it as the next request. */
BG_INLINE u32 http_end_head(struct bg_stream *stream, u8 end)
{
	const struct bg_http *http = &stream->http;

	if (http->in_trailer)
		return http_end_line(stream, end, HTTP_METHOD);
	if (http->reads && (http->chunked || http->length))
		return bg_give_up(stream, BG_AMBIGUOUS);
	return http_end_line(stream, end, HTTP_BODY);
}

BG_VERIFIED_ALONE u32 http_name(struct bg_stream *stream, const struct bg_text *text, u32 len,
				u8 end)
{
	u64 start;

	if (!stream || !text)
		return BG_NO_OUTCOME;
	if (!len)
		return http_end_head(stream, end);
	if (end != ':')
		return bg_give_up(stream, BG_AMBIGUOUS);
	stream->http.phase = HTTP_VALUE;
	stream->http.header = HTTP_OTHER_HEADER;
	start = bg_folded_word(text->bytes, len);
	if (http_is(text, len, "upgrade"))
		return bg_give_up(stream, BG_UPGRADED);
	/* After Expect the body may never come. The other two turn a GET into another method. */
	if (http_is(text, len, "expect") || start == BG_WORD_OF("x-http-m") ||
	    start == BG_WORD_OF("x-method"))
		return bg_give_up(stream, BG_AMBIGUOUS);
	if (http_is_long(text, len, "content-", "t-length", 14))
		stream->http.header = HTTP_CONTENT_LENGTH;
	else if (http_is_long(text, len, "transfer", "encoding", 17) && text->bytes[8] == '-')
		stream->http.header = HTTP_TRANSFER_ENCODING;
	/* Gateways take an underscore for a hyphen. */
	else if (http_is_long(text, len, "content_", "t_length", 14) ||
		 http_is_long(text, len, "transfer", "encoding", 17))
		return bg_give_up(stream, BG_AMBIGUOUS);
	return BG_NO_OUTCOME;
}

/* Of a header that frames the body. A request has at most one. */
BG_VERIFIED_ALONE u32 http_framing_value(struct bg_stream *stream, const struct bg_text *text,
					 u32 len)
{
	const struct bg_key *value;
	struct bg_http *http;
	bool spaced;

	if (!stream || !text)
		return BG_NO_OUTCOME;
	http = &stream->http;
	spaced = text->bytes[0] == ' ';
	value = (const void *)(text->bytes + bg_bounded(spaced, 1));
	len -= spaced;
	if (http->has_length || http->chunked)
		return bg_give_up(stream, BG_AMBIGUOUS);
	if (http->header == HTTP_TRANSFER_ENCODING) {
		http->chunked = http_is(value, len, "chunked") && !http->old_version;
		return http->chunked ? BG_NO_OUTCOME : bg_give_up(stream, BG_AMBIGUOUS);
	}
	http->has_length = true;
	http->length = bg_number(value, len, 10);
	return http->length == BG_NO_NUMBER ? bg_give_up(stream, BG_AMBIGUOUS) : BG_NO_OUTCOME;
}

BG_INLINE u32 http_chunk_size(struct bg_stream *stream, const struct bg_text *text, u32 len, u8 end)
{
	stream->http.length = bg_number((const void *)text, len, 16);
	if (stream->http.length == BG_NO_NUMBER)
		return bg_give_up(stream, BG_AMBIGUOUS);
	stream->http.phase = HTTP_CHUNK_EXTENSION;
	return end == ';' ? BG_NO_OUTCOME : http_end_line(stream, end, HTTP_CHUNK);
}

/* A whole token, and the byte that ended it. */
BG_VERIFIED_ALONE u32 http_token(struct bg_stream *stream, const struct bg_text *text, u32 len,
				 u8 end)
{
	if (!stream || !text)
		return BG_NO_OUTCOME;
	switch (stream->http.phase) {
	case HTTP_METHOD:
		return http_method(stream, text, len, end);
	case HTTP_PATH:
	case HTTP_QUERY:
		if ((end != ' ' && end != '?') || (!len && stream->http.phase == HTTP_PATH))
			return bg_give_up(stream, BG_UNKNOWN_SYNTAX);
		stream->http.phase = end == '?' ? HTTP_QUERY : HTTP_VERSION;
		return BG_NO_OUTCOME;
	case HTTP_VERSION:
		return http_version(stream, text, len, end);
	case HTTP_NAME:
		return http_name(stream, text, len, end);
	case HTTP_VALUE:
		if (stream->http.header == HTTP_OTHER_HEADER)
			return end == '\t' ? BG_NO_OUTCOME : http_end_line(stream, end, HTTP_NAME);
		http_framing_value(stream, text, len);
		return http_end_line(stream, end, HTTP_NAME);
	case HTTP_CHUNK_SIZE:
		return http_chunk_size(stream, text, len, end);
	case HTTP_CHUNK_EXTENSION:
		return http_end_line(stream, end, HTTP_CHUNK);
	default:
		return len ? bg_give_up(stream, BG_AMBIGUOUS)
			   : http_end_line(stream, end, HTTP_CHUNK_SIZE);
	}
}

/* The LF that ends a line. Jumps over the body or the chunk that follows it. */
BG_INLINE u32 http_line_feed(struct bg_stream *stream, struct bg_window *window)
{
	struct bg_http *http = &stream->http;
	u32 outcome = window->held;

	if (*bg_window_at(window, stream->next++) != '\n')
		return bg_give_up(stream, BG_AMBIGUOUS);
	http->phase = http->after_line;
	if (http->phase < HTTP_BODY)
		return BG_NO_OUTCOME;
	stream->next += http->length;
	if (http->phase == HTTP_CHUNK) {
		http->in_trailer = !http->length;
		http->phase = http->length ? HTTP_CHUNK_END : HTTP_NAME;
		return BG_NO_OUTCOME;
	}
	http->phase = http->chunked ? HTTP_CHUNK_SIZE : HTTP_METHOD;
	window->held = BG_NO_OUTCOME;
	return outcome;
}

BG_INLINE u8 http_stop(u8 phase)
{
	if (phase == HTTP_PATH)
		return '?';
	if (phase == HTTP_NAME)
		return ':';
	if (phase == HTTP_CHUNK_EXTENSION)
		return '"'; /* servers disagree on where a quoted one ends */
	return phase == HTTP_CHUNK_SIZE ? ';' : 0;
}

BG_VERIFIED_ALONE u32 http_step(const struct bg_guard *guard, struct bg_stream *stream,
				struct bg_window *window)
{
	const struct bg_text *text;
	u32 phase, len, left;
	u8 end;

	if (!guard || !stream || !window)
		return BG_NO_OUTCOME;
	phase = stream->http.phase;
	if (phase == HTTP_LF)
		return http_line_feed(stream, window);
	text = (const void *)bg_window_at(window, stream->next);
	if (bg_begins_tls(stream, text->bytes[0]))
		return bg_give_up(stream, BG_TLS);
	left = window->end - stream->next;
	len = http_token_len(text, left, http_stop(phase), phase < HTTP_VALUE ? ' ' : 0);
	if (len >= left || len == HTTP_SCAN_MAX) {
		bg_carry(stream, window, BG_MIN(len, left));
		return BG_NO_OUTCOME;
	}
	end = *bg_window_at(window, stream->next + len);
	text = bg_take_word(stream, window, len, &len);
	/* The outcome waits for the headers, which may yet show an upgrade. */
	if (stream->http.phase == HTTP_PATH)
		window->held = stream->http.reads
				       ? http_path_fetched(guard, stream, window, text, len)
				       : BG_OTHER_COMMAND;
	stream->next++;
	return http_token(stream, text, len, end);
}

#endif
