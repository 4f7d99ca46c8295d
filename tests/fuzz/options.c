/* Option values: what is accepted lies in its range, and what is refused is named. */
#include "support/fuzz.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	char *text = fuzz_text(data, size);
	bool digits = *text && strlen(text) < 16 && !text[strspn(text, "0123456789")];
	struct bg_options options = {0};

	for (const struct bg_option *option = bg_option_table; option->name; option++)
		if (bg_option_set(&options, option, text))
			require(strstr(bloomgate_error(), option->name));
	require(options.fp_rate >= 0 && options.fp_rate < 1);
	require(options.capacity < 1ULL << 63 && options.memory < 1ULL << 63);
	require(options.mark_grace.nanoseconds < 1ULL << 63);
	if (digits)
		require(options.capacity == strtoull(text, NULL, 10) &&
			options.memory == options.capacity &&
			options.mark_grace.given == !strcmp(text, "0"));
	if (options.protocol)
		require(!strcmp(bg_choice_word("protocol", options.protocol).text, text));
	free(text);
	return 0;
}
