/* The XDP hook, native or generic. */
#include "packet.h"

typedef struct xdp_md bg_context;

#define CTX_PASS XDP_PASS
#define CTX_DROP XDP_DROP

BG_INLINE long ctx_load(bg_context *ctx, u32 offset, void *to, u64 len)
{
	return bpf_xdp_load_bytes(ctx, offset, to, len);
}

BG_INLINE long ctx_store(bg_context *ctx, void *frame, u64 len)
{
	return bpf_xdp_store_bytes(ctx, 0, frame, len);
}

BG_INLINE long ctx_resize(bg_context *ctx, u64 len)
{
	return bpf_xdp_adjust_tail(ctx, (int)(len - bpf_xdp_get_buff_len(ctx)));
}

BG_INLINE int ctx_send_back(bg_context *ctx)
{
	return XDP_TX;
}

BG_INLINE bool ctx_is_coalesced(bg_context *ctx)
{
	return false;
}

BG_INLINE bool ctx_is_for_this_host(bg_context *ctx, const struct bg_guard *guard, const u8 *frame)
{
	return bg_partial_word(frame, ETH_ALEN) == bg_partial_word(guard->mac, ETH_ALEN);
}

/* Generic XDP sends the request's own socket buffer back. */
BG_INLINE bool ctx_keeps_offload(const struct bg_guard *guard)
{
	return guard->hook == BG_HOOK_XDP_GENERIC;
}

#include "datagram.h"

SEC("xdp.frags")
int bloomgate_xdp(struct xdp_md *ctx)
{
	struct bg_cursor frame = {(void *)(long)ctx->data, (void *)(long)ctx->data_end};
	struct bg_packet packet = {0};
	const struct bg_guard *guard;

	if (!bg_parse_packet(frame, &packet) || packet.protocol != IPPROTO_UDP)
		return CTX_PASS;
	guard = bg_element(&guards, bg_guard_slot(&packet, false));
	return guard ? bg_datagram(ctx, guard, &packet) : CTX_PASS;
}

char licence[] SEC("license") = "Dual MIT/GPL";
