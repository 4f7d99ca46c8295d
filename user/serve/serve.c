#include "serve/serve.h"

#include "base/error.h"

int bg_serve_verify(const struct bg_options *daemon)
{
	if (daemon->resp_listen || daemon->metrics_listen)
		return bg_fail("this build serves neither resp-listen nor metrics-listen");
	return 0;
}

int bg_serve_apply(const struct bg_options *daemon)
{
	return bg_serve_verify(daemon);
}

void bg_serve_stop(void)
{
}
