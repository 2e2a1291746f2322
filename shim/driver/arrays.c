/* Arrays and mipmaps, which a context owns. */
#include "driver/array_size.h"
#include "driver/finish.h"
#include "vendor/driver.h"

/* No card takes a longer side. */
#define LONGEST_SIDE 131072

struct request {
    struct gs_call *call;
    void **array;
    const void *descriptor;
    unsigned levels;
};

static int created(const struct request *r, struct gs_block *block, int status)
{
    block->handle = status == CUDA_SUCCESS && r->array ? (uintptr_t)*r->array : 0;
    return status;
}

static int create_array(const void *request, struct gs_block *block)
{
    const struct request *r = request;
    gs_type_cuArrayCreate *real = gs_real_function(r->call);
    return created(r, block, real(r->array, r->descriptor));
}

static int create_mipmap(const void *request, struct gs_block *block)
{
    const struct request *r = request;
    return created(r, block,
                   gs_real_cuMipmappedArrayCreate(gs_driver(), r->array, r->descriptor, r->levels));
}

static int destroy_array(uint64_t array)
{
    return gs_real_cuArrayDestroy(gs_driver(), (void *)(uintptr_t)array);
}

static int destroy_mipmap(uint64_t mipmap)
{
    return gs_real_cuMipmappedArrayDestroy(gs_driver(), (void *)(uintptr_t)mipmap);
}

static const struct gs_route_calls calls[] = {
    [GS_BLOCK_ARRAY] = {create_array, destroy_array},
    [GS_BLOCK_MIPMAP] = {create_mipmap, destroy_mipmap},
};

/* `shape` is the caller's descriptor in its widest form, or NULL if there is none. */
static int create(enum gs_block_kind kind, const struct request *r,
                  const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    struct gs_allocation allocation;
    gs_allocation_in_context(&allocation, kind, shape ? gs_array_size(shape, r->levels) : 0);
    bool looks_right = r->array && shape && gs_array_looks_right(shape) &&
                       shape->Width <= LONGEST_SIDE && shape->Height <= LONGEST_SIDE &&
                       shape->Depth <= LONGEST_SIDE;
    return gs_serve_block(r->call, &allocation, &calls[kind], r, looks_right);
}

#define WIDENED(given, depth, flags)                                                               \
    ((given) ? &(CUDA_ARRAY3D_DESCRIPTOR){(given)->Width, (given)->Height, (depth),                \
                                          (given)->Format, (given)->NumChannels, (flags)}          \
             : NULL)

int gs_hook_cuArray3DCreate_v2(struct gs_call *call, void **array, const void *descriptor)
{
    return create(GS_BLOCK_ARRAY, &(struct request){call, array, descriptor, 1}, descriptor);
}

int gs_hook_cuArrayCreate_v2(struct gs_call *call, void **array, const void *descriptor)
{
    const CUDA_ARRAY_DESCRIPTOR *given = descriptor;
    return create(GS_BLOCK_ARRAY, &(struct request){call, array, given, 1}, WIDENED(given, 0, 0));
}

int gs_hook_cuArray3DCreate(struct gs_call *call, void **array, const void *descriptor)
{
    const CUDA_ARRAY3D_DESCRIPTOR_v1 *given = descriptor;
    return create(GS_BLOCK_ARRAY, &(struct request){call, array, given, 1},
                  WIDENED(given, given->Depth, given->Flags));
}

int gs_hook_cuArrayCreate(struct gs_call *call, void **array, const void *descriptor)
{
    const CUDA_ARRAY_DESCRIPTOR_v1 *given = descriptor;
    return create(GS_BLOCK_ARRAY, &(struct request){call, array, given, 1}, WIDENED(given, 0, 0));
}

int gs_hook_cuMipmappedArrayCreate(struct gs_call *call, void **mipmap, const void *descriptor,
                                   unsigned levels)
{
    return create(GS_BLOCK_MIPMAP, &(struct request){call, mipmap, descriptor, levels}, descriptor);
}

static int destroy(enum gs_block_kind kind, const void *array)
{
    struct gs_block block;
    bool is_charged = gs_ledger_take(kind, (uintptr_t)array, 0, &block);
    int status = calls[kind].free((uintptr_t)array);
    if (is_charged)
        gs_ledger_settle(&block, status == CUDA_SUCCESS);
    return status;
}

int gs_hook_cuArrayDestroy(struct gs_call *call, void *array)
{
    (void)call;
    return destroy(GS_BLOCK_ARRAY, array);
}

int gs_hook_cuMipmappedArrayDestroy(struct gs_call *call, void *mipmap)
{
    (void)call;
    return destroy(GS_BLOCK_MIPMAP, mipmap);
}
