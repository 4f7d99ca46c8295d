/* The kernel's socket diagnostics list each connection together with what the tracker keeps. */
#include "guard/connections.h"

#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "guard/address.h"
#include "guard/netlink.h"
#include "guard/protocol.h"
#include "guard/report.h"

static const char *const remedies[BG_OUTCOME_COUNT] = {
	[BG_OLDER] = "reconnect them, or restart the application",
	[BG_MISSED] = "reconnect them; if it recurs, look for a second path to the server",
	[BG_TLS] = "end TLS in front of the guard",
	[BG_UNKNOWN_SYNTAX] = "check --protocol, and turn off the PROXY protocol",
	[BG_UPGRADED] = "have clients ask for keys in plain HTTP/1.1",
	[BG_AMBIGUOUS] = "put a proxy that rewrites requests in front of the guard",
	[BG_TCP_FEATURE] = "have clients use plain TCP",
	[BG_TRACKING] = "turn client-side caching off",
	[BG_OTHER_DATABASE] = "attach with their --redis-db, if they ask for these keys",
};

struct census {
	const struct bg_guard *guard;
	u64 filtered, unseen;
	struct {
		u64 count;
		struct bg_phrase example;
	} unfiltered[BG_OUTCOME_COUNT];
};

static struct bg_address address_of(u8 family, const u32 *words)
{
	struct bg_address address = bg_address_v4(words[0]);

	if (family == AF_INET6)
		memcpy(&address, words, sizeof(address));
	return address;
}

static bool is_guarded(const struct bg_guard *guard, const struct inet_diag_msg *socket)
{
	struct bg_address local = address_of(socket->idiag_family, socket->id.idiag_src);

	for (int i = 0; i < guard->address_count; i++)
		if (bg_address_equal(&guard->addresses[i], &local))
			return socket->id.idiag_sport == guard->port;
	return false;
}

static const struct nlattr *find_nested(const struct nlattr *nest, u16 type)
{
	const struct nlattr *attribute;

	if (nest)
		mnl_attr_for_each_nested(attribute, nest)
			if (mnl_attr_get_type(attribute) == type)
				return attribute;
	return NULL;
}

static bool read_stream(const struct nlmsghdr *message, struct bg_stream *stream)
{
	const struct nlattr *attribute, *value = NULL;

	mnl_attr_for_each(attribute, message, sizeof(struct inet_diag_msg))
		if (mnl_attr_get_type(attribute) == INET_DIAG_SK_BPF_STORAGES)
			value = find_nested(find_nested(attribute, SK_DIAG_BPF_STORAGE),
					    SK_DIAG_BPF_STORAGE_MAP_VALUE);
	if (!value || mnl_attr_get_payload_len(value) != sizeof(*stream))
		return false;
	memcpy(stream, mnl_attr_get_payload(value), sizeof(*stream));
	return true;
}

static int count_socket(const struct nlmsghdr *message, void *context)
{
	const struct inet_diag_msg *socket = mnl_nlmsg_get_payload(message);
	struct bg_address peer = address_of(socket->idiag_family, socket->id.idiag_dst);
	struct census *census = context;
	const struct bg_protocol *protocol = bg_protocol_of(census->guard);
	struct bg_stream stream;
	u32 reason;

	if (!is_guarded(census->guard, socket))
		return MNL_CB_OK;
	if (!read_stream(message, &stream)) {
		census->unseen++;
		return MNL_CB_OK;
	}
	reason = stream.guard_id == census->guard->id ? stream.unfiltered : BG_OLDER;
	if (!reason && protocol->exemption)
		reason = protocol->exemption(census->guard, &stream);
	if (!reason)
		census->filtered++;
	else if (reason < BG_OUTCOME_COUNT && !census->unfiltered[reason].count++)
		census->unfiltered[reason].example =
			bg_endpoint_phrase(&peer, socket->id.idiag_dport);
	return MNL_CB_OK;
}

static int take_census(struct census *census, u8 family, int streams)
{
	char buffer[256] __attribute__((aligned(4)));
	struct nlmsghdr *message = mnl_nlmsg_put_header(buffer);
	struct inet_diag_req_v2 *request = mnl_nlmsg_put_extra_header(message, sizeof(*request));
	struct nlattr *maps = mnl_attr_nest_start(message, INET_DIAG_REQ_SK_BPF_STORAGES);

	message->nlmsg_type = SOCK_DIAG_BY_FAMILY;
	message->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
	*request = (struct inet_diag_req_v2){.sdiag_family = family,
					     .sdiag_protocol = IPPROTO_TCP,
					     .idiag_states = 1 << TCP_ESTABLISHED,
					     .id.idiag_sport = census->guard->port};
	mnl_attr_put_u32(message, SK_DIAG_BPF_STORAGE_REQ_MAP_FD, (u32)streams);
	mnl_attr_nest_end(message, maps);
	return bg_netlink_ask(NETLINK_SOCK_DIAG, message, count_socket, census);
}

json_t *bg_connections_report(const struct bg_guards *guards, const struct bg_guard *guard)
{
	struct census census = {.guard = guard};
	json_t *unfiltered;
	int streams, failed;

	if (guards->table->netns != bg_netns_cookie() ||
	    (streams = bg_pin_open(guards->folder.text, "streams")) < 0)
		return NULL;
	/* An IPv6 socket takes IPv4 connections too. */
	failed = take_census(&census, AF_INET6, streams) ||
		 (bg_address_is_v4(&guard->listen) && take_census(&census, AF_INET, streams));
	close(streams);
	if (failed)
		return NULL;
	unfiltered = json_array();
	for (unsigned reason = 0; reason < BG_OUTCOME_COUNT; reason++)
		if (census.unfiltered[reason].count)
			json_array_append_new(
				unfiltered,
				json_pack(
					"{ss sI ss ss}", "reason", bg_outcome_name(reason), "count",
					(json_int_t)census.unfiltered[reason].count, "example",
					census.unfiltered[reason].example.text, "remedy",
					remedies[reason] ? remedies[reason] : remedies[BG_OLDER]));
	return json_pack("{sI sI so}", "filtered", (json_int_t)census.filtered, "unseen",
			 (json_int_t)census.unseen, "unfiltered", unfiltered);
}
