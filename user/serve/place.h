/* Where a server listens: an IP address and port, or a Unix socket. */
#ifndef BG_PLACE_H
#define BG_PLACE_H

#include <sys/socket.h>
#include <sys/un.h>

#include "base.h"

struct bg_place {
	union {
		struct sockaddr any;
		struct sockaddr_un file;
		struct sockaddr_storage storage;
	};
	socklen_t len; /* 0 for nowhere */
	bool local;    /* out of other hosts' reach */
	char text[128];
};

/* Takes ADDR:PORT, a lone port on loopback, an absolute path, or NULL for nowhere. */
int bg_place_parse(struct bg_place *place, const char *option, const char *text);

bool bg_place_equals(const struct bg_place *a, const struct bg_place *b);

/* Returns a listening socket. `replaced` is the one that it will take over from, or -1. */
int bg_place_listen(const struct bg_place *place, int replaced);

/* Removes what listening left behind. */
void bg_place_leave(const struct bg_place *place);

#endif
