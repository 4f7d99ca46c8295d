#include "maps.h"

#include <bpf/bpf.h>
#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

#include "fuzz.h"

#define MAPS_MAX 64

struct host_map {
	struct bpf_map_info info;
	u32 count;
	void **keys, **values; /* an array has no keys */
};

/* A map's variable holds no data, so its first word is free to point to the copy. */
static struct host_map *map_of(void *variable)
{
	return *(struct host_map **)variable;
}

static void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	require(memory);
	return memory;
}

static struct host_map *copy_map(u32 id);

static void *copy_value(const struct host_map *map, int fd, u32 index)
{
	struct host_map **inner;
	void *value;
	u32 id;

	if (map->info.type == BPF_MAP_TYPE_ARRAY_OF_MAPS) {
		if (bpf_map_lookup_elem(fd, &index, &id))
			return NULL;
		inner = allocate(1, sizeof(void *));
		*inner = copy_map(id);
		return inner;
	}
	value = allocate(1, map->info.value_size);
	if (map->info.type == BPF_MAP_TYPE_ARRAY)
		require(!bpf_map_lookup_elem(fd, &index, value));
	return value;
}

static struct host_map *copy_map(u32 id)
{
	struct host_map *map = allocate(1, sizeof(*map));
	int fd = bpf_map_get_fd_by_id(id);

	require(!bpf_obj_get_info_by_fd(fd, &map->info, &(u32){sizeof(map->info)}));
	map->values = allocate(map->info.max_entries + 1, sizeof(void *));
	switch (map->info.type) {
	case BPF_MAP_TYPE_ARRAY:
	case BPF_MAP_TYPE_PERCPU_ARRAY:
	case BPF_MAP_TYPE_ARRAY_OF_MAPS:
		for (; map->count < map->info.max_entries; map->count++)
			map->values[map->count] = copy_value(map, fd, map->count);
		break;
	default:
		map->keys = allocate(map->info.max_entries + 1, sizeof(void *));
	}
	close(fd);
	return map;
}

void host_copy_maps(int program)
{
	static struct host_map *copies[MAPS_MAX];
	u32 ids[MAPS_MAX];
	struct bpf_prog_info info = {.nr_map_ids = MAPS_MAX, .map_ids = (uintptr_t)ids};

	require(!bpf_obj_get_info_by_fd(program, &info, &(u32){sizeof(info)}));
	for (u32 i = 0; i < info.nr_map_ids; i++) {
		struct host_map **variable;

		copies[i] = copy_map(ids[i]);
		/* A target that includes only some of the headers lacks the others' maps. */
		variable = dlsym(RTLD_DEFAULT, copies[i]->info.name);
		if (variable)
			*variable = copies[i];
	}
}

/* The key's place, or one past the last. */
static u32 find(const struct host_map *map, const void *key)
{
	u32 place = 0;

	if (!map->keys)
		return BG_MIN(*(const u32 *)key, map->count);
	while (place < map->count && memcmp(map->keys[place], key, map->info.key_size) != 0)
		place++;
	return place;
}

void *host_map_lookup(void *variable, const void *key)
{
	return map_of(variable)->values[find(map_of(variable), key)];
}

long host_map_update(void *variable, const void *key, const void *value, u64 flags)
{
	struct host_map *map = map_of(variable);
	u32 place = find(map, key);

	if (flags & (place < map->count ? BPF_NOEXIST : BPF_EXIST))
		return place < map->count ? -EEXIST : -ENOENT;
	if (place == map->info.max_entries)
		return -E2BIG;
	if (place == map->count) {
		map->keys[place] = memcpy(allocate(1, map->info.key_size), key, map->info.key_size);
		map->values[map->count++] = allocate(1, map->info.value_size);
	}
	memcpy(map->values[place], value, map->info.value_size);
	return 0;
}

long host_map_delete(void *variable, const void *key)
{
	struct host_map *map = map_of(variable);
	u32 place = find(map, key);

	if (!map->keys || place == map->count)
		return -ENOENT;
	free(map->keys[place]);
	free(map->values[place]);
	map->keys[place] = map->keys[--map->count];
	map->values[place] = map->values[map->count];
	map->values[map->count] = NULL;
	return 0;
}

void host_map_clear(void *variable)
{
	struct host_map *map = map_of(variable);

	while (map->keys && map->count)
		host_map_delete(variable, map->keys[0]);
	for (u32 i = 0; i < map->count; i++)
		memset(map->values[i], 0, map->info.value_size);
}
