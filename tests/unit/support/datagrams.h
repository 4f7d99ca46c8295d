/* Builds UDP frames, runs them through a hook's program, and checks what comes out. */
#ifndef TEST_DATAGRAMS_H
#define TEST_DATAGRAMS_H

#include "support/harness.h"

#define FRAME_MAX 3000

/* A request from a client to 127.0.0.1 or ::1. */
struct datagram {
	const void *payload;
	size_t len;
	u16 port;
	bool v6;
	int tags;
};

struct frame {
	u8 bytes[FRAME_MAX];
	size_t len, network, transport;
};

enum verdict {
	PASSED,
	DROPPED,
	SENT_BACK
};

struct frame build_frame(const struct datagram *datagram);

/* Makes the IP and UDP checksums right again after a change. */
void seal_frame(struct frame *frame);

/* Puts IPv4 options or an IPv6 extension header of type `kind` before the UDP header. */
void insert_header(struct frame *frame, u8 kind, const u8 header[8]);

/*
 * A frame that passes must come out unchanged. One that is sent back must be a sound reply to the
 * request, and `reply` then holds its payload.
 */
enum verdict run_frame(u8 hook, const struct frame *request, struct frame *reply);

/* Also checks that the guards counted this outcome once and nothing else; -1 is for no count. */
void expect_outcome(u8 hook, const struct frame *request, int outcome, struct frame *reply);

/* For a test that runs on both hooks: its state points to the hook. */
#define on_each_hook(test)                                                   \
	{#test " at XDP", test, NULL, clean_up, &(u8){BG_HOOK_XDP_GENERIC}}, \
	{                                                                    \
#test " at tc", test, NULL, clean_up, &(u8)                  \
		{                                                            \
			BG_HOOK_TC                                           \
		}                                                            \
	}

#endif
