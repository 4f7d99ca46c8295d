#include "filter/spelling.h"

#include <ctype.h>
#include <string.h>

#include "base/error.h"

struct respelling {
	u8 bytes[BG_KEY_MAX + 1];
	size_t len;
};

static void append(struct respelling *plain, u8 byte)
{
	if (plain->len < sizeof(plain->bytes))
		plain->bytes[plain->len++] = byte;
}

/* " +042" and "42.00" are 42. */
static bool respell_int(struct respelling *plain, const u8 *at, const u8 *end)
{
	bool negative, any = false;

	while (at < end && isspace(*at))
		at++;
	negative = at < end && *at == '-';
	at += negative || (at < end && *at == '+');
	for (; at < end && isdigit(*at); at++, any = true) {
		if (!plain->len && *at != '0' && negative)
			append(plain, '-');
		if (plain->len || *at != '0')
			append(plain, *at);
	}
	if (!plain->len)
		append(plain, '0');
	if (at < end && *at == '.')
		for (at++; at < end && *at == '0';)
			at++;
	return any && at == end;
}

/* Braces, a URN's prefix and hyphens in any place leave the value alone. */
static bool respell_uuid(struct respelling *plain, const u8 *at, const u8 *end)
{
	if (end - at > 9 && !strncasecmp((const char *)at, "urn:uuid:", 9))
		at += 9;
	for (; at < end; at++) {
		if (isxdigit(*at))
			append(plain, *at);
		else if (!*at || !strchr("{}- ", *at))
			return false;
	}
	return plain->len == 32;
}

static bool is_printable(const u8 *at, const u8 *end)
{
	while (at < end && *at >= ' ' && *at <= '~')
		at++;
	return at == end;
}

int bg_odd_key_hashes(const struct bg_secret *secret, struct bg_key_rule rule, const u8 *key,
		      size_t len, u64 hashes[BG_SPELLINGS_MAX])
{
	struct respelling plain = {.len = 0};
	int shown;

	while (len && key[len - 1] == ' ')
		len--;
	if (!len)
		return 0;
	shown = (int)BG_MIN(len, 80);
	if (rule.key_type == BG_KEY_INT && !respell_int(&plain, key, key + len))
		return bg_fail("the key '%.*s' is not an integer; use --key-type bytes", shown,
			       key);
	if (rule.key_type == BG_KEY_UUID && !respell_uuid(&plain, key, key + len))
		return bg_fail("the key '%.*s' is not a UUID; use --key-type bytes", shown, key);
	if (rule.key_type == BG_KEY_NOCASE && !is_printable(key, key + len))
		return bg_fail("cannot tell which ASCII spellings find the key '%.*s'", shown, key);
	hashes[0] = plain.len ? bg_key_hash(secret, rule.key_type, plain.bytes, plain.len)
			      : bg_key_hash(secret, rule.key_type, key, len);
	return hashes[0] != BG_NO_HASH;
}
