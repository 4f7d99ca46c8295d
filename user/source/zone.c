#include "source/zone.h"

#include <ctype.h>
#include <libgen.h>
#include <libzscanner/scanner.h>
#include <stdlib.h>
#include <string.h>

#include "base/pins.h"
#include "base/text.h"
#include "bloomgate.h"
#include "filter/record.h"

#define DEFAULT_TTL 3600

/* The origin until the file gives one. Taking the root for it would deny every name there is. */
#define NO_ORIGIN "no-origin.invalid."
#define NO_ORIGIN_WIRE "\011no-origin\007invalid"

struct zone_file {
	const char *label;
	struct bg_sink *sink;
	struct inference *included;
	bool failed;
};

/* A scanner's data. That of an included file begins with the includer's. */
struct inference {
	struct zone_file *file;
	const zs_scanner_t *scanner;
	struct inference *earlier;
	u8 origin[BG_DNS_NAME_MAX + 1]; /* while it is taken from the last SOA */
};

static struct zone_file *file_of(const zs_scanner_t *scanner)
{
	return ((const struct inference *)scanner->process.data)->file;
}

static char *spell_name(char *to, const u8 *name)
{
	if (!*name)
		*to++ = '.';
	for (; *name; name += 1 + *name) {
		for (int i = 1; i <= *name; i++) {
			if (isalnum(name[i]) || name[i] == '-' || name[i] == '_' || name[i] == '*')
				*to++ = (char)name[i];
			else
				to += sprintf(to, "\\%03u", name[i]);
		}
		*to++ = '.';
	}
	return to;
}

static bool lacks_origin(const u8 *wire, size_t len)
{
	return memchr(wire, *NO_ORIGIN_WIRE, len) &&
	       memmem(wire, len, NO_ORIGIN_WIRE, sizeof(NO_ORIGIN_WIRE));
}

static char *spell_soa(char *to, const char *limit, const zs_scanner_t *scanner)
{
	to += sprintf(to, " %u SOA \\# %u ", scanner->r_ttl, scanner->r_data_length);
	for (u32 i = 0; i < scanner->r_data_length && to + 3 < limit; i++)
		to += sprintf(to, "%02x", scanner->r_data[i]);
	return to;
}

static int infer_origin(struct zone_file *file, zs_scanner_t *scanner)
{
	struct inference *inference = scanner->process.data;

	if (memcmp(scanner->zone_origin, inference->origin, scanner->zone_origin_length) != 0)
		return 0;
	if (inference->scanner != scanner) {
		inference = malloc(sizeof(*inference));
		if (!inference)
			return bg_fail_errno("cannot hold the zones");
		*inference = (struct inference){file, scanner, .earlier = file->included};
		scanner->process.data = file->included = inference;
	}
	scanner->zone_origin_length = scanner->r_owner_length;
	memcpy(scanner->zone_origin, scanner->r_owner, scanner->r_owner_length);
	memcpy(inference->origin, scanner->r_owner, scanner->r_owner_length);
	return 0;
}

static int put_record(struct zone_file *file, zs_scanner_t *scanner)
{
	char line[4 * BG_DNS_NAME_MAX + 64 + 4 * BG_DNS_NAME_MAX + 64], *end;
	bool is_soa = scanner->r_type == BG_DNS_TYPE_SOA;

	if (lacks_origin(scanner->r_owner, scanner->r_owner_length) ||
	    (is_soa && lacks_origin(scanner->r_data, scanner->r_data_length)))
		return bg_fail(
			"a relative name, and no origin; add an $ORIGIN line, or --origin ZONE");
	end = spell_name(line, scanner->r_owner);
	if (is_soa) {
		end = spell_soa(end, line + sizeof(line), scanner);
		if (infer_origin(file, scanner))
			return -1;
	} else if (bg_record_type_matters(scanner->r_type)) {
		end += sprintf(end, " TYPE%u", scanner->r_type);
	}
	return file->sink->put(file->sink, line, (size_t)(end - line));
}

static void stop(zs_scanner_t *scanner, const char *cause)
{
	struct zone_file *file = file_of(scanner);

	if (!file->failed)
		bg_set_error("%s, line %lu: %s",
			     scanner->file.name ? scanner->file.name : file->label,
			     scanner->line_counter, cause);
	file->failed = true;
	scanner->state = ZS_STATE_STOP;
}

static void on_record(zs_scanner_t *scanner)
{
	if (put_record(file_of(scanner), scanner))
		stop(scanner, bloomgate_error());
}

static void on_error(zs_scanner_t *scanner)
{
	stop(scanner, zs_strerror(scanner->error.code));
}

/* The whole file, less what editors add and the scanner rejects: a byte-order mark and CRs. */
static int read_text(FILE *input, const char *name, char **text, size_t *len)
{
	size_t room = 0, kept = 0;
	ssize_t got = getdelim(text, &room, '\0', input);

	if (ferror(input))
		return bg_fail_errno("cannot read %s", name);
	if (got > 0 && !(*text)[got - 1])
		return bg_fail("%s holds NUL bytes; save it as UTF-8 text, not UTF-16", name);
	for (ssize_t i = got >= 3 && !memcmp(*text, BG_BYTE_ORDER_MARK, 3) ? 3 : 0; i < got; i++)
		if ((*text)[i] != '\r' || (*text)[i + 1] != '\n')
			(*text)[kept++] = (*text)[i] == '\r' ? '\n' : (*text)[i];
	*len = kept;
	return 0;
}

static int scan_text(const struct bg_options *options, struct zone_file *file, const char *text,
		     size_t len)
{
	const char *origin = options->origin;
	struct bg_path path = bg_path("%s", options->source);
	zs_scanner_t *scanner = malloc(sizeof(*scanner));
	struct inference inference = {file, scanner, .origin = NO_ORIGIN_WIRE};

	if (!scanner ||
	    zs_init(scanner, origin ? origin : NO_ORIGIN, BG_DNS_CLASS_IN, DEFAULT_TTL)) {
		free(scanner);
		return bg_fail("--origin takes a zone's name, not '%s'", origin ? origin : "");
	}
	/* $INCLUDE is relative to the file. */
	free(scanner->path);
	scanner->path = strdup(dirname(path.text));
	if (zs_set_input_string(scanner, text, len) ||
	    zs_set_processing(scanner, on_record, on_error, &inference) || zs_parse_all(scanner))
		on_error(scanner);
	zs_deinit(scanner);
	free(scanner);
	for (struct inference *each; (each = file->included); free(each))
		file->included = each->earlier;
	return file->failed ? -1 : 0;
}

int bg_read_zone(FILE *input, const char *name, const struct bg_options *options,
		 struct bg_sink *sink)
{
	struct zone_file file = {.label = name, .sink = sink};
	char *text = NULL;
	size_t len = 0;
	int result = read_text(input, name, &text, &len) ||
		     (len && scan_text(options, &file, text, len));

	free(text);
	return result ? -1 : 0;
}
