/*
 * What every libFuzzer target needs. A target is tests/fuzz/NAME.c; it may have a dictionary,
 * NAME.dict, and a folder of first inputs, NAME.seeds. It runs under tests/isolate, so its
 * LLVMFuzzerInitialize() may load filters and attach guards through support/harness.h.
 */
#ifndef FUZZ_H
#define FUZZ_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/harness.h"

int LLVMFuzzerInitialize(int *count, char ***words);
int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

#define require(property)                                                                      \
	do {                                                                                   \
		if (!(property)) {                                                             \
			fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #property); \
			abort();                                                               \
		}                                                                              \
	} while (0)

/* The input up to its first NUL, in memory of just that size. */
BG_INLINE char *fuzz_text(const u8 *data, size_t size)
{
	char *text = strndup(size ? (const char *)data : "", size);

	require(text);
	return text;
}

#endif
