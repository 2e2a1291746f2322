/*
 * libcudnn.so.8 and .9 hold no code of their own. At a function's first call they open a
 * sub-library and ask dlsym for the same name, as the real ones do.
 */
#ifndef GPUSIM_CUDNN_FORWARDER_H
#define GPUSIM_CUDNN_FORWARDER_H

#include <cudnn.h>

void *dnn_forwarded(void *_Atomic *cache, const char *name);

/* forwarders.awk writes a function for each prototype of cudnn.h, which calls this. */
#define REAL(name)                                                                                 \
    ({                                                                                             \
        static void *_Atomic cache;                                                                \
        (__typeof__(name) *)dnn_forwarded(&cache, #name);                                          \
    })

#endif
