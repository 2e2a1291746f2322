/* Arrays and mipmaps, which a context owns. The driver never says what one takes, so it is
 * estimated. */
#include "driver/serve.h"

/* Cards lay arrays out in tiles of at least this size. */
#define TILE_BYTES 64
#define TILE_ROWS 8
/* What even the smallest array is taken to occupy. */
#define SMALLEST_ARRAY_BYTES (64 * GS_KIB)

#define WIDEST_ELEMENT_BITS 128
/* No card takes a longer side. */
#define LONGEST_SIDE 131072
#define PER_CHANNEL true

/* Runs of consecutive formats. */
static const struct format {
    int first, last;
    unsigned bits;
    bool is_per_channel;
} formats[] = {
    {CU_AD_FORMAT_UNSIGNED_INT8, CU_AD_FORMAT_UNSIGNED_INT8, 8, PER_CHANNEL},
    {CU_AD_FORMAT_UNSIGNED_INT16, CU_AD_FORMAT_UNSIGNED_INT16, 16, PER_CHANNEL},
    {CU_AD_FORMAT_UNSIGNED_INT32, CU_AD_FORMAT_UNSIGNED_INT32, 32, PER_CHANNEL},
    {CU_AD_FORMAT_SIGNED_INT8, CU_AD_FORMAT_SIGNED_INT8, 8, PER_CHANNEL},
    {CU_AD_FORMAT_SIGNED_INT16, CU_AD_FORMAT_SIGNED_INT16, 16, PER_CHANNEL},
    {CU_AD_FORMAT_SIGNED_INT32, CU_AD_FORMAT_SIGNED_INT32, 32, PER_CHANNEL},
    {CU_AD_FORMAT_HALF, CU_AD_FORMAT_HALF, 16, PER_CHANNEL},
    {CU_AD_FORMAT_FLOAT, CU_AD_FORMAT_FLOAT, 32, PER_CHANNEL},
    {CU_AD_FORMAT_UNORM_INT8X1, CU_AD_FORMAT_UNORM_INT8X4, 8, PER_CHANNEL},
    {CU_AD_FORMAT_UNORM_INT16X1, CU_AD_FORMAT_UNORM_INT16X4, 16, PER_CHANNEL},
    {CU_AD_FORMAT_SNORM_INT8X1, CU_AD_FORMAT_SNORM_INT8X4, 8, PER_CHANNEL},
    {CU_AD_FORMAT_SNORM_INT16X1, CU_AD_FORMAT_SNORM_INT16X4, 16, PER_CHANNEL},
    {CU_AD_FORMAT_BC1_UNORM, CU_AD_FORMAT_BC1_UNORM_SRGB, 4, !PER_CHANNEL},
    {CU_AD_FORMAT_BC2_UNORM, CU_AD_FORMAT_BC3_UNORM_SRGB, 8, !PER_CHANNEL},
    {CU_AD_FORMAT_BC4_UNORM, CU_AD_FORMAT_BC4_SNORM, 4, !PER_CHANNEL},
    {CU_AD_FORMAT_BC5_UNORM, CU_AD_FORMAT_BC7_UNORM_SRGB, 8, !PER_CHANNEL},
    {CU_AD_FORMAT_NV12, CU_AD_FORMAT_NV12, 12, !PER_CHANNEL},
};

static const struct format *format_of(const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    for (size_t i = 0; i < GS_COUNT(formats); i++)
        if (shape->Format >= formats[i].first && shape->Format <= formats[i].last)
            return &formats[i];
    return NULL;
}

/* The other formats are for video, where no channel has more than 16 bits. */
static uint64_t element_bits(const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    const struct format *format = format_of(shape);
    if (format && !format->is_per_channel)
        return format->bits;
    return gs_min((format ? format->bits : 16) * (uint64_t)shape->NumChannels, WIDEST_ELEMENT_BITS);
}

static uint64_t extent_at(size_t extent, unsigned level)
{
    return gs_max(extent >> level, 1);
}

static uint64_t level_size(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned level)
{
    uint64_t row = gs_round_up(
        gs_mul_saturating(extent_at(shape->Width, level), element_bits(shape)) / 8, TILE_BYTES);
    uint64_t rows = shape->Height ? gs_round_up(extent_at(shape->Height, level), TILE_ROWS) : 1;
    bool has_layers = shape->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
    return gs_mul_saturating(gs_mul_saturating(row, rows),
                             extent_at(shape->Depth, has_layers ? 0 : level));
}

