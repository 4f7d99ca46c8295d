#include <bpf/libbpf.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/pins.h"
#include "cli/command.h"

#define EXIT_ERROR 2
#define OPTIONS_MAX 128

static const struct command {
	const char *name, *operands, *summary;
	int fewest, most;
	unsigned scopes;
	bg_command *run;
} commands[] = {
	{"load", "NAME SOURCE", "build or rebuild a filter from a database or a file", 2, 2,
	 BG_FOR_SOURCE | BG_FOR_SIZE | BG_FOR_BUILD | BG_FOR_LOAD, bg_load_command},
	{"add", "NAME KEY...|-", "mark keys in a live filter", 2, INT_MAX, 0, bg_add_command},
	{"check", "NAME KEY...|-", "say of each key whether it may exist", 2, INT_MAX, BG_FOR_CHECK,
	 bg_check_command},
	{"audit", "NAME SOURCE", "check every key of a source against a filter", 2, 2,
	 BG_FOR_SOURCE | BG_FOR_AUDIT, bg_audit_command},
	{"plan", "[KEYS]", "size a filter for a count of keys, or the reverse", 0, 1,
	 BG_FOR_SIZE | BG_FOR_PLAN, bg_plan_command},
	{"remove", "NAME", "remove a filter", 1, 1, 0, bg_remove_command},
	{"attach", "IFACE", "guard a server, add a key pattern or change a guard", 1, 1,
	 BG_FOR_PLACE | BG_FOR_GUARD, bg_attach_command},
	{"detach", "IFACE", "remove guards, or one pattern", 1, 1, BG_FOR_PLACE, bg_detach_command},
	{"status", "", "show filters and guards (the default)", 0, 0, BG_FOR_STATUS,
	 bg_status_command},
	{"upgrade", "", "swap in this release's kernel programs", 0, 0, 0, bg_upgrade_command},
	{"setup", "CONFIG", "print the SQL that exact following needs", 1, 1, BG_FOR_SETUP,
	 bg_setup_command},
	{"run", "CONFIG", "follow databases, and serve BF.* and metrics", 1, 1, BG_FOR_RUN,
	 bg_run_command},
};

static int print_commands(void)
{
	puts("Usage: bloomgate [COMMAND] [OPTION]...\n\n"
	     "Stops requests for keys that do not exist, in the kernel.\n\nCommands:");
	for (size_t i = 0; i < BG_COUNT(commands); i++)
		printf("  %-8s%-15s%s\n", commands[i].name, commands[i].operands,
		       commands[i].summary);
	puts("\n`bloomgate COMMAND --help` lists a command's options; `bloomgate --version` the "
	     "release.");
	return 0;
}

static int print_options(const struct command *command)
{
	printf("Usage: bloomgate %s %s [OPTION]...\n\n%c%s.\n\nOptions:\n", command->name,
	       command->operands, command->summary[0] & ~' ', command->summary + 1);
	for (const struct bg_option *option = bg_option_table; option->name; option++)
		if (option->scope & (command->scopes | BG_FOR_ALL))
			printf("  --%s%s%s\n        %s\n", option->name,
			       option->placeholder ? " " : "",
			       option->placeholder ? option->placeholder : "", option->help);
	return 0;
}

/* The options of the scopes, for getopt_long(). Each yields its row's number past any character. */
static void list_options(struct option list[OPTIONS_MAX], unsigned scopes)
{
	*list++ = (struct option){"help", no_argument, NULL, 'h'};
	*list++ = (struct option){"version", no_argument, NULL, 'V'};
	for (const struct bg_option *option = bg_option_table; option->name; option++)
		if (option->scope & scopes)
			*list++ = (struct option){option->name, option->placeholder != NULL, NULL,
						  UCHAR_MAX + 1 + (int)(option - bg_option_table)};
	*list = (struct option){0};
}

/* The command is the first word that is not --pin-root or its value; without one, `status`. */
static char **find_command_word(char **words)
{
	while (*words && !strncmp(*words, "--pin-root", strlen("--pin-root")))
		words += strchr(*words, '=') || !words[1] ? 1 : 2;
	return *words && **words != '-' ? words : NULL;
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < BG_COUNT(commands); i++)
		if (!strcmp(commands[i].name, name))
			return &commands[i];
	return NULL;
}

static int run(const struct command *command, bool named, int count, char **words)
{
	struct bg_options options = {0};
	struct option list[OPTIONS_MAX];
	int found;

	list_options(list, command->scopes | BG_FOR_ALL);
	opterr = 0;
	while ((found = getopt_long(count, words, ":h", list, NULL)) != -1) {
		if (found == 'h')
			return named ? print_options(command) : print_commands();
		if (found == 'V')
			return puts("bloomgate " BG_VERSION) < 0;
		if (found == ':')
			return bg_fail("%s needs a value", words[optind - 1]);
		if (found == '?' && optopt && optopt <= UCHAR_MAX)
			return bg_fail(
				"there is no option -%c; put `--` before keys that begin with a "
				"hyphen",
				optopt);
		if (found == '?')
			return bg_fail("`%s` does not take %.*s; see `bloomgate %s --help`",
				       command->name, (int)strcspn(words[optind - 1], "="),
				       words[optind - 1], command->name);
		if (bg_option_set(&options, &bg_option_table[found - UCHAR_MAX - 1], optarg))
			return -1;
	}
	optind += named;
	if (count - optind < command->fewest || count - optind > command->most)
		return bg_fail("usage: bloomgate %s %s [OPTION]...; see `bloomgate %s --help`",
			       command->name, command->operands, command->name);
	options.pin_root = bg_pin_root(options.pin_root);
	return command->run(&options, words + optind);
}

static int dispatch(int count, char **words)
{
	char **word = find_command_word(words + 1);
	const struct command *command = find_command(word ? *word : "status");

	if (word && !strcmp(*word, "help"))
		return word[1] && find_command(word[1]) ? print_options(find_command(word[1]))
							: print_commands();
	if (!command)
		return bg_fail("there is no command '%s'; see `bloomgate --help`",
			       word ? *word : "");
	return run(command, word, count, words);
}

int main(int count, char **words)
{
	int status;

	if (!getenv("BLOOMGATE_DEBUG"))
		libbpf_set_print(NULL);
	status = dispatch(count, words);
	if ((fflush(stdout) || ferror(stdout)) && status >= 0)
		status = bg_fail_errno("cannot write the output");
	if (status >= 0)
		return status;
	bg_log("%s", bloomgate_error());
	return EXIT_ERROR;
}
