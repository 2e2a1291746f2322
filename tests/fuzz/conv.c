/* A convolution's slices, and the search for their size, against a library that answers anything.
 */
#include "base/numbers.h"
#include "cudnn/geometry.h"
#include "fuzz.h"
#include "slicing/search.h"

#define BASE ((uintptr_t)1 << 40)

struct library {
    uint64_t fixed, by_remainder[5];
    unsigned queries;
};

static struct gs_tensor next_tensor(struct input *input, long long batch)
{
    uint8_t choices = next_byte(input);
    struct gs_tensor tensor = {choices % 10, choices / 10 % 3 + 3, .dims = {batch}};
    for (int axis = 1; axis < tensor.rank; axis++)
        tensor.dims[axis] = next_number(input);
    gs_tensor_pack(&tensor);
    for (int axis = 0; choices / 30 % 2 && axis < tensor.rank; axis++)
        tensor.strides[axis] = next_number(input);
    return tensor;
}

static uint64_t workspace_of(void *context, uint64_t items)
{
    struct library *library = context;
    HOLDS(items > 0 && ++library->queries < 10000);
    return gs_add_saturating(library->fixed,
                             gs_mul_saturating(items, library->by_remainder[items % 5]));
}

/* In arithmetic that cannot overflow. */
static void check_second_slice(const struct gs_tensor *tensor, uint64_t items)
{
    __int128 last = 0, element = gs_tensor_element_bytes(tensor);
    for (int axis = 1; axis < tensor->rank; axis++)
        last += (__int128)(tensor->dims[axis] - 1) * tensor->strides[axis];
    uintptr_t offset = (uintptr_t)gs_tensor_sample(tensor, (void *)BASE, items) - BASE;
    HOLDS(offset == (__int128)items * tensor->strides[0] * element);
    HOLDS(offset % GS_CONV_ALIGNMENT == 0);
    HOLDS(((__int128)(items - 1) * tensor->strides[0] + last + 1) * element <= offset);
}

static uint64_t find_items(const struct gs_conv_geometry *geometry, struct input *input)
{
    struct library library = {.fixed = (uint64_t)next_number(input)};
    for (size_t i = 0; i < GS_COUNT(library.by_remainder); i++)
        library.by_remainder[i] = (uint64_t)next_number(input);
    struct gs_slice_search search = {
        .batch = gs_conv_batch(geometry),
        .step = gs_max(gs_tensor_slice_step(&geometry->x, GS_CONV_ALIGNMENT),
                       gs_tensor_slice_step(&geometry->y, GS_CONV_ALIGNMENT)),
        .most = gs_conv_batch(geometry) - 1,
        .threshold = (uint64_t)next_number(input),
        .query = workspace_of,
        .context = &library,
    };
    struct gs_slicing found = gs_find_slicing(&search);
    if (!found.items)
        return 0;
    uint64_t rest = search.batch % found.items;
    HOLDS(found.items <= search.most && found.items % search.step == 0);
    HOLDS(found.workspace >= workspace_of(&library, found.items));
    HOLDS(!rest || found.workspace >= workspace_of(&library, rest));
    return found.items;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    long long batch = next_number(&input);
    struct gs_conv_geometry geometry = {.pass = next_byte(&input) % 3};
    geometry.x = next_tensor(&input, batch);
    geometry.y = next_tensor(&input, batch);
    geometry.w = next_tensor(&input, 1);
    struct gs_conv_operands operands = {(void *)BASE, (void *)(BASE / 2),
                                        (void *)(BASE + (uintptr_t)next_number(&input))};
    HOLDS(gs_conv_overwrites_input(&geometry, &operands) ||
          !gs_conv_slices_collide(&geometry, &operands));
    uint64_t items = gs_conv_obstacle(&geometry) ? 0 : find_items(&geometry, &input);
    if (items) {
        check_second_slice(&geometry.x, items);
        check_second_slice(&geometry.y, items);
    }
    return 0;
}
