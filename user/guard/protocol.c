#include "guard/protocol.h"

static bool has_blank(const u8 *bytes, size_t len)
{
	while (len && bytes[len - 1] > ' ')
		len--;
	return len;
}

static int verify_memcached(const struct bg_options *options, const struct bg_pattern *pattern)
{
	if (has_blank(pattern->prefix, pattern->prefix_len) ||
	    has_blank(pattern->suffix, pattern->suffix_len))
		return bg_fail(
			"memcached keys hold no spaces or control characters, so nothing would "
			"fit --key '%s'",
			options->key);
	return 0;
}

static int verify_dns(const struct bg_options *options, const struct bg_pattern *pattern)
{
	if (pattern->prefix_len || pattern->suffix_len || pattern->except_count ||
	    pattern->has_sentinel)
		return bg_fail(
			"a dns guard judges whole names and answers NXDOMAIN; leave out --key, "
			"--except and --sentinel");
	return 0;
}

static const struct bg_protocol memcached_protocol = {
	.transport = IPPROTO_UDP,
	.key_types = BG_TEXT_TYPES | BG_VALUE_TYPES,
	.verify = verify_memcached,
};

static const struct bg_protocol dns_protocol = {
	.transport = IPPROTO_UDP,
	.key_types = BG_TYPE(BG_KEY_DNS),
	.verify = verify_dns,
};

static const struct bg_protocol *const protocols[] = {
	[BG_PROTOCOL_MEMCACHED_UDP] = &memcached_protocol,
	[BG_PROTOCOL_REDIS] = &bg_redis_protocol,
	[BG_PROTOCOL_HTTP] = &bg_http_protocol,
	[BG_PROTOCOL_DNS] = &dns_protocol,
};

const struct bg_protocol *bg_protocol(u8 id)
{
	return id < BG_COUNT(protocols) ? protocols[id] : NULL;
}
