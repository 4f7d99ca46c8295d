/* One request to the kernel over netlink, and its replies. */
#ifndef BG_NETLINK_H
#define BG_NETLINK_H

#include <libmnl/libmnl.h>

/*
 * Calls `take` with each reply until it returns MNL_CB_STOP or a dump ends. Returns 0, or -1 with
 * errno set and no message.
 */
int bg_netlink_ask(int bus, const struct nlmsghdr *request, mnl_cb_t take, void *context);

#endif
