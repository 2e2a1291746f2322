#include "library.h"

#include "base/text.h"
#include "settings/settings.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#ifdef __aarch64__
#define TRIPLET "aarch64-linux-gnu"
#else
#define TRIPLET "x86_64-linux-gnu"
#endif

static char *find_near(const char *command)
{
    static const char *const folders[] = {"", "../lib/", "../lib64/", ("../lib/" TRIPLET "/")};
    char real[PATH_MAX], *found = NULL;
    if (!command || !strchr(command, '/') || !realpath(command, real))
        return NULL;
    for (size_t i = 0; !found && i < GS_COUNT(folders); i++) {
        struct gs_text path = GS_TEXT(PATH_MAX);
        gs_text_add(&path, "%.*s%s" LIBRARY_NAME, (int)(gs_file_name(real) - real), real,
                    folders[i]);
        found = realpath(path.data, NULL);
    }
    return found;
}

/* There may be no /proc, and under `ld.so gpushim` the kernel knows only of the loader. */
static char *find_near_command(void)
{
    const char *names[] = {"/proc/self/exe", (const char *)getauxval(AT_EXECFN),
                           program_invocation_name};
    char *found = NULL;
    for (size_t i = 0; !found && i < GS_COUNT(names); i++)
        found = find_near(names[i]);
    return found;
}

static char *find_as_the_loader_would(void)
{
    void *handle = dlopen(LIBRARY_NAME, RTLD_LAZY | RTLD_LOCAL);
    struct link_map *map = NULL;
    char *found =
        handle && dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 ? realpath(map->l_name, NULL) : NULL;
    if (!found)
        gs_say_always("cannot find " LIBRARY_NAME " beside this command, in ../lib from it, or on "
                      "the loader's path. Keep the two together when you copy them");
    return found;
}

char *find_library(void)
{
    char *path = find_near_command();
    if (!path)
        return find_as_the_loader_would();
    /* The loader would skip a preload that it cannot use, and the job would run with no limit. */
    if (dlopen(path, RTLD_LAZY | RTLD_LOCAL))
        return path;
    gs_say_always("cannot load the library: %s", dlerror());
    free(path);
    return NULL;
}
