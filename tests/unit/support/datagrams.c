#include "support/datagrams.h"

#include <bpf/bpf.h>
#include <linux/pkt_cls.h>
#include <netinet/in.h>
#include <string.h>

#include "guard/report.h"

#define CLIENT_PORT 40000

static size_t get16(const u8 *at)
{
	return (size_t)at[0] << 8 | at[1];
}

static void put16(u8 *at, size_t value)
{
	at[0] = (u8)(value >> 8);
	at[1] = (u8)value;
}

static void append(struct frame *frame, const void *bytes, size_t len)
{
	assert_true(frame->len + len <= FRAME_MAX);
	memcpy(frame->bytes + frame->len, bytes, len);
	frame->len += len;
}

static bool is_v6(const struct frame *frame)
{
	return get16(frame->bytes + frame->network - 2) == 0x86dd;
}

static size_t add_bytes(size_t sum, const u8 *bytes, size_t len)
{
	for (size_t i = 0; i < len; i++)
		sum += i % 2 ? bytes[i] : (size_t)bytes[i] << 8;
	while (sum >> 16)
		sum = (sum >> 16) + (sum & 0xffff);
	return sum;
}

void seal_frame(struct frame *frame)
{
	u8 *ip = frame->bytes + frame->network, *udp = frame->bytes + frame->transport;
	size_t len = frame->len - frame->transport, sum;

	if (!is_v6(frame)) {
		put16(ip + 10, 0);
		put16(ip + 10, ~add_bytes(0, ip, frame->transport - frame->network));
	}
	put16(udp + 6, 0);
	sum = add_bytes(IPPROTO_UDP + len, ip + (is_v6(frame) ? 8 : 12), is_v6(frame) ? 32 : 8);
	sum = add_bytes(sum, udp, len);
	put16(udp + 6, sum == 0xffff ? sum : ~sum);
}

static void set_ip_length(struct frame *frame)
{
	size_t len = frame->len - frame->network;

	put16(frame->bytes + frame->network + (is_v6(frame) ? 4 : 2),
	      len - (is_v6(frame) ? 40 : 0));
}

struct frame build_frame(const struct datagram *datagram)
{
	static const u8 macs[12] = {[6] = 2, [11] = 9},
			tags[] = {0x88, 0xa8, 0x20, 7, 0x81, 0, 0, 9};
	static const u8 v4[] = {0x08,	     0, 0x45, 0,   0, 0, 1, 2,	 0, 0, 9,
				IPPROTO_UDP, 0, 0,    192, 0, 2, 9, 127, 0, 0, 1};
	static const u8 v6[] = {0x86, 0xdd, 0x60, [8] = IPPROTO_UDP, 9,	      0x20,
				1,    0x0d, 0xb8, [25] = 9,	     [41] = 1};
	struct frame frame = {.len = 0};
	u8 udp[8] = {0};

	append(&frame, macs, sizeof(macs));
	append(&frame, tags + sizeof(tags) - 4 * datagram->tags, 4 * datagram->tags);
	frame.network = frame.len + 2;
	append(&frame, datagram->v6 ? v6 : v4, datagram->v6 ? sizeof(v6) : sizeof(v4));
	frame.transport = frame.len;
	put16(udp, CLIENT_PORT);
	put16(udp + 2, datagram->port);
	put16(udp + 4, sizeof(udp) + datagram->len);
	append(&frame, udp, sizeof(udp));
	append(&frame, datagram->payload, datagram->len);
	set_ip_length(&frame);
	seal_frame(&frame);
	return frame;
}

void insert_header(struct frame *frame, u8 kind, const u8 header[8])
{
	u8 *at = frame->bytes + frame->transport, *ip = frame->bytes + frame->network;

	memmove(at + 8, at, frame->len - frame->transport);
	memcpy(at, header, 8);
	frame->len += 8;
	frame->transport += 8;
	if (is_v6(frame))
		ip[6] = kind;
	else
		ip[0] += 2;
	set_ip_length(frame);
	seal_frame(frame);
}

static void assert_swapped(const u8 *a, const u8 *b, size_t size)
{
	assert_memory_equal(a, b + size, size);
	assert_memory_equal(a + size, b, size);
}

static void assert_sound_reply(const struct frame *request, const struct frame *reply)
{
	size_t addresses = request->network + (is_v6(request) ? 8 : 12);
	struct frame resealed = *reply;

	assert_swapped(request->bytes, reply->bytes, 6);
	assert_memory_equal(request->bytes + 12, reply->bytes + 12, request->network - 12);
	assert_swapped(request->bytes + addresses, reply->bytes + addresses,
		       is_v6(request) ? 16 : 4);
	assert_swapped(request->bytes + request->transport, reply->bytes + reply->transport, 2);
	assert_int_equal(get16(reply->bytes + reply->transport + 4), reply->len - reply->transport);
	assert_int_equal(reply->bytes[reply->network + (is_v6(reply) ? 7 : 8)], 64);
	set_ip_length(&resealed);
	seal_frame(&resealed);
	assert_memory_equal(resealed.bytes, reply->bytes, reply->len);
}

enum verdict run_frame(u8 hook, const struct frame *request, struct frame *reply)
{
	bool at_tc = hook == BG_HOOK_TC;
	LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = request->bytes,
		    .data_size_in = (u32)request->len, .data_out = reply->bytes,
		    .data_size_out = FRAME_MAX);

	assert_int_equal(bpf_prog_test_run_opts(hook_program(hook), &run), 0);
	reply->len = run.data_size_out;
	reply->network = request->network;
	reply->transport = request->transport;
	if (run.retval == (at_tc ? TC_ACT_SHOT : XDP_DROP))
		return DROPPED;
	if (run.retval == (at_tc ? TC_ACT_REDIRECT : XDP_TX)) {
		assert_sound_reply(request, reply);
		reply->len -= reply->transport + 8;
		memmove(reply->bytes, reply->bytes + reply->transport + 8, reply->len);
		reply->bytes[reply->len] = '\0';
		return SENT_BACK;
	}
	assert_int_equal((int)run.retval, at_tc ? TC_ACT_UNSPEC : XDP_PASS);
	assert_int_equal(reply->len, request->len);
	assert_memory_equal(reply->bytes, request->bytes, request->len);
	return PASSED;
}

void expect_outcome(u8 hook, const struct frame *request, int outcome, struct frame *reply)
{
	struct bg_counters before = read_counters(), after;
	enum verdict verdict = run_frame(hook, request, reply);

	after = read_counters();
	for (int i = 0; i < BG_OUTCOME_COUNT; i++)
		if (after.outcomes[i] != before.outcomes[i] + (i == outcome))
			fail_msg("expected %s, but %s rose by %llu",
				 outcome < 0 ? "no count" : bg_outcome_name((u32)outcome),
				 bg_outcome_name((u32)i), after.outcomes[i] - before.outcomes[i]);
	assert_int_equal(verdict, outcome == BG_ANSWERED  ? SENT_BACK
				  : outcome == BG_DROPPED ? DROPPED
							  : PASSED);
}