/* 0 for an array whose memory comes from cuMemCreate, and is charged there. */
static uint64_t estimate_size(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
    if (shape->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
        return 0;
    uint64_t size = level_size(shape, 0), extents = shape->Width | shape->Height | shape->Depth;
    for (unsigned level = 1; level < levels && (extents >>= 1); level++)
        size = gs_add_saturating(size, level_size(shape, level));
    return gs_round_up(size, SMALLEST_ARRAY_BYTES);
}

static bool looks_right(const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    const struct format *format = format_of(shape);
    unsigned channels = shape->NumChannels;
    bool has_extents = shape->Flags & CUDA_ARRAY3D_LAYERED ? shape->Depth > 0
                                                           : shape->Height > 0 || shape->Depth == 0;
    return format && gs_max(gs_max(shape->Width, shape->Height), shape->Depth) <= LONGEST_SIDE &&
           shape->Width && has_extents &&
           (channels == 1 || channels == 2 || channels == 4 || !format->is_per_channel);
}

struct request {
    struct gs_call *call;
    void **array;
    const void *descriptor;
    unsigned levels;
};

static int call_driver(struct gs_allocation *allocation)
{
    const struct request *r = allocation->arguments;
    gs_type_cuArrayCreate *create_array = gs_real_function(r->call);
    int status =
        allocation->block.route == GS_ROUTE_ARRAY
            ? create_array(r->array, r->descriptor)
            : gs_real_cuMipmappedArrayCreate(GS_DRIVER, r->array, r->descriptor, r->levels);
    allocation->block.handle = status == CUDA_SUCCESS && r->array ? (uintptr_t)*r->array : 0;
    return status;
}

/* `shape` is the caller's descriptor in its widest form, or NULL if there is none. */
static int create(struct request *r, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    struct gs_allocation allocation = {
        .block.route =
            r->call->function == GS_cuMipmappedArrayCreate ? GS_ROUTE_MIPMAP : GS_ROUTE_ARRAY,
        .block.bytes = shape ? estimate_size(shape, r->levels) : 0,
        .call_driver = call_driver,
        .arguments = r,
        .looks_wrong = !r->array || !shape || !looks_right(shape),
    };
    int status = gs_serve_allocation(r->call, &allocation);
    if (status != CUDA_SUCCESS && allocation.was_undone && r->array)
        *r->array = NULL;
    return status;
}

#define WIDENED(given, depth, flags)                                                               \
    ((given) ? &(CUDA_ARRAY3D_DESCRIPTOR){(given)->Width, (given)->Height, (depth),                \
                                          (given)->Format, (given)->NumChannels, (flags)}          \
             : NULL)

int gs_hook_cuArray3DCreate_v2(struct gs_call *call, void **array, const void *descriptor)
{
    return create(&(struct request){call, array, descriptor, 1}, descriptor);
}

int gs_hook_cuArrayCreate_v2(struct gs_call *call, void **array, const void *descriptor)
{
    const CUDA_ARRAY_DESCRIPTOR *given = descriptor;
    return create(&(struct request){call, array, given, 1}, WIDENED(given, 0, 0));
}

int gs_hook_cuArray3DCreate(struct gs_call *call, void **array, const void *descriptor)
{
    const CUDA_ARRAY3D_DESCRIPTOR_v1 *given = descriptor;
    return create(&(struct request){call, array, given, 1},
                  WIDENED(given, given->Depth, given->Flags));
}

int gs_hook_cuArrayCreate(struct gs_call *call, void **array, const void *descriptor)
{
    const CUDA_ARRAY_DESCRIPTOR_v1 *given = descriptor;
    return create(&(struct request){call, array, given, 1}, WIDENED(given, 0, 0));
}

int gs_hook_cuMipmappedArrayCreate(struct gs_call *call, void **mipmap, const void *descriptor,
                                   unsigned levels)
{
    return create(&(struct request){call, mipmap, descriptor, levels}, descriptor);
}

int gs_hook_cuArrayDestroy(struct gs_call *call, void *array)
{
    gs_type_cuArrayDestroy *real = gs_real_function(call);
    struct gs_block *block = gs_blocks_take(
        call->function == GS_cuArrayDestroy ? GS_ARRAYS : GS_MIPMAPS, (uintptr_t)array, 0);
    return GS_FREE(block, real(array));
}

GS_SAME_HOOK(cuMipmappedArrayDestroy, cuArrayDestroy);
