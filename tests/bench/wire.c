/*
 * A hostile wire between two TAP devices: wire CLIENT_FD SERVER_FD SEED LOSE REPEAT DELAY SPLIT
 * FLIP. The last five are chances in a thousand, for each TCP segment. A wire that delays also
 * delivers from two threads, so that two CPUs handle one connection at once.
 */
#include <linux/if_ether.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hash.h"

enum fault {
	LOSE,
	REPEAT,
	DELAY,
	SPLIT,
	FLIP,
	FAULTS,
};

static unsigned chances[FAULTS];

struct frame {
	size_t len;
	u8 padding[2]; /* aligns the IP header */
	u8 bytes[ETH_HLEN + 65536];
};

struct lane {
	int from, to;
	u64 seed, count;
	struct frame delayed[4];
};

static u32 random_below(struct lane *lane, size_t bound)
{
	return (u32)(bg_hash_derive(lane->seed, ++lane->count) % bound);
}

static bool happens(struct lane *lane, enum fault fault)
{
	return random_below(lane, 1000) < chances[fault];
}

static bool is_v6(const struct frame *frame)
{
	return frame->bytes[ETH_HLEN] >> 4 == 6;
}

static size_t tcp_offset(const struct frame *frame)
{
	return ETH_HLEN + (is_v6(frame) ? sizeof(struct ip6_hdr) : sizeof(struct iphdr));
}

static struct tcphdr *tcp_of(struct frame *frame)
{
	return (void *)(frame->bytes + tcp_offset(frame));
}

static bool is_tcp(const struct frame *frame)
{
	int type = frame->bytes[12] << 8 | frame->bytes[13];

	return (type == ETH_P_IP || type == ETH_P_IPV6) &&
	       frame->bytes[ETH_HLEN + (is_v6(frame) ? 6 : 9)] == IPPROTO_TCP;
}

static u16 checksum(const u8 *bytes, size_t len, u64 sum)
{
	for (size_t i = 0; i < len; i++)
		sum += (u64)bytes[i] << (i % 2 ? 0 : 8);
	while (sum >> 16)
		sum = (sum >> 16) + (u16)sum;
	return htons((u16)~sum);
}

/* The addresses come just before the TCP header in both families. */
static void mend_headers(struct frame *frame)
{
	size_t tcp_len = frame->len - tcp_offset(frame), addresses = is_v6(frame) ? 32 : 8;
	struct iphdr *ip = (void *)(frame->bytes + ETH_HLEN);
	struct tcphdr *tcp = tcp_of(frame);

	if (is_v6(frame)) {
		((struct ip6_hdr *)ip)->ip6_plen = htons((u16)tcp_len);
	} else {
		ip->tot_len = htons((u16)(frame->len - ETH_HLEN));
		ip->check = 0;
		ip->check = checksum((u8 *)ip, sizeof(*ip), 0);
	}
	tcp->check = 0;
	tcp->check = checksum((u8 *)tcp - addresses, addresses + tcp_len, IPPROTO_TCP + tcp_len);
}

static void put(const struct lane *lane, struct frame *frame)
{
	/* A device that is not up yet refuses frames, which is one more loss. */
	if (frame->len && write(lane->to, frame->bytes, frame->len) < 0)
		frame->len = 0;
}

static void deliver(struct lane *lane, struct frame *frame)
{
	struct frame *place = &lane->delayed[random_below(lane, BG_COUNT(lane->delayed))];

	if (happens(lane, LOSE))
		return;
	if (happens(lane, FLIP))
		((u8 *)tcp_of(frame))[random_below(lane, frame->len - tcp_offset(frame))] ^=
			1 << random_below(lane, 8);
	if (happens(lane, REPEAT))
		put(lane, frame);
	if (happens(lane, DELAY)) {
		put(lane, place);
		memcpy(place, frame, offsetof(struct frame, bytes) + frame->len);
		return;
	}
	put(lane, frame);
	put(lane, place);
	place->len = 0;
}

/* Sends the front of a segment by itself. The rest may begin with some of the same bytes. */
static bool split(struct lane *lane, struct frame *frame)
{
	struct tcphdr *tcp = tcp_of(frame);
	size_t headers = tcp_offset(frame) + tcp->doff * 4UL, len = frame->len - headers, cut;
	struct frame front;

	if (len < 2 || tcp->syn || !happens(lane, SPLIT))
		return false;
	cut = 1 + random_below(lane, random_below(lane, 2) ? len - 1 : BG_MIN(len - 1, 30));
	front.len = headers + cut;
	memcpy(front.bytes, frame->bytes, front.len);
	tcp_of(&front)->fin = 0;
	mend_headers(&front);
	deliver(lane, &front);

	cut -= random_below(lane, 4) ? 0 : random_below(lane, cut);
	memmove(frame->bytes + headers, frame->bytes + headers + cut, len - cut);
	frame->len -= cut;
	tcp->seq = htonl(ntohl(tcp->seq) + (u32)cut);
	mend_headers(frame);
	return true;
}

static void *carry(void *context)
{
	struct lane *lane = context;
	struct frame frame;

	for (;;) {
		ssize_t len = read(lane->from, frame.bytes, sizeof(frame.bytes));

		frame.len = len > 0 ? (size_t)len : 0;
		if (frame.len && is_tcp(&frame)) {
			while (split(lane, &frame))
				continue;
			deliver(lane, &frame);
		} else if (frame.len) {
			put(lane, &frame);
		} else {
			for (size_t i = 0; i < BG_COUNT(lane->delayed); i++) {
				put(lane, &lane->delayed[i]);
				lane->delayed[i].len = 0;
			}
			if (poll(&(struct pollfd){lane->from, POLLIN, 0}, 1, -1) < 0)
				return NULL;
		}
	}
}

int main(int count, char **words)
{
	static struct lane lanes[3];
	pthread_t thread;

	if (count != 4 + FAULTS)
		return fputs("usage: wire CLIENT_FD SERVER_FD SEED LOSE REPEAT DELAY SPLIT FLIP\n",
			     stderr),
		       2;
	for (int i = 0; i < FAULTS; i++)
		chances[i] = (unsigned)strtoul(words[4 + i], NULL, 10);
	for (int i = 0; i < 3; i++) {
		lanes[i].from = (int)strtol(words[i ? 1 : 2], NULL, 10);
		lanes[i].to = (int)strtol(words[i ? 2 : 1], NULL, 10);
		lanes[i].seed = bg_hash_derive(strtoull(words[3], NULL, 10), (u64)i);
	}
	for (int i = 1; i < (chances[DELAY] ? 3 : 2); i++)
		pthread_create(&thread, NULL, carry, &lanes[i]);
	carry(&lanes[0]);
	return 1;
}
