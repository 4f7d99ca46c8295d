#include "source/list.h"

#include <stdlib.h>
#include <string.h>
#include <unictype.h>
#include <uninorm.h>
#include <unistr.h>

#include "base/error.h"
#include "bloomgate.h"
#include "filter/spelling.h"
#include "source/lines.h"

/* In UTF-8, that of U+0300. */
#define FIRST_COMBINING_BYTE 0xcc

struct list {
	struct bg_format format;
	struct bg_row_detector detector;
};

int bg_verify_text(const void *text, size_t len)
{
	if (len >= 16 && !memcmp(text, "SQLite format 3", 16))
		return bg_fail("this is an SQLite database; write the source as sqlite:PATH");
	if (memchr(text, '\0', len))
		return bg_fail("it holds NUL bytes, as UTF-16, compressed files and workbooks do; "
			       "save it as UTF-8 text or CSV");
	return 0;
}

/* Includes the no-break and zero-width spaces that come with pasted text. */
static bool is_space(ucs4_t code)
{
	return uc_is_property_white_space(code) || code == 0x200b || code == 0xfeff;
}

static void trim(const u8 **start, const u8 **end)
{
	const u8 *earlier;
	ucs4_t code;

	while (*start < *end) {
		int width = u8_mbtouc(&code, *start, (size_t)(*end - *start));

		if (!is_space(code))
			break;
		*start += width;
	}
	while ((earlier = u8_prev(&code, *end, *start)) && is_space(code))
		*end = earlier;
}

/* Takes off CSV's quotes, and the = before them by which spreadsheets keep leading zeros. */
static bool unquote(struct bg_spelling *bare, const u8 *at, const u8 *end)
{
	at += *at == '=';
	if (end - at < 2 || *at != '"' || end[-1] != '"')
		return false;
	for (at++, end--; at < end; at += at[0] == '"' && at[1] == '"' ? 2 : 1)
		bg_spelling_append(bare, *at);
	return true;
}

static int put_again(struct bg_sink *sink, const u8 *key, size_t len)
{
	sink->repeated++;
	return sink->put(sink, key, len);
}

static bool ends_in_point_zero(const u8 *key, size_t len)
{
	return len > 2 && !memcmp(key + len - 2, ".0", 2);
}

/* Data frames write 42 as 42.0, and macOS writes an accent apart from its letter. */
static int put_as_typed(struct bg_sink *sink, const u8 *key, size_t len)
{
	u8 buffer[BG_KEY_MAX], *composed;
	size_t size = sizeof(buffer), plain = 0;
	int result = 0;

	if (ends_in_point_zero(key, len) && bg_is_integer(key, len))
		return put_again(sink, key, len - 2);
	while (plain < len && key[plain] < FIRST_COMBINING_BYTE)
		plain++;
	if (plain == len)
		return 0;
	composed = u8_normalize(UNINORM_NFC, key, len, buffer, &size);
	if (!composed)
		return bg_fail_errno("cannot read a key");
	if (u8_cmp2(composed, size, key, len))
		result = put_again(sink, composed, size);
	if (composed != buffer)
		free(composed);
	return result;
}

static int put_odd_key(struct bg_sink *sink, const u8 *key, size_t len)
{
	const u8 *start = key, *end = key + len;
	struct bg_spelling bare;
	bool blank;

	if (bg_verify_text(key, len))
		return -1;
	if (u8_check(key, len))
		return bg_fail("the key '%.*s' is not UTF-8; save the text as UTF-8, or add "
			       "--verbatim if requests use these very bytes",
			       (int)BG_MIN(len, 80), key);
	bare.len = 0;
	trim(&start, &end);
	if (start < end && unquote(&bare, start, end)) {
		start = bare.bytes;
		end = start + bare.len;
	}
	blank = start == end;
	sink->skipped += blank;
	if (!blank && sink->put(sink, start, (size_t)(end - start)))
		return -1;
	if (!(BG_TYPE(sink->key_type) & BG_TEXT_TYPES))
		return 0;
	if (put_as_typed(sink, start, (size_t)(end - start)))
		return -1;
	return start == key && end == key + len ? 0 : put_again(sink, key, len);
}

/* Flags the word if it holds a NUL or a byte that is not ASCII. */
BG_INLINE u64 unusual_bytes(u64 word)
{
	return ((word - BG_EACH(1)) | word) & BG_EACH(0x80);
}

BG_INLINE int put_saved_key(struct bg_sink *sink, const u8 *key, size_t len)
{
	u64 odd = !len || key[0] <= '"' || key[len - 1] <= '"' || ends_in_point_zero(key, len);

	for (size_t at = 0; at + 8 < len; at += 8)
		odd |= unusual_bytes(bg_word(key + at));
	odd |= len >= 8 ? unusual_bytes(bg_word(key + len - 8))
			: unusual_bytes(bg_partial_word(key, len)) & bg_low_bytes(len);
	return BG_UNLIKELY(odd) ? put_odd_key(sink, key, len) : sink->put(sink, key, len);
}

int bg_put_saved_key(struct bg_sink *sink, const void *key, size_t len)
{
	return put_saved_key(sink, key, len);
}

void bg_detect_rows(struct bg_row_detector *detector, const char *line, size_t len)
{
	const u8 *start = (const u8 *)line, *end = start + len;

	trim(&start, &end);
	detector->lines += start < end;
	for (size_t i = 0; detector->delimiters[i]; i++) {
		u32 found = 0;
		bool quoted = false;

		for (const u8 *at = start; at < end; at++) {
			quoted ^= *at == '"';
			found += !quoted && *at == (u8)detector->delimiters[i];
		}
		detector->found[i] += found;
		detector->holding[i] += found > 0;
	}
}

const char *bg_detected_delimiter(const struct bg_row_detector *detector)
{
	for (size_t i = 0; detector->delimiters[i]; i++) {
		char delimiter = detector->delimiters[i];

		if (detector->found[i] > 1 && 2 * detector->holding[i] >= detector->lines)
			return delimiter == ','	  ? "commas"
			       : delimiter == ';' ? "semicolons"
						  : "tabs";
	}
	return NULL;
}

static int verify_one_field(const struct list *list)
{
	const char *delimiter = bg_detected_delimiter(&list->detector);

	if (!delimiter)
		return 0;
	return bg_fail("the lines look like fields with %s between them; pick one with `load "
		       "--column NAME` or `cut`, or add --verbatim if each whole line is a key",
		       delimiter);
}

static bool is_detecting(const struct bg_format *format, const struct bg_passage *passage)
{
	return ((const struct list *)format)->detector.lines < BG_DETECTED_LINES;
}

static int put_lines(struct bg_format *format, struct bg_passage *passage)
{
	struct list *list = (struct list *)format;
	const char *line;

	for (size_t len; (len = bg_next_line(passage, &line));) {
		if (BG_UNLIKELY(is_detecting(format, passage))) {
			bg_detect_rows(&list->detector, line, len);
			if (!is_detecting(format, passage) && verify_one_field(list))
				return -1;
		}
		if (put_saved_key(passage->keys, (const u8 *)line, len))
			return -1;
	}
	return 0;
}

int bg_read_list(int fd, const char *name, bool verbatim, struct bg_sink *sink)
{
	struct list list = {{put_lines, is_detecting}, {.delimiters = "\t;,"}};

	if (verbatim)
		return bg_read_lines(fd, name, sink);
	if (bg_read_passages(fd, name, &list.format, sink))
		return -1;
	return verify_one_field(&list) ? bg_fail("%s: %s", name, bloomgate_error()) : 0;
}
