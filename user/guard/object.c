#include "guard/object.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/pins.h"
#include "bloomgate.h"
#include "tc.skel.h"
#include "xdp.skel.h"

static int place_map(struct bpf_map *map, const char *root, const char *folder)
{
	const char *name = bpf_map__name(map);
	bool shared = !strcmp(name, "states") || !strcmp(name, "bitmaps");

	if (bpf_map__is_internal(map) || !strncmp(name, "scratch", strlen("scratch")))
		return 0;
	return bpf_map__set_pin_path(map, bg_path("%s/%s", shared ? root : folder, name).text);
}

struct bpf_object *bg_object_load(bool at_tc, const char *root, const char *folder)
{
	size_t size;
	const void *elf = at_tc ? tc_bpf__elf_bytes(&size) : xdp_bpf__elf_bytes(&size);
	struct bpf_object *object = bpf_object__open_mem(elf, size, NULL);
	struct bpf_map *map;
	bool failed = !object;

	if (object)
		bpf_object__for_each_map(map, object)
			failed = failed || place_map(map, root, folder);
	if (!failed && !bpf_object__load(object))
		return object;
	/* Without CAP_PERFMON the verifier finds fault with a program that is sound. */
	errno = errno == EACCES ? EPERM : errno;
	bg_set_errno_error("cannot load the %s program (BLOOMGATE_DEBUG=1 shows the kernel's log)",
			   at_tc ? "tc" : "XDP");
	bpf_object__close(object);
	return NULL;
}

int bg_object_program(const struct bpf_object *object, const char *name)
{
	return bpf_program__fd(bpf_object__find_program_by_name(object, name));
}
