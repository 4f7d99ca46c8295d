/* Every option, declared once for the command line, the configuration file and the help. */
#ifndef BG_OPTIONS_H
#define BG_OPTIONS_H

#include "base/text.h"

/* Where an option may be given. */
enum bg_scope {
	BG_FOR_ALL = 1 << 0,	/* every command */
	BG_FOR_SOURCE = 1 << 1, /* load, audit, [filter] */
	BG_FOR_SIZE = 1 << 2,	/* load, plan, [filter] */
	BG_FOR_BUILD = 1 << 3,	/* load, [filter] */
	BG_FOR_PLACE = 1 << 4,	/* attach, detach, [guard] */
	BG_FOR_GUARD = 1 << 5,	/* attach, [guard] */
	BG_IN_FILTER = 1 << 6,	/* only in a section of the configuration file */
	BG_IN_GUARD = 1 << 7,
	BG_IN_DAEMON = 1 << 8,
	BG_FOR_LOAD = 1 << 9, /* only for the command of that name */
	BG_FOR_CHECK = 1 << 10,
	BG_FOR_PLAN = 1 << 11,
	BG_FOR_STATUS = 1 << 12,
	BG_FOR_RUN = 1 << 13,
	BG_FOR_SETUP = 1 << 14,
	BG_FOR_AUDIT = 1 << 15,
	BG_FOR_ADD = 1 << 16,
};

/* The kinds of value. Zero or NULL means that the option was not given. */
typedef const char *bg_option_text;
typedef bool bg_option_flag;
typedef u64 bg_option_count; /* above 0; takes k, M and G */
typedef u64 bg_option_size;  /* bytes; takes KiB, MB and so on */
typedef double bg_option_rate;
typedef u8 bg_option_choice; /* the word's place in the row's "a|b|c", from 1 */
typedef struct {
	bool given;
	u64 nanoseconds;
} bg_option_duration;

/* Each row of options.def is OPTION(field, name, kind, scope, placeholder, help). */
struct bg_options {
	const char *name; /* of the filter */
	bool from_daemon; /* which alone may build a followed filter */
	bool unarmed;	  /* build only a new filter (else EEXIST), and give it no lease */
#define OPTION(field, name, kind, scope, placeholder, help) bg_option_##kind field;
#include "base/options.def"
#undef OPTION
};

struct bg_option {
	const char *name, *placeholder, *help; /* a flag has no placeholder */
	unsigned scope;
	size_t offset;
	int (*parse)(const struct bg_option *option, const char *text, void *field);
};

/* Ends with a row without a name. */
extern const struct bg_option bg_option_table[];

/* NULL if no option of that name belongs to any of the scopes. */
const struct bg_option *bg_option_find(const char *name, unsigned scopes);

/* Text values are not copied. */
int bg_option_set(struct bg_options *options, const struct bg_option *option, const char *text);

/* The word for a value of a choice option. */
struct bg_phrase bg_choice_word(const char *option, unsigned value);

#endif
