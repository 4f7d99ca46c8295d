/* Databases' URLs. They may hold a password, so no message here quotes one. */
#ifndef BG_URL_H
#define BG_URL_H

#include "base.h"

/* Whether text looks like a URL or another kind of connection string. */
bool bg_may_hold_password(const char *text);

/* Refuses a URL in which a part of the password could be taken for a host, and so be shown. */
int bg_url_verify(const char *url);

/* Fails with the form that a URL should have. Returns -1. */
int bg_url_malformed(const char *scheme);

#endif
