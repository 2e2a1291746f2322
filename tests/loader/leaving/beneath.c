/*
 * Preloaded after gpushim, so that it stands for the real libraries. While the program has set
 * `leave`, each of these functions calls that in place of the real one.
 */
#include <dlfcn.h>
#include <stddef.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

extern void (*leave)(void);
void (*leave)(void);

#define BENEATH(name)                                                                              \
    int name(size_t a, size_t b, size_t c, size_t d, size_t e);                                    \
    int name(size_t a, size_t b, size_t c, size_t d, size_t e)                                     \
    {                                                                                              \
        if (leave)                                                                                 \
            leave();                                                                               \
        return ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))(a, b, c, d, e);                      \
    }

BENEATH(cuMemAlloc_v2)
BENEATH(cuMemFree_v2)
BENEATH(cuMemAllocAsync)
BENEATH(cuStreamSynchronize)
BENEATH(cufftPlan1d)
BENEATH(cufftGetVersion)
BENEATH(cuMemMap)
BENEATH(cuDevicePrimaryCtxRelease_v2)

/* The library opens the log so. */
int openat(int folder, const char *path, int flags, int mode);
int openat(int folder, const char *path, int flags, int mode)
{
    if (leave && strstr(path, ".jsonl"))
        leave();
    return (int)syscall(SYS_openat, folder, path, flags, mode);
}
