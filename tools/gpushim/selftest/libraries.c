/* Finds the cuFFT or cuDNN that a job would most likely use. For most users it is in a wheel. */
#include "worker.h"

#include "../run/run.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>
#include <stdlib.h>

#define WHEELS "lib/python3*/*-packages/nvidia/*/lib/"

/* The tables list the oldest major first. `folder` is empty, or ends in a slash. */
static void *load_newest(const struct gs_api *api, const char *folder)
{
    void *handle = NULL;
    for (int i = api->library_count - 1; !handle && i >= 0; i--) {
        struct gs_text path = GS_TEXT(PATH_MAX);
        gs_text_add(&path, "%s%s", folder, api->libraries[i].soname);
        handle = dlopen(path.data, RTLD_LAZY | RTLD_LOCAL);
    }
    return handle;
}

static void add_literally(struct gs_text *pattern, const char *text)
{
    for (; *text; text++)
        gs_text_add(pattern, *text == '/' ? "%c" : "\\%c", *text);
}

/* `root` may hold the library itself, or be a toolkit, an environment or its site-packages. */
static void *load_under(const struct gs_api *api, const char *root)
{
    static const char *const places[] = {"", WHEELS, "nvidia/*/lib/", "lib64/", "lib/"};
    void *handle = NULL;
    for (size_t i = 0; root && *root && !handle && i < GS_COUNT(places); i++) {
        struct gs_text pattern = GS_TEXT((size_t)2 * PATH_MAX);
        glob_t found = {0};
        add_literally(&pattern, root);
        gs_text_add(&pattern, "/%s", places[i]);
        glob(pattern.data, 0, NULL, &found);
        for (size_t j = 0; !handle && j < found.gl_pathc; j++)
            handle = load_newest(api, found.gl_pathv[j]);
        globfree(&found);
    }
    return handle;
}

static void *load_beside_python(const struct gs_api *api)
{
    struct gs_text path = GS_TEXT(PATH_MAX);
    if (!run_locate_program("python3", &path))
        return NULL;
    gs_text_cut_to(&path, (size_t)(gs_file_name(path.data) - path.data));
    gs_text_add(&path, "..");
    return load_under(api, path.data);
}

/* The system's Python keeps its wheels in ~/.local or /usr/local, and not beside itself. */
static void *load_by_default(const struct gs_api *api)
{
    struct gs_text user = GS_TEXT(PATH_MAX);
    if (getenv("HOME"))
        gs_text_add(&user, "%s/.local", getenv("HOME"));
    const char *roots[] = {user.data, getenv("CUDA_HOME"), "/usr/local", "/usr/local/cuda"};
    void *handle = load_newest(api, "");
    if (!handle)
        handle = load_beside_python(api);
    for (size_t i = 0; !handle && i < GS_COUNT(roots); i++)
        handle = load_under(api, roots[i]);
    return handle;
}

void *selftest_load(const struct gs_api *api, char **folders, struct gs_text *path)
{
    struct link_map *map = NULL;
    void *handle = *folders ? NULL : load_by_default(api);
    for (; !handle && *folders; folders++)
        handle = load_under(api, *folders);
    if (handle && dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0)
        gs_text_add(path, "%s", map->l_name);
    return handle;
}
