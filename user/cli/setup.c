#include <string.h>

#include "cli/command.h"
#include "daemon/feed.h"
#include "state.h"

int bg_setup_command(struct bg_options *options, char **operands)
{
	struct bg_config *config = bg_config_load(operands[0], options->pin_root);
	const struct bg_options *filters[BG_FILTERS_MAX];
	const struct bg_section *chosen = NULL;
	size_t count = 0;
	int result = 0;

	if (!config)
		return -1;
	bg_for_each_section(section, config, BG_SECTION_FILTER)
		if (!chosen && section->options.new_keys == BG_NEW_KEYS_FOLLOWED &&
		    (!options->only || !strcmp(section->name, options->only)))
			chosen = section;
	if (!chosen)
		result = bg_fail(
			"%s has no filter %s%swith `new-keys = followed`, so no SQL is needed",
			operands[0], options->only ? options->only : "", options->only ? " " : "");
	bg_for_each_section(section, config, BG_SECTION_FILTER) {
		if (result || section->options.new_keys != BG_NEW_KEYS_FOLLOWED)
			continue;
		if (bg_sections_agree_on(section, chosen, "source"))
			filters[count++] = &section->options;
		else if (!options->only)
			result = bg_fail("filters '%s' and '%s' have different sources; choose the "
					 "database with --filter NAME",
					 chosen->name, section->name);
	}
	if (!result)
		bg_feed_kind_of(&chosen->options)
			->print_setup(stdout, filters, count, options->remove);
	bg_config_release(config);
	return result;
}
