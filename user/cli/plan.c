#include "cli/command.h"
#include "filter/sizing.h"

/* A size that is given leaves either the rate or the count of keys to be worked out. */
static int plan(struct bg_shape *shape, const struct bg_options *options, u64 *keys)
{
	double rate = options->fp_rate > 0 ? options->fp_rate : BG_DEFAULT_FP_RATE;
	u64 bytes = options->hashes ? 0 : BG_MAX(options->memory, options->bits / 8);
	struct bg_options classic = {.bits = options->bits, .hashes = options->hashes};

	if (options->memory && (options->bits || options->hashes))
		return bg_fail("give either --memory, or --bits and --hashes");
	if (!options->memory && !options->bits && !options->hashes)
		return *keys ? bg_shape_for_rate(shape, *keys, rate)
			     : bg_fail("give a count of keys (`plan 10M`), or a size "
				       "(`plan --memory 64MiB`)");
	if (*keys && options->fp_rate > 0)
		return bg_fail("keys, size and --fp-rate depend on each other; give two of them");
	if (!options->memory && (options->hashes || options->bits < BG_BLOCK_BITS)) {
		if (bg_shape_for_options(shape, &classic, *keys))
			return -1;
	} else if (*keys) {
		return bg_shape_for_memory(shape, *keys, bytes);
	} else if (bg_shape_for_rate(shape, 1, rate) || bg_shape_resize(shape, bytes)) {
		return -1;
	}
	if (!*keys)
		*keys = bg_shape_capacity(shape, rate);
	return 0;
}

int bg_plan_command(struct bg_options *options, char **operands)
{
	struct bg_shape shape = {0};
	double rate, bits_per_key;
	u64 keys;

	if (operands[0] &&
	    bg_option_set(options, bg_option_find("capacity", BG_FOR_SIZE), operands[0]))
		return -1;
	keys = options->capacity;
	if (plan(&shape, options, &keys))
		return -1;
	rate = bg_shape_rate(&shape, keys);
	bits_per_key = (double)shape.bits / (double)BG_MAX(keys, 1);
	if (options->json) {
		bg_json_print(json_pack("{sI sI sf si si sI sf}", "keys", (json_int_t)keys, "bits",
					(json_int_t)shape.bits, "bits_per_key", bits_per_key,
					"hashes", (int)bg_shape_hashes(&shape), "blocks_per_key",
					(int)shape.spread, "bytes",
					(json_int_t)bg_shape_bytes(&shape), "fp_rate", rate));
		return 0;
	}
	printf("keys             %s\n", bg_count_phrase(keys).text);
	printf("bits             %s (%.2f a key)\n", bg_count_phrase(shape.bits).text,
	       bits_per_key);
	printf("hashes           %u (in %u cache line%s)\n", bg_shape_hashes(&shape), shape.spread,
	       shape.spread == 1 ? "" : "s");
	printf("memory           %s\n", bg_size_phrase(bg_shape_bytes(&shape)).text);
	printf("false positives  %.3g%%\n", 100 * rate);
	return 0;
}
