/* A backend descriptor is rebuilt for slices only if all that was set in it is understood. */
#include "client.h"
#include "cudnn/backend/descriptor.h"

#define ATTR(name) CUDNN_ATTR_##name
#define TENSOR CUDNN_BACKEND_TENSOR_DESCRIPTOR
#define ENGINE CUDNN_BACKEND_ENGINE_DESCRIPTOR
#define HEURISTICS CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR
#define PACK CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR
#define FORWARD CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR
#define NEWER_ATTRIBUTE 99999

static bool is_understood(int descriptor_type, struct gs_attribute attribute)
{
    static char address;
    struct gs_descriptor descriptor;
    EXPECT(gs_descriptor_add(&address, descriptor_type));
    gs_descriptor_set(&address, &attribute);
    EXPECT(gs_descriptor_read(&address, &descriptor));
    return !descriptor.is_unfamiliar;
}

static void expect_only_default(int descriptor, int name, int type, int usual, int other)
{
    const int values[] = {usual, other};
    for (size_t i = 0; i < COUNT(values); i++) {
        long long wide = values[i];
        const void *value = type == CUDNN_TYPE_INT64 ? (const void *)&wide : &values[i];
        EXPECT_EQUAL(is_understood(descriptor, (struct gs_attribute){name, type, 1, value}), !i);
    }
}

int main(void)
{
    expect_only_default(TENSOR, ATTR(TENSOR_VECTOR_COUNT), CUDNN_TYPE_INT64, 1, 4);
    expect_only_default(TENSOR, ATTR(TENSOR_VECTORIZED_DIMENSION), CUDNN_TYPE_INT64, -1, 1);
    expect_only_default(TENSOR, ATTR(TENSOR_REORDERING_MODE), CUDNN_TYPE_TENSOR_REORDERING_MODE, 0,
                        1);
    expect_only_default(ENGINE, ATTR(ENGINE_SM_COUNT_TARGET), CUDNN_TYPE_INT32, 0, 20);
    expect_only_default(HEURISTICS, ATTR(ENGINEHEUR_SM_COUNT_TARGET), CUDNN_TYPE_INT32, 0, 20);

    const long long zero = 0;
    const int types[] = {TENSOR, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR, FORWARD, ENGINE, PACK};
    for (size_t i = 0; i < COUNT(types); i++)
        EXPECT(!is_understood(types[i],
                              (struct gs_attribute){NEWER_ATTRIBUTE, CUDNN_TYPE_INT64, 1, &zero}));

    const void *unseen = &zero;
    EXPECT(
        !is_understood(ENGINE, (struct gs_attribute){ATTR(ENGINE_OPERATION_GRAPH),
                                                     CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &unseen}));
    EXPECT(!is_understood(TENSOR,
                          (struct gs_attribute){ATTR(TENSOR_STRIDES), CUDNN_TYPE_INT64, 4, NULL}));
    return 0;
}
