/* The Internet checksum. Sums are in network order and are folded last. */
#ifndef BG_CHECKSUM_H
#define BG_CHECKSUM_H

#include "packet.h"

#define BG_SUM_VALID 0xffff

BG_INLINE u64 bg_sum_word(u64 word)
{
	return (word >> 32) + (u32)word;
}

BG_INLINE u16 bg_sum_fold(u64 sum)
{
	sum = bg_sum_word(sum);
	sum = (sum >> 16) + (u16)sum;
	sum = (sum >> 16) + (u16)sum;
	return (sum >> 16) + sum;
}

/* The same in both directions. In a mapped IPv4 address the extra 0xffff counts as zero. */
BG_INLINE u64 bg_sum_pseudo_header(const struct bg_packet *packet, u16 transport_len)
{
	return bg_sum_word(packet->source.words[0]) + bg_sum_word(packet->source.words[1]) +
	       bg_sum_word(packet->destination.words[0]) +
	       bg_sum_word(packet->destination.words[1]) + bpf_htons(packet->protocol) +
	       bpf_htons(transport_len);
}

/* Of a header without options. */
BG_INLINE u16 bg_sum_ipv4(const struct iphdr *ip)
{
	const u8 *bytes = (const u8 *)ip;

	return bg_sum_fold(bg_sum_word(bg_word(bytes)) + bg_sum_word(bg_word(bytes + 8)) +
			   bg_half_word(bytes + 16));
}

#endif
