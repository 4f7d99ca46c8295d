/* MySQL URLs: any password survives its encoding, and no message quotes the URL. */
#include "source/mysql/url.h"
#include "support/fuzz.h"

#define MARKER "s3cret"

static void as_password(const char *password)
{
	char *text = malloc(3 * strlen(password) + 64), *to = text;
	struct bg_mysql_url url;

	require(text);
	to += sprintf(to, "mysql://app:");
	for (const char *at = password; *at; at++)
		to += sprintf(to, "%%%02x", (u8)*at);
	sprintf(to, "@[::1]:3307/shop");
	require(!bg_mysql_url_parse(&url, text) && url.port == 3307);
	require(!strcmp(url.parts[BG_MYSQL_HOST], "::1"));
	require(!*password || !strcmp(url.parts[BG_MYSQL_PASSWORD], password));
	bg_mysql_url_free(&url);
	free(text);
}

/* A password that was not encoded must not turn up as a part that messages show. */
static void unencoded(const char *noise)
{
	struct bg_mysql_url url;
	char *text;

	require(asprintf(&text, "mysql://app:%s" MARKER "@db/shop", noise) > 0);
	if (bg_mysql_url_parse(&url, text))
		require(!strstr(bloomgate_error(), MARKER));
	else
		require(!strcmp(url.parts[BG_MYSQL_HOST], "db") &&
			!strcmp(url.parts[BG_MYSQL_DATABASE], "shop"));
	bg_mysql_url_free(&url);
	free(text);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	char *text = fuzz_text(data, size);
	struct bg_mysql_url url;

	as_password(text);
	unencoded(text);
	if (!bg_mysql_url_parse(&url, text))
		require(url.port <= 65535);
	bg_mysql_url_free(&url);
	free(text);
	return 0;
}
