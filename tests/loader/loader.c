/* A program that links none of CUDA, and checks that the loader behaves as without the shim. */
#include "loader.h"
#include "client.h"

#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((weak)) int cufftCreate(int *plan);
__attribute__((weak)) int cudnnCreate(void **handle);

static void *open_local(const char *name)
{
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        errx(2, "%s", dlerror());
    return library;
}

#define FUNCTION(library, name) ((__typeof__(&(name)))dlsym(library, #name))

static const char *owner(const void *address)
{
    Dl_info info;
    return address && dladdr(address, &info) ? strrchr(info.dli_fname, '/') + 1 : "nothing";
}

/* An old glibc's does not. */
static bool next_sets_dlerror(void)
{
    return !dlsym(RTLD_NEXT, "no_such_name") && dlerror();
}

static void next_keeps_its_caller(char **arguments)
{
    (void)arguments;
    EXPECT(strcmp(FUNCTION(RTLD_NEXT, whose)(), "middle") == 0);
    for (int repeat = 0; repeat < 2; repeat++)
        EXPECT(strcmp(((__typeof__(&whose))middle_next("whose"))(), "next") == 0);
    EXPECT(middle_next("cuInit") == NULL && (dlerror() || !next_sets_dlerror()));
}

static void default_keeps_its_caller(char **arguments)
{
    (void)arguments;
    __typeof__(&plugin_default) look_up = FUNCTION(open_local("libplugin.so"), plugin_default);
    EXPECT(dlsym(RTLD_DEFAULT, "gpusim_resolve") == NULL);
    EXPECT(dlsym(RTLD_DEFAULT, "cuInit") == NULL);
    EXPECT(look_up("gpusim_resolve") != NULL);
    puts(owner(look_up("cuMemAlloc_v2")));
    EXPECT(dlerror() == NULL);
}

static void absent_stays_absent(char **arguments)
{
    (void)arguments;
    void *const scopes[] = {RTLD_DEFAULT, RTLD_NEXT, dlopen(NULL, RTLD_NOW),
                            open_local("libm.so.6")};
    const char *const names[] = {"cuInit", "cuGetProcAddress_v2", "cufftCreate", "cudnnCreate",
                                 "cube"};
    for (size_t i = 0; i < COUNT(scopes); i++)
        for (size_t j = 0; j < COUNT(names); j++) {
            EXPECT(dlsym(scopes[i], names[j]) == NULL);
            const char *error = dlerror();
            EXPECT(error ? strstr(error, names[j]) != NULL
                         : scopes[i] == RTLD_NEXT && !next_sets_dlerror());
        }
    EXPECT(!cufftCreate && !cudnnCreate);
}

/* Prints the status of a linked allocation, which is the first CUDA call of the process. */
static void leaves_no_trace(char **arguments)
{
    (void)arguments;
    __typeof__(&plugin_allocate) allocate = FUNCTION(open_local("libplugin.so"), plugin_allocate);
    EXPECT(dlopen("libpending.so", RTLD_NOW) == NULL);
    errno = EDOM;
    int status = allocate();
    EXPECT_EQUAL(errno, EDOM);
    const char *error = dlerror();
    EXPECT(error && strstr(error, "libpending.so"));
    printf("status=%s\n", DRIVER_STATUS(status));
}

static void print_owner(char **arguments)
{
    puts(owner(dlsym(open_local(arguments[0]), arguments[1])));
}

static void load_side_by_side(char **arguments)
{
    for (; *arguments; arguments++) {
        void *plugin = open_local(*arguments);
        printf("version=%d work_area_mib=%ld\n", FUNCTION(plugin, fft_version)(),
               FUNCTION(plugin, fft_work_area)() >> 20);
    }
}

/* The first library can really be unloaded, and the filler takes its addresses if it is. */
static void reload(char **arguments)
{
    for (int round = 0; round < 2; round++) {
        void *plugin = open_local(arguments[0]);
        printf("%d\n", FUNCTION(plugin, fft_version)());
        dlclose(plugin);
        open_local("libplugin.so");
    }
}

static void *look_up_for_ever(void *driver)
{
    while (dlsym(driver, "cuMemAlloc_v2"))
        continue;
    return NULL;
}

/* A child that inherited the loader's lock from our lookup would hang in its dlopen. */
static void fork_during_lookups(char **arguments)
{
    (void)arguments;
    pthread_t thread;
    EXPECT_EQUAL(pthread_create(&thread, NULL, look_up_for_ever, open_local("libcuda.so.1")), 0);
    for (int round = 0, status; round < 200; round++) {
        if (fork() == 0) {
            alarm(20);
            _exit(!dlopen("libresolv.so.2", RTLD_NOW));
        }
        EXPECT(wait(&status) > 0 && status == 0);
    }
    _exit(0);
}

/* LIBRARY... are each loaded, used and unloaded. What they allocated stays. */
static void allocate_in_each(char **arguments)
{
    for (; *arguments; arguments++) {
        void *plugin = open_local(*arguments);
        printf("status=%s\n", DRIVER_STATUS(FUNCTION(plugin, plugin_allocate)()));
        EXPECT_EQUAL(dlclose(plugin), 0);
        EXPECT(!dlopen(*arguments, RTLD_NOW | RTLD_NOLOAD));
    }
}

/* A program may open the library itself for gpushim.h, and keep a pointer after closing it. */
static void reopen_shim(char **arguments)
{
    for (int round = 0; round < 2; round++) {
        void *shim = open_local(arguments[0]);
        const char *(*version)(void) = dlsym(shim, "gpushim_version");
        EXPECT_EQUAL(dlclose(shim), 0);
        puts(version());
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct client_case cases[] = {
        {"next", next_keeps_its_caller},
        {"default", default_keeps_its_caller},
        {"absent", absent_stays_absent},
        {"no-trace", leaves_no_trace},
        {"owner", print_owner},
        {"side-by-side", load_side_by_side},
        {"reload", reload},
        {"allocate-in-each", allocate_in_each},
        {"reopen-shim", reopen_shim},
        {"fork", fork_during_lookups},
    };
    return client_main(argv, cases, COUNT(cases));
}
