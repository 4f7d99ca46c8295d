/* A tc filter that loses one packet in a hundred, before or after a guard. */
#include <linux/pkt_cls.h>

#include "kernel.h"

SEC("tc")
int lose(struct __sk_buff *ctx)
{
	return bpf_get_prandom_u32() % 100 ? TC_ACT_UNSPEC : TC_ACT_SHOT;
}

char licence[] SEC("license") = "Dual MIT/GPL";
