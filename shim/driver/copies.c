/*
 * Linear copies and fills. A program that maps spilled handles beside the card's own, as PyTorch's
 * expandable segments do, has seams that no probe has vouched for. So its calls are cut at them.
 */
#include "memory/account.h"
#include "memory/blocks.h"
#include "vendor/driver.h"

/* Evaluates to the status of `piece`, which is made for each `part` bytes from `done` on. */
#define IN_PIECES(to, from, bytes, piece)                                                          \
    ({                                                                                             \
        int status_;                                                                               \
        size_t done = 0, part;                                                                     \
        do {                                                                                       \
            part = gs_account_most_spilled() ? before_seam(to, from, done, bytes) : (bytes);       \
            status_ = (piece);                                                                     \
        } while (status_ == CUDA_SUCCESS && (done += part) < (bytes));                             \
        status_;                                                                                   \
    })

static size_t before_seam(CUdeviceptr to, CUdeviceptr from, size_t done, size_t bytes)
{
    return gs_min(gs_blocks_before_seam(to + done, bytes - done),
                  gs_blocks_before_seam(from + done, bytes - done));
}

int gs_hook_cuMemcpy(struct gs_call *call, CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    gs_type_cuMemcpy *real = gs_real_function(call);
    return IN_PIECES(to, from, bytes, real(to + done, from + done, part));
}

int gs_hook_cuMemcpyAsync(struct gs_call *call, CUdeviceptr to, CUdeviceptr from, size_t bytes,
                          void *stream)
{
    gs_type_cuMemcpyAsync *real = gs_real_function(call);
    return IN_PIECES(to, from, bytes, real(to + done, from + done, part, stream));
}

int gs_hook_cuMemcpyHtoD_v2(struct gs_call *call, CUdeviceptr to, const void *from, size_t bytes)
{
    gs_type_cuMemcpyHtoD_v2 *real = gs_real_function(call);
    return IN_PIECES(to, to, bytes, real(to + done, (const void *)((uintptr_t)from + done), part));
}

int gs_hook_cuMemcpyHtoDAsync_v2(struct gs_call *call, CUdeviceptr to, const void *from,
                                 size_t bytes, void *stream)
{
    gs_type_cuMemcpyHtoDAsync_v2 *real = gs_real_function(call);
    return IN_PIECES(to, to, bytes,
                     real(to + done, (const void *)((uintptr_t)from + done), part, stream));
}

int gs_hook_cuMemcpyDtoH_v2(struct gs_call *call, void *to, CUdeviceptr from, size_t bytes)
{
    gs_type_cuMemcpyDtoH_v2 *real = gs_real_function(call);
    return IN_PIECES(from, from, bytes, real((void *)((uintptr_t)to + done), from + done, part));
}

int gs_hook_cuMemcpyDtoHAsync_v2(struct gs_call *call, void *to, CUdeviceptr from, size_t bytes,
                                 void *stream)
{
    gs_type_cuMemcpyDtoHAsync_v2 *real = gs_real_function(call);
    return IN_PIECES(from, from, bytes,
                     real((void *)((uintptr_t)to + done), from + done, part, stream));
}

int gs_hook_cuMemcpyPeer(struct gs_call *call, CUdeviceptr to, void *to_context, CUdeviceptr from,
                         void *from_context, size_t bytes)
{
    gs_type_cuMemcpyPeer *real = gs_real_function(call);
    return IN_PIECES(to, from, bytes, real(to + done, to_context, from + done, from_context, part));
}

int gs_hook_cuMemcpyPeerAsync(struct gs_call *call, CUdeviceptr to, void *to_context,
                              CUdeviceptr from, void *from_context, size_t bytes, void *stream)
{
    gs_type_cuMemcpyPeerAsync *real = gs_real_function(call);
    return IN_PIECES(to, from, bytes,
                     real(to + done, to_context, from + done, from_context, part, stream));
}

/* A fill counts in elements. One that is misaligned, or too large, goes to the driver as it is. */
static size_t elements_before_seam(CUdeviceptr to, size_t count, size_t element)
{
    return gs_account_most_spilled() && to % element == 0 && count <= SIZE_MAX / element
               ? gs_blocks_before_seam(to, count * element) / element
               : count;
}

#define FILL_HOOKS(plain, asynchronous, type)                                                      \
    int gs_hook_##plain(struct gs_call *call, CUdeviceptr to, type value, size_t count)            \
    {                                                                                              \
        gs_type_##plain *real = gs_real_function(call);                                            \
        return FILL(to, count, type, real(to, value, part));                                       \
    }                                                                                              \
    int gs_hook_##asynchronous(struct gs_call *call, CUdeviceptr to, type value, size_t count,     \
                               void *stream)                                                       \
    {                                                                                              \
        gs_type_##asynchronous *real = gs_real_function(call);                                     \
        return FILL(to, count, type, real(to, value, part, stream));                               \
    }                                                                                              \
    GS_SAME_HOOK(plain##_ptds, plain);                                                             \
    GS_SAME_HOOK(asynchronous##_ptsz, asynchronous)

/* Evaluates to the status of `piece`, which is made for each `part` elements from `to` on. */
#define FILL(to, count, type, piece)                                                               \
    ({                                                                                             \
        int status_;                                                                               \
        size_t part;                                                                               \
        do {                                                                                       \
            part = elements_before_seam(to, count, sizeof(type));                                  \
            status_ = (piece);                                                                     \
            (to) += part * sizeof(type);                                                           \
        } while (status_ == CUDA_SUCCESS && ((count) -= part));                                    \
        status_;                                                                                   \
    })

FILL_HOOKS(cuMemsetD8_v2, cuMemsetD8Async, unsigned char);
FILL_HOOKS(cuMemsetD16_v2, cuMemsetD16Async, unsigned short);
FILL_HOOKS(cuMemsetD32_v2, cuMemsetD32Async, unsigned);

GS_SAME_HOOK(cuMemcpy_ptds, cuMemcpy);
GS_SAME_HOOK(cuMemcpyDtoD_v2, cuMemcpy);
GS_SAME_HOOK(cuMemcpyDtoD_v2_ptds, cuMemcpy);
GS_SAME_HOOK(cuMemcpyAsync_ptsz, cuMemcpyAsync);
GS_SAME_HOOK(cuMemcpyDtoDAsync_v2, cuMemcpyAsync);
GS_SAME_HOOK(cuMemcpyDtoDAsync_v2_ptsz, cuMemcpyAsync);
GS_SAME_HOOK(cuMemcpyHtoD_v2_ptds, cuMemcpyHtoD_v2);
GS_SAME_HOOK(cuMemcpyHtoDAsync_v2_ptsz, cuMemcpyHtoDAsync_v2);
GS_SAME_HOOK(cuMemcpyDtoH_v2_ptds, cuMemcpyDtoH_v2);
GS_SAME_HOOK(cuMemcpyDtoHAsync_v2_ptsz, cuMemcpyDtoHAsync_v2);
GS_SAME_HOOK(cuMemcpyPeer_ptds, cuMemcpyPeer);
GS_SAME_HOOK(cuMemcpyPeerAsync_ptsz, cuMemcpyPeerAsync);
