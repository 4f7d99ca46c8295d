/* Asking the kernel over netlink. */
#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>

#include "guard/netlink.h"
#include "support/harness.h"

static int dump_sockets(u8 family, u8 protocol)
{
	const struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 body;
	} request = {
		{sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP, 0, 0},
		{.sdiag_family = family, .sdiag_protocol = protocol},
	};

	return bg_netlink_ask(NETLINK_SOCK_DIAG, &request.header, NULL, NULL);
}

/* A kernel without tcp_diag answers as any kernel does for a protocol that it lacks. */
static void a_failed_dump_is_not_an_empty_one(void **state)
{
	assert_int_equal(dump_sockets(AF_INET, IPPROTO_EGP), -1);
	assert_int_equal(errno, ENOENT);
}

static void a_refused_request_fails(void **state)
{
	assert_int_equal(dump_sockets(0xff, IPPROTO_TCP), -1);
	assert_int_equal(errno, EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_failed_dump_is_not_an_empty_one),
		cmocka_unit_test(a_refused_request_fails),
	};

	return cmocka_run_group_tests(tests, require_isolation, NULL);
}
