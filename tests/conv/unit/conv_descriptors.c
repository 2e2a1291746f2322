/* What is noted of backend descriptors, after calls that only a card or a newer cuDNN could run. */
#include "client.h"
#include "cudnn/backend/build.h"

#define ATTR(name) CUDNN_ATTR_##name
#define DESCRIPTOR(name) CUDNN_BACKEND_##name##_DESCRIPTOR

static void *create(int type)
{
    static char addresses[64], *next = addresses;
    EXPECT(gs_descriptor_add(next, type));
    return next++;
}

static void set(void *descriptor, int name, int type, long count, const void *values)
{
    gs_descriptor_set(descriptor, &(struct gs_attribute){name, type, count, values});
}

static void set_child(void *descriptor, int name, void *child)
{
    gs_descriptor_finalize(child);
    set(descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &child);
}

static void *parent_of(void *child, int type, int name)
{
    void *parent = create(type);
    set_child(parent, name, child);
    return parent;
}

static void *tensor(long long uid)
{
    void *made = create(DESCRIPTOR(TENSOR));
    set(made, ATTR(TENSOR_DATA_TYPE), CUDNN_TYPE_DATA_TYPE, 1, &(int){CUDNN_DATA_FLOAT});
    set(made, ATTR(TENSOR_DIMENSIONS), CUDNN_TYPE_INT64, 3, (long long[]){4, 4, 1});
    set(made, ATTR(TENSOR_STRIDES), CUDNN_TYPE_INT64, 3, (long long[]){4, 1, 1});
    set(made, ATTR(TENSOR_UNIQUE_ID), CUDNN_TYPE_INT64, 1, &uid);
    set(made, ATTR(TENSOR_BYTE_ALIGNMENT), CUDNN_TYPE_INT64, 1, &(long long){16});
    return made;
}

static void *convolution(void)
{
    void *made = create(DESCRIPTOR(CONVOLUTION));
    long long none = 0, one = 1;
    set(made, ATTR(CONVOLUTION_COMP_TYPE), CUDNN_TYPE_DATA_TYPE, 1, &(int){CUDNN_DATA_FLOAT});
    set(made, ATTR(CONVOLUTION_CONV_MODE), CUDNN_TYPE_CONVOLUTION_MODE, 1,
        &(int){CUDNN_CROSS_CORRELATION});
    set(made, ATTR(CONVOLUTION_SPATIAL_DIMS), CUDNN_TYPE_INT64, 1, &one);
    set(made, ATTR(CONVOLUTION_DILATIONS), CUDNN_TYPE_INT64, 1, &one);
    set(made, ATTR(CONVOLUTION_FILTER_STRIDES), CUDNN_TYPE_INT64, 1, &one);
    set(made, ATTR(CONVOLUTION_PRE_PADDINGS), CUDNN_TYPE_INT64, 1, &none);
    set(made, ATTR(CONVOLUTION_POST_PADDINGS), CUDNN_TYPE_INT64, 1, &none);
    return made;
}

static void *operation(long long output)
{
    void *made = create(DESCRIPTOR(OPERATION_CONVOLUTION_FORWARD));
    set_child(made, ATTR(OPERATION_CONVOLUTION_FORWARD_X), tensor('x'));
    set_child(made, ATTR(OPERATION_CONVOLUTION_FORWARD_W), tensor('w'));
    set_child(made, ATTR(OPERATION_CONVOLUTION_FORWARD_Y), tensor(output));
    set_child(made, ATTR(OPERATION_CONVOLUTION_FORWARD_CONV_DESC), convolution());
    return made;
}

static void *graph(void)
{
    return parent_of(operation('y'), DESCRIPTOR(OPERATIONGRAPH), ATTR(OPERATIONGRAPH_OPS));
}

static void *config(void)
{
    void *engine = parent_of(graph(), DESCRIPTOR(ENGINE), ATTR(ENGINE_OPERATION_GRAPH));
    return parent_of(engine, DESCRIPTOR(ENGINECFG), ATTR(ENGINECFG_ENGINE));
}

static struct gs_descriptor finalized(void *address)
{
    struct gs_descriptor noted;
    gs_descriptor_finalize(address);
    EXPECT(gs_descriptor_read(address, &noted));
    return noted;
}

static bool is_plain(void *address)
{
    struct gs_descriptor noted = finalized(address);
    return gs_descriptor_is_plain(&noted);
}

static void added_operation(char **arguments)
{
    (void)arguments;
    EXPECT(is_plain(graph()));
    void *longer = graph();
    set_child(longer, ATTR(OPERATIONGRAPH_OPS), operation('z'));
    EXPECT(!is_plain(longer));
}

static void cache_query(char **arguments)
{
    (void)arguments;
    void *asked = config();
    gs_descriptor_finalize(asked);
    gs_descriptor_find(asked)->work.least_reported = 1000;
    gs_descriptor_fill(NULL, ATTR(KERNEL_CACHE_IS_ENGINECFG_KERNEL_CACHED), &asked, 1);
    EXPECT(is_plain(asked));
    EXPECT_EQUAL(finalized(asked).work.least_reported, 1000);
}

static void retention(char **arguments)
{
    (void)arguments;
    for (int mode = 0; mode < 2; mode++) {
        void *plan =
            parent_of(config(), DESCRIPTOR(EXECUTION_PLAN), ATTR(EXECUTION_PLAN_ENGINE_CONFIG));
        set(plan, GS_CUDNN_ATTR_PLAN_GRAPH_RETENTION, GS_CUDNN_TYPE_GRAPH_RETENTION, 1, &mode);
        struct gs_descriptor noted = finalized(plan);
        struct gs_retention for_slices = gs_target_of(&noted.work).retention;
        EXPECT(gs_descriptor_is_plain(&noted) && for_slices.is_set);
        EXPECT_EQUAL(for_slices.mode, mode);
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct client_case cases[] = {{"added-operation", added_operation},
                                               {"cache-query", cache_query},
                                               {"retention", retention}};
    return client_main(argv, cases, COUNT(cases));
}
