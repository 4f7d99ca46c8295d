/* TCP at tc ingress. It is an object of its own, loaded only where there is a stream guard. */
#include "stream_socket.h"

SEC("tc")
int bloomgate_stream(struct __sk_buff *ctx)
{
	struct bg_packet packet = {0};
	const struct bg_guard *guard;

	if (!ctx_parse(ctx, &packet))
		return CTX_PASS;
	guard = bg_element(&guards, bg_guard_slot(&packet, true));
	if (!guard)
		return CTX_PASS;
	if (packet.protocol == IPPROTO_TCP)
		bg_stream(ctx, guard, &packet);
	else
		bpf_tail_call(ctx, &tc_program, BG_TC_DATAGRAMS);
	return CTX_PASS;
}

char licence[] SEC("license") = "Dual MIT/GPL";
