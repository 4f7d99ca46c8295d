#include "base/options.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

struct unit {
	const char *suffix;
	double factor;
};

static int refuse(const struct bg_option *option, const char *text, const char *wanted)
{
	return bg_fail("--%s takes %s, not '%s'", option->name, wanted, text);
}

/* A decimal number and one of the units. Negative if the text is anything else. */
static double quantity(const char *text, const struct unit *units)
{
	char *rest;
	double number = strtod(text, &rest);

	if (rest == text || (!isdigit((u8)*text) && *text != '.') || strpbrk(text, "xX"))
		return -1;
	for (; units->suffix; units++)
		if (!strcmp(rest, units->suffix) && number * units->factor < 0x1p63)
			return number * units->factor;
	return -1;
}

static int parse_text(const struct bg_option *option, const char *text, void *field)
{
	*(bg_option_text *)field = text;
	return 0;
}

static int parse_flag(const struct bg_option *option, const char *text, void *field)
{
	if (text && strcmp(text, "yes") != 0 && strcmp(text, "no") != 0)
		return refuse(option, text, "yes or no");
	*(bg_option_flag *)field = !text || *text == 'y';
	return 0;
}

static int parse_count(const struct bg_option *option, const char *text, void *field)
{
	static const struct unit units[] = {{"", 1},	{"k", 1e3}, {"K", 1e3},
					    {"M", 1e6}, {"G", 1e9}, {NULL, 0}};
	double count = quantity(text, units);

	/* "1.000" could be one or a thousand. */
	if (count < 1 || (strchr(text, '.') && !strpbrk(text, "kKMGe")))
		return refuse(option, text, "a whole number from 1 to 2^63, such as 5000 or 10M");
	*(bg_option_count *)field = (u64)(count + 0.001);
	return 0;
}

static int parse_size(const struct bg_option *option, const char *text, void *field)
{
	static const struct unit units[] = {
		{"", 1},       {"B", 1},	{"kB", 1e3},	 {"KB", 1e3},	  {"MB", 1e6},
		{"GB", 1e9},   {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"K", 0x1p10},
		{"M", 0x1p20}, {"G", 0x1p30},	{NULL, 0}};
	double size = quantity(text, units);

	if (size < 1)
		return refuse(option, text, "a size such as 64MiB");
	*(bg_option_size *)field = (u64)size;
	return 0;
}

static int parse_rate(const struct bg_option *option, const char *text, void *field)
{
	static const struct unit units[] = {{"", 1}, {"%", 0.01}, {NULL, 0}};
	double rate = quantity(text, units);

	if (rate <= 0 || rate >= 1)
		return refuse(option, text, "a rate above 0 and below 1, such as 0.01 or 1%");
	*(bg_option_rate *)field = rate;
	return 0;
}

static int parse_duration(const struct bg_option *option, const char *text, void *field)
{
	static const struct unit units[] = {{"us", 1e3},   {"ms", 1e6},	   {"s", 1e9}, {"m", 60e9},
					    {"h", 3600e9}, {"d", 86400e9}, {NULL, 0}};
	double nanoseconds = strcmp(text, "0") != 0 ? quantity(text, units) : 0;

	if (nanoseconds < 0)
		return refuse(option, text, "a time with its unit, such as 100ms, 60s, 5m or 24h");
	*(bg_option_duration *)field = (bg_option_duration){true, (u64)nanoseconds};
	return 0;
}

static struct bg_phrase choice_word(const struct bg_option *option, unsigned value)
{
	const char *word = value ? option->placeholder : "";
	struct bg_phrase phrase;

	for (; value > 1 && *word; value--) {
		word += strcspn(word, "|");
		word += *word == '|';
	}
	snprintf(phrase.text, sizeof(phrase.text), "%.*s", (int)strcspn(word, "|"), word);
	return phrase;
}

static int parse_choice(const struct bg_option *option, const char *text, void *field)
{
	for (u8 value = 1; *choice_word(option, value).text; value++) {
		if (!strcmp(choice_word(option, value).text, text)) {
			*(bg_option_choice *)field = value;
			return 0;
		}
	}
	return refuse(option, text, option->placeholder);
}

const struct bg_option bg_option_table[] = {
#define OPTION(field, name, kind, scope, placeholder, help) \
	{name, placeholder, help, scope, offsetof(struct bg_options, field), parse_##kind},
#include "base/options.def"
#undef OPTION
	{0},
};

const struct bg_option *bg_option_find(const char *name, unsigned scopes)
{
	for (const struct bg_option *option = bg_option_table; option->name; option++)
		if (option->scope & scopes && !strcmp(option->name, name))
			return option;
	return NULL;
}

int bg_option_set(struct bg_options *options, const struct bg_option *option, const char *text)
{
	return option->parse(option, text, (char *)options + option->offset);
}

struct bg_phrase bg_choice_word(const char *option, unsigned value)
{
	return choice_word(bg_option_find(option, ~0U), value);
}
