#include "guard/netlink.h"

#include <errno.h>

#include "base.h"

/* Both ends begin with an error number. libmnl by itself ignores that of a dump. */
static int take_end(const struct nlmsghdr *reply, void *context)
{
	errno = -*(const int *)mnl_nlmsg_get_payload(reply);
	return errno > 0 ? MNL_CB_ERROR : MNL_CB_STOP;
}

int bg_netlink_ask(int bus, const struct nlmsghdr *request, mnl_cb_t take, void *context)
{
	char replies[32768] __attribute__((aligned(8))); /* the most that a dump sends at once */
	mnl_cb_t ends[] = {[NLMSG_ERROR] = take_end, [NLMSG_DONE] = take_end};
	struct mnl_socket *netlink = mnl_socket_open2(bus, SOCK_CLOEXEC);
	int result;

	if (!netlink)
		return -1;
	result = mnl_socket_sendto(netlink, request, request->nlmsg_len) < 0 ? -1 : MNL_CB_OK;
	while (result == MNL_CB_OK) {
		ssize_t len = mnl_socket_recvfrom(netlink, replies, sizeof(replies));

		result = len < 0 ? -1
				 : mnl_cb_run2(replies, (size_t)len, 0, 0, take, context, ends,
					       BG_COUNT(ends));
	}
	mnl_socket_close(netlink);
	return result;
}
