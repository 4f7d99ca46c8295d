#include "guard/address.h"
#include "guard/attach.h"
#include "guard/protocol.h"

static int tend(const struct bg_options *options, const char *root, bool repair)
{
	struct bg_guard guard = {.protocol = options->protocol};
	struct bg_interface interface;
	struct bg_guards guards;
	int slot, result = 0;

	if (bg_parse_endpoint(options->listen, &guard.listen, &guard.port) ||
	    bg_interface_find(&interface, options->iface) ||
	    bg_guards_open(&guards, root, &interface))
		return -1;
	slot = bg_guards_find(&guards, &guard);
	if (slot >= 0 && guards.slots[slot].protocol == options->protocol) {
		guard = guards.slots[slot];
		result = bg_protocol_of(&guard)->tend(&guards, &guard, options, repair);
	}
	bg_guards_close(&guards);
	return result;
}

/* Looking takes no lock, so a slow server holds up nothing else. A repair must not race a detach.
 */
int bg_tend_guard(const struct bg_options *options)
{
	const struct bg_protocol *protocol = bg_protocol(options->protocol);
	const char *root = bg_pin_root(options->pin_root);
	int result = protocol && protocol->tend ? tend(options, root, false) : 0, lock;

	if (result <= 0)
		return result;
	lock = bg_root_lock(root);
	if (lock < 0)
		return -1;
	result = tend(options, root, true);
	bg_root_unlock(root, lock);
	return result;
}
