#include "forwarder.h"

#include "common/stubs.h"
#include "release.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char sub_library[PATH_MAX];

/* By path, since a sanitizer's dlopen ignores our run path; now, since the program may chdir. */
__attribute__((constructor)) static void locate_sub_library(void)
{
    Dl_info self;
    char *path = dladdr(sub_library, &self) ? realpath(self.dli_fname, NULL) : NULL;
    if (!path)
        return;
    *strrchr(path, '/') = '\0';
    snprintf(sub_library, sizeof sub_library, "%s/libcudnn_cnn.so.%d", path, dnn_release.major);
    free(path);
}

void *dnn_forwarded(void *_Atomic *cache, const char *name)
{
    void *function = *cache;
    if (function)
        return function;

    void *library = dlopen(sub_library, RTLD_NOW | RTLD_LOCAL);
    function = library ? dlsym(library, name) : NULL;
    if (!function) {
        fprintf(stderr, "gpusim: cannot load %s from %s\n", name, sub_library);
        abort();
    }
    *cache = function;
    return function;
}

int sim_unsupported(const char *name)
{
    void *_Atomic uncached;
    atomic_init(&uncached, NULL);
    int (*stub)(void) = dnn_forwarded(&uncached, name);
    return stub();
}
