/* The BPF objects that are built into this program. */
#ifndef BG_OBJECT_H
#define BG_OBJECT_H

#include <bpf/libbpf.h>

#include "base.h"

/*
 * Loads the XDP or the tc object on the maps that are pinned in the root and in an interface's
 * folder, and pins those that are missing. NULL on failure.
 */
struct bpf_object *bg_object_load(bool at_tc, const char *root, const char *folder);

int bg_object_program(const struct bpf_object *object, const char *name);

#endif
