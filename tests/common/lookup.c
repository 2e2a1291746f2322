/* How a NAME-dlopen client finds each function: its prefix gives the library to ask. */
#include "client.h"

#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static const char *setting(const char *variable, const char *fallback)
{
    const char *value = getenv(variable);
    return value && *value ? value : fallback;
}

static void *look_up(const char *stem, const char *major, const char *name)
{
    char soname[64];
    snprintf(soname, sizeof soname, "%s.so.%s", stem, major);
    void *library = dlopen(soname, RTLD_NOW | RTLD_LOCAL);
    void *function = library ? dlsym(library, name) : NULL;
    if (!function)
        errx(2, "%s", dlerror());
    return function;
}

void *client_exported(const char *name)
{
    return look_up("libcuda", "1", name);
}

static void *ask_driver(const char *name, bool second_form)
{
    char base[96];
    snprintf(base, sizeof base, "%.*s", (int)strcspn(name, "_"), name);
    cuuint64_t flags = strstr(name, "_pt") ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0;
    /* Later versions give cuCtxCreate other arguments than the header's. */
    int version = strcmp(base, "cuCtxCreate") == 0
                      ? 11030
                      : (int)client_size(setting("CUDA_VERSION_ASKED", "12000"));
    void *function = NULL;
    if (second_form) {
        CUresult (*ask)(const char *, void **, int, cuuint64_t, void *) =
            look_up("libcuda", "1", "cuGetProcAddress_v2");
        ask(base, &function, version, flags, NULL);
    } else {
        CUresult (*ask)(const char *, void **, int, cuuint64_t) =
            look_up("libcuda", "1", "cuGetProcAddress");
        ask(base, &function, version, flags);
    }
    if (!function)
        errx(2, "cuGetProcAddress does not know %s", base);
    return function;
}

static void *find(const char *name)
{
    if (starts_with(name, "cufft") || starts_with(name, "__cufft"))
        return look_up("libcufft", setting("CUFFT_MAJOR", "11"), name);
    if (starts_with(name, "cudnn"))
        return look_up("libcudnn", setting("CUDNN_MAJOR", "9"), name);
    if (starts_with(name, "cublas"))
        return look_up("libcublas", "12", name);
    if (starts_with(name, "cusolver"))
        return look_up("libcusolver", "11", name);
    if (starts_with(name, "cuda"))
        return look_up("libcudart", "12", name);
    if (starts_with(name, "nvml"))
        return look_up("libnvidia-ml", "1", name);
    const char *entry_point = setting("ENTRY_POINT", "dlsym");
    return starts_with(entry_point, "proc") ? ask_driver(name, strcmp(entry_point, "proc_v2") == 0)
                                            : look_up("libcuda", "1", name);
}

/* Names are literals, so their addresses will do as keys. */
void *client_find(const char *name)
{
    static __thread struct {
        const char *name;
        void *function;
    } cache[251];
    size_t slot = (uintptr_t)name % COUNT(cache);
    if (cache[slot].name != name) {
        cache[slot].function = find(name);
        cache[slot].name = name;
    }
    return cache[slot].function;
}
