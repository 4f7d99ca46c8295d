#include "source/csv.h"

#include <csv.h>
#include <string.h>

#include "base/error.h"
#include "bloomgate.h"
#include "source/lines.h"
#include "source/list.h"

#define TITLE_LINES_MAX 100
#define ROW_MAX_MIB 16

/* A line as it reads with one delimiter. */
struct header {
	const char *column;
	u8 delimiter;
	u32 fields, key_field;
	u32 matches, likeness; /* of the fields that are most like the column's name */
};

struct table {
	struct bg_sink lines, *keys;
	bool verbatim;
	struct header header;
	u32 title_lines;
	char widest_title[120];
	struct csv_parser parser;
	struct bg_row_detector detector;

	/* The row being read. */
	u32 fields, filled; /* so far, and up to the last that is not blank */
	size_t row_size;
	int result;
};

static int no_space(unsigned char byte)
{
	return false;
}

static void take_name(void *name, size_t len, void *context)
{
	struct header *header = context;
	u32 likeness = 0;

	if (len == strlen(header->column) && len && !strncasecmp(name, header->column, len))
		likeness = memcmp(name, header->column, len) ? 1 : 2;
	if (likeness > header->likeness) {
		header->likeness = likeness;
		header->key_field = header->fields;
		header->matches = 0;
	}
	header->matches += likeness && likeness == header->likeness;
	header->fields++;
}

static struct header read_header(const char *column, u8 delimiter, const void *line, size_t len)
{
	struct header header = {.column = column, .delimiter = delimiter};
	struct csv_parser parser;

	csv_init(&parser, 0);
	csv_set_delim(&parser, delimiter);
	csv_parse(&parser, line, len, take_name, NULL, &header);
	csv_fini(&parser, take_name, NULL, &header);
	csv_free(&parser);
	return header;
}

static int fail_no_header(const struct table *table)
{
	if (!table->title_lines)
		return bg_fail("it is empty, without even a header");
	return bg_fail("no header names a column '%s' (the widest line at the top is '%s'); for a "
		       "key a line, leave out --column",
		       table->header.column, table->widest_title);
}

static int seek_header(struct table *table, const void *line, size_t len)
{
	struct header *best = &table->header;
	u32 widest = best->fields;

	if (bg_verify_text(line, len))
		return -1;
	for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
		struct header header = read_header(best->column, (u8)*delimiter, line, len);

		if (!header.matches == !best->matches ? header.fields > best->fields
						      : header.matches)
			*best = header;
	}
	if (best->fields > widest)
		snprintf(table->widest_title, sizeof(table->widest_title), "%.*s", (int)len,
			 (const char *)line);
	if (!best->matches)
		return ++table->title_lines < TITLE_LINES_MAX ? 0 : fail_no_header(table);
	if (best->matches > 1)
		return bg_fail("%u columns are named '%s'; rename the others", best->matches,
			       best->column);
	csv_set_delim(&table->parser, best->delimiter);
	/* Spaces may be a part of a key, unless the header shows that they only line fields up. */
	if (!memmem(line, len, (u8[]){best->delimiter, ' '}, 2))
		csv_set_space_func(&table->parser, no_space);
	return 0;
}

static int put_key(struct table *table, const char *key, size_t len)
{
	if (memchr(key, '\n', len))
		return bg_fail("a key runs over several lines; look above for a quote that is not "
			       "closed");
	return table->verbatim ? table->keys->put(table->keys, key, len)
			       : bg_put_saved_key(table->keys, key, len);
}

static bool is_blank(const char *field, size_t len)
{
	while (len && (field[len - 1] == ' ' || field[len - 1] == '\t'))
		len--;
	return !len;
}

static void take_field(void *field, size_t len, void *context)
{
	struct table *table = context;

	if (table->fields++ == table->header.key_field && !table->result) {
		table->keys->skipped += !len;
		table->result = len ? put_key(table, field, len) : 0;
	}
	if (!is_blank(field, len))
		table->filled = table->fields;
}

/* A delimiter too many or too few may have put another field in the key's place. */
static void end_row(int terminator, void *context)
{
	struct table *table = context;
	const struct header *header = &table->header;

	if (table->filled > header->fields || (table->filled && table->fields <= header->key_field))
		table->result =
			bg_fail("the row has %u field%s and the header %u; correct or remove "
				"it, and quote any field that holds the delimiter",
				table->fields, table->fields == 1 ? "" : "s", header->fields);
	table->fields = table->filled = 0;
	table->row_size = 0;
}

static int fail_quote(void)
{
	return bg_fail("a quote here or above is not closed; inside a field, write a quote twice "
		       "and put the field in quotes");
}

/* A title that is just the column's name looks like the header of a table of one column. */
static int verify_header(const struct table *table)
{
	const char *delimiter = bg_detected_delimiter(&table->detector);

	if (!delimiter)
		return 0;
	return bg_fail(
		"the rows have %s between fields, but the line that was taken for the header "
		"is only '%s'; remove that line, or quote the keys",
		delimiter, table->header.column);
}

static int take_line(struct bg_sink *sink, const void *line, size_t len)
{
	struct table *table = (struct table *)sink;
	struct csv_parser *parser = &table->parser;

	if (BG_UNLIKELY(!table->header.matches))
		return seek_header(table, line, len);
	if (table->header.fields == 1 && table->detector.lines < BG_DETECTED_LINES)
		bg_detect_rows(&table->detector, line, len);
	/* A stray quote is harmless within a line, but must not swallow the rows after it. */
	csv_set_opts(parser, CSV_REPALL_NL | (table->row_size ? CSV_STRICT : 0));
	table->row_size += len;
	if (table->row_size > ROW_MAX_MIB << 20 ||
	    csv_parse(parser, line, len, take_field, end_row, table) < len)
		return fail_quote();
	csv_parse(parser, "\n", 1, take_field, end_row, table);
	return table->result;
}

static int finish(struct table *table)
{
	if (!table->header.matches)
		return fail_no_header(table);
	csv_set_opts(&table->parser, CSV_STRICT | CSV_STRICT_FINI);
	return csv_fini(&table->parser, NULL, NULL, NULL) ? fail_quote() : verify_header(table);
}

int bg_read_csv(int fd, const char *name, const char *column, bool verbatim, struct bg_sink *sink)
{
	struct table table = {.lines.put = take_line,
			      .keys = sink,
			      .verbatim = verbatim,
			      .header.column = column,
			      .detector.delimiters = "\t;"};
	int result;

	csv_init(&table.parser, 0);
	result = bg_read_lines(fd, name, &table.lines);
	sink->skipped += table.lines.skipped;
	if (!result && finish(&table))
		result = bg_fail("%s: %s", name, bloomgate_error());
	csv_free(&table.parser);
	return result;
}
