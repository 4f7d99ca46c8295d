#include "filter/store.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

int bg_name_verify(const char *name)
{
	size_t len = strlen(name);

	errno = EINVAL;
	if (!len || len >= BG_NAME_SIZE || name[strspn(name, NAME_BYTES)])
		return bg_fail("'%.80s' cannot name a filter: use 1 to %d letters, digits, - and _",
			       name, BG_NAME_SIZE - 1);
	return 0;
}

/* Zero on failure. A bpffs does not use a number twice. */
static u64 state_inode(const struct bg_store *store)
{
	struct stat pin;

	return stat(bg_path("%s/state", store->folder.text).text, &pin) ? 0 : pin.st_ino;
}

int bg_store_open(struct bg_store *store, const char *root, const char *name)
{
	*store = (struct bg_store){.folder = bg_path("%s/filters/%s", root, name)};
	if (bg_name_verify(name))
		return -1;
	store->inode = state_inode(store);
	store->state = bg_pin_memory(store->folder.text, "state", sizeof(*store->state));
	if (!store->state && errno == ENOENT) {
		if (!bg_root_verify(root))
			bg_set_error("there is no filter named '%s'; `bloomgate load %s SOURCE` "
				     "makes it",
				     name, name);
		errno = ENOENT;
	}
	if (!store->state)
		return -1;
	if (bg_layout_verify(store->state->layout, store->folder.text)) {
		bg_store_close(store);
		return -1;
	}
	return 0;
}

/* A process that has given up its privileges since it opened the filter cannot tell. */
bool bg_store_look_for_pin(struct bg_store *store, u64 tick)
{
	u64 inode = state_inode(store);
	bool pinned = inode ? inode == store->inode : errno != ENOENT;

	if (pinned)
		__atomic_store_n(&store->seen_at, tick, __ATOMIC_RELAXED);
	else
		__atomic_store_n(&store->unpinned, true, __ATOMIC_SEQ_CST);
	return pinned;
}

int bg_store_open_journal(struct bg_store *store)
{
	struct bpf_map_info info = {0};
	struct bg_journal *journal = &store->journal;
	u32 info_len = sizeof(info);
	int fd = bg_pin_open(store->folder.text, "journal");

	if (fd < 0)
		return -1;
	bpf_obj_get_info_by_fd(fd, &info, &info_len);
	journal->head = &store->state->journal_head;
	journal->size = info.max_entries;
	journal->entries = bg_map_memory(fd, journal->size * sizeof(*journal->entries));
	close(fd);
	return journal->entries ? 0 : -1;
}

void bg_store_close(struct bg_store *store)
{
	if (store->journal.entries)
		munmap(store->journal.entries,
		       store->journal.size * sizeof(*store->journal.entries));
	if (store->state)
		munmap(store->state, sizeof(*store->state));
	store->journal.entries = NULL;
	store->state = NULL;
}

struct bg_phrase bg_generation_pin(u32 number)
{
	struct bg_phrase name;

	snprintf(name.text, sizeof(name.text), "generation-%u", number);
	return name;
}
