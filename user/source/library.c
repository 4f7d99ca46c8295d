#include "source/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "base/error.h"

static int fill_table(const struct bg_library *library)
{
	void *handle = dlopen(library->file, RTLD_LAZY), **function = library->table;
	bool found = handle;

	for (const char *name = library->names; found && *name; name += strlen(name) + 1) {
		*function = dlsym(handle, name);
		found = *function++;
	}
	if (!found)
		return bg_fail("%s; install or upgrade the package %s", dlerror(),
			       library->package);
	return library->prepare ? library->prepare() : 0;
}

int bg_library_open(struct bg_library *library)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	bool ready;

	pthread_mutex_lock(&lock);
	ready = library->ready = library->ready || !fill_table(library);
	pthread_mutex_unlock(&lock);
	return ready ? 0 : -1;
}
