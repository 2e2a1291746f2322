/*
 * Preloaded after gpushim, so that it stands for the real libraries. While the program has set
 * `leave`, each of these functions calls that in place of the real one.
 */
#include <dlfcn.h>
#include <stddef.h>

extern void (*leave)(void);
void (*leave)(void);

#define BENEATH(name)                                                                              \
    int name(size_t a, size_t b, size_t c, size_t d);                                              \
    int name(size_t a, size_t b, size_t c, size_t d)                                               \
    {                                                                                              \
        if (leave)                                                                                 \
            leave();                                                                               \
        return ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))(a, b, c, d);                         \
    }

BENEATH(cuMemAlloc_v2)
BENEATH(cuMemFree_v2)
BENEATH(cuMemAllocAsync)
BENEATH(cuStreamSynchronize)
BENEATH(cufftPlan1d)
BENEATH(cufftGetVersion)
