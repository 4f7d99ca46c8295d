#include "source/url.h"

#include <string.h>

#include "base/error.h"

bool bg_may_hold_password(const char *text)
{
	const char *colon = strchr(text, ':');

	return strstr(text, "://") || (colon && strchr(colon, '@')) ||
	       (strchr(text, '=') && (strcasestr(text, "password") || strcasestr(text, "pwd")));
}

int bg_url_verify(const char *url)
{
	const char *authority = strstr(url, "://"), *last = strrchr(url, '@');

	if (authority && last && last != strpbrk(authority + strlen("://"), "@/?"))
		return bg_fail(
			"the URL is ambiguous: in a password, a name or a parameter, write @ "
			"as %%40, / as %%2F and ? as %%3F");
	return 0;
}

int bg_url_malformed(const char *scheme)
{
	return bg_fail("the URL is malformed or has an unknown parameter: write "
		       "%s://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE, with special characters "
		       "percent-encoded",
		       scheme);
}
