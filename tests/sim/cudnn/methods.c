/* The algorithms and engines of each pass, and their order. */
#include "model.h"

#include "client/switches.h"

#define HEURISTICS .listings = DNN_IN_HEURISTICS
#define FALLBACK .listings = DNN_IN_FALLBACK
#define BOTH_LISTS .listings = (DNN_IN_HEURISTICS | DNN_IN_FALLBACK)

enum order {
    ORDER_BY_SPEED,
    ORDER_HUNGRIEST_FIRST,
    ORDER_LEANEST_FIRST,
};

static bool has_large_filter(const struct dnn_problem *problem)
{
    return dnn_tensor_elements(&problem->tensors[DNN_W], 2) >= 49;
}

static bool has_many_channels(const struct dnn_problem *problem)
{
    const int64_t *dims = problem->tensors[DNN_W].dims;
    return dims[0] >= 128 && dims[1] >= 128;
}

static bool has_small_batch(const struct dnn_problem *problem)
{
    return problem->tensors[DNN_X].dims[0] < 7;
}

static const struct dnn_method algorithms[][DNN_MAX_METHODS] = {
    [DNN_FORWARD] =
        {
            {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, .scheme = DNN_STAGED},
            {CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED, .scheme = DNN_WINOGRAD_NONFUSED},
            {CUDNN_CONVOLUTION_FWD_ALGO_GEMM, DNN_IM2COL, .is_fastest_for = has_large_filter},
            {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, .scheme = DNN_IMPLICIT},
            {CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD, .scheme = DNN_WINOGRAD},
            {CUDNN_CONVOLUTION_FWD_ALGO_FFT_TILING, .scheme = DNN_FFT_TILED},
            {CUDNN_CONVOLUTION_FWD_ALGO_FFT, .scheme = DNN_FFT},
            {CUDNN_CONVOLUTION_FWD_ALGO_DIRECT, .scheme = DNN_UNIMPLEMENTED},
        },
    [DNN_BACKWARD_DATA] =
        {
            {CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, .scheme = DNN_STAGED},
            {CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD_NONFUSED, .scheme = DNN_WINOGRAD_NONFUSED},
            {CUDNN_CONVOLUTION_BWD_DATA_ALGO_0, DNN_IMPLICIT, .nondeterministic = true},
            {CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD, .scheme = DNN_WINOGRAD},
            {CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT_TILING, .scheme = DNN_FFT_TILED},
            {CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT, .scheme = DNN_FFT},
        },
    [DNN_BACKWARD_FILTER] =
        {
            {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, .scheme = DNN_STAGED},
            {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD_NONFUSED, .scheme = DNN_WINOGRAD_NONFUSED},
            {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3, DNN_INDEXED, .nondeterministic = true},
            {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0, DNN_IMPLICIT, .nondeterministic = true},
            {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT_TILING, .scheme = DNN_FFT_TILED},
            {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT, DNN_FFT, .is_fastest_for = has_many_channels},
            {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD, .scheme = DNN_UNIMPLEMENTED},
        },
};

static const struct dnn_method engines[][DNN_MAX_METHODS] = {
    [DNN_FORWARD] =
        {
            {38, DNN_STAGED, HEURISTICS},
            {34, DNN_REPACKED, HEURISTICS},
            {13, DNN_WINOGRAD_NONFUSED, HEURISTICS},
            {2, DNN_IM2COL, HEURISTICS, .is_fastest_for = has_large_filter},
            {46, DNN_NARROWED, HEURISTICS},
            {0, DNN_DIRECT, FALLBACK},
            {28, DNN_DIRECT, BOTH_LISTS},
            {4, DNN_FFT, HEURISTICS},
        },
    [DNN_BACKWARD_DATA] =
        {
            {58, DNN_STAGED, HEURISTICS},
            {54, DNN_REPACKED, HEURISTICS},
            {8, DNN_WINOGRAD_NONFUSED, HEURISTICS},
            {46, DNN_NARROWED, HEURISTICS},
            {25, DNN_DIRECT, BOTH_LISTS, .nondeterministic = true},
            {2, DNN_DIRECT, HEURISTICS},
            {0, DNN_DIRECT, FALLBACK},
            {1, DNN_DIRECT, FALLBACK},
            {4, DNN_FFT, HEURISTICS},
        },
    [DNN_BACKWARD_FILTER] =
        {
            {30, DNN_STAGED, HEURISTICS},
            {36, DNN_REPACKED, HEURISTICS},
            {6, DNN_WINOGRAD_NONFUSED, HEURISTICS},
            {20, DNN_DIRECT, BOTH_LISTS, .nondeterministic = true},
            {0, DNN_DIRECT, FALLBACK},
            {4, DNN_FFT, HEURISTICS, .is_fastest_for = has_many_channels},
            {50, DNN_STAGED, HEURISTICS, .is_fastest_for = has_small_batch},
        },
};

/* In the usual order of speed. */
static const struct dnn_method *table_of(enum dnn_api api, enum dnn_pass pass)
{
    return api == DNN_LEGACY_API ? algorithms[pass] : engines[pass];
}

int dnn_method_count(enum dnn_api api, enum dnn_pass pass)
{
    int count = 0;
    while (table_of(api, pass)[count].scheme != DNN_END_OF_TABLE)
        count++;
    return count;
}

const struct dnn_method *dnn_method_find(enum dnn_api api, enum dnn_pass pass, int64_t number)
{
    const struct dnn_method *method = table_of(api, pass);
    for (; method->scheme != DNN_END_OF_TABLE; method++)
        if (method->number == number)
            return method;
    return NULL;
}

static int64_t lateness(const struct dnn_method *method, const struct dnn_problem *problem,
                        enum order order)
{
    if (!dnn_method_supports(method, problem))
        return INT64_MAX;
    if (order == ORDER_BY_SPEED)
        return !(method->is_fastest_for && method->is_fastest_for(problem));
    int64_t workspace = (int64_t)dnn_method_workspace(method, problem);
    return order == ORDER_HUNGRIEST_FIRST ? -workspace : workspace;
}

struct dnn_ranking dnn_rank_methods(enum dnn_api api, const struct dnn_problem *problem)
{
    enum order order = client_switch_choice("GPUSIM_DNN_ORDER", "speed|hungriest|leanest");
    struct dnn_ranking ranking = {0};
    int64_t keys[DNN_MAX_METHODS];
    const struct dnn_method *method = table_of(api, problem->pass);
    for (; method->scheme != DNN_END_OF_TABLE; method++) {
        int64_t key = lateness(method, problem, order);
        int place = ranking.count++;
        for (; place > 0 && keys[place - 1] > key; place--) {
            keys[place] = keys[place - 1];
            ranking.methods[place] = ranking.methods[place - 1];
        }
        keys[place] = key;
        ranking.methods[place] = method;
    }
    return ranking;
}
