#include "guard/netlink.h"

int bg_netlink_ask(int bus, const struct nlmsghdr *request, mnl_cb_t take, void *context)
{
	char replies[32768] __attribute__((aligned(8))); /* the most that a dump sends at once */
	struct mnl_socket *netlink = mnl_socket_open2(bus, SOCK_CLOEXEC);
	int result;

	if (!netlink)
		return -1;
	result = mnl_socket_sendto(netlink, request, request->nlmsg_len) < 0 ? -1 : MNL_CB_OK;
	while (result == MNL_CB_OK) {
		ssize_t len = mnl_socket_recvfrom(netlink, replies, sizeof(replies));

		result = len < 0 ? -1 : mnl_cb_run(replies, (size_t)len, 0, 0, take, context);
	}
	mnl_socket_close(netlink);
	return result;
}
