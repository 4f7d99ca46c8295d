/* What serve.c needs of a server. Each has a loop and a thread to itself. */
#ifndef BG_SERVER_H
#define BG_SERVER_H

#include <event2/listener.h>

#include "serve/settings.h"

struct bg_server_kind {
	const char *thread_name;
	/* NULL with errno set on failure. */
	void *(*open)(struct event_base *base);
	/* Copies the settings. A `listener`, unless NULL, replaces the last and is its to free. */
	void (*configure)(void *server, const struct bg_serve_settings *settings,
			  struct evconnlistener *listener);
	void (*close)(void *server);
};

extern const struct bg_server_kind bg_endpoint_server, bg_metrics_server;

#endif
