/*
 * The kernels that do compute, known by name. TensorFlow reverses the axes of a filter before it
 * calls cuDNN, so without that no convolution of its could be checked. The other is the card
 * suite's, in tests/gpu/facts/kernels.c.
 */
#include "driver.h"

/* ShuffleInTensor3Simple<float, 2, 1, 0, false>(count, from, sizes, to), as C++ mangles it. */
#define REVERSE_AXES "ShuffleInTensor3SimpleIfLi2ELi1ELi0E"

struct reversal {
    const void *from;
    void *to;
    int sizes[3];
};

static int reverse_axes(void *work)
{
    const struct reversal *reversal = work;
    size_t planes = reversal->sizes[0], rows = reversal->sizes[1], columns = reversal->sizes[2];
    size_t bytes = planes * rows * columns * sizeof(float);
    const float *from = gpusim_resolve(reversal->from, bytes);
    float *to = gpusim_resolve(reversal->to, bytes);
    REQUIRE(from && to, CUDA_ERROR_ILLEGAL_ADDRESS);
    if (!sim_settings()->computes)
        return CUDA_SUCCESS;
    for (size_t plane = 0; plane < planes; plane++)
        for (size_t row = 0; row < rows; row++)
            for (size_t column = 0; column < columns; column++)
                to[(column * rows + row) * planes + plane] = *from++;
    return CUDA_SUCCESS;
}

struct addition {
    uint32_t *words;
    uint64_t count;
};

/* A kernel touches one word at a time, so it may go from one mapping into the next. */
static int add_one(void *work)
{
    const struct addition *addition = work;
    const uint64_t step = 1024;
    for (uint64_t first = 0; first < addition->count; first += step) {
        uint64_t count = addition->count - first < step ? addition->count - first : step;
        uint32_t *words = gpusim_resolve(addition->words + first, count * sizeof *words);
        REQUIRE(words, CUDA_ERROR_ILLEGAL_ADDRESS);
        for (uint64_t i = 0; i < count && sim_settings()->computes; i++)
            words[i]++;
    }
    return CUDA_SUCCESS;
}

struct work *known_kernel(const char *name, void **arguments)
{
    if (arguments && (strcmp(name, "add_one") == 0 || strcmp(name, "add_one_with_stack") == 0)) {
        struct addition *addition = sim_calloc(1, sizeof *addition);
        memcpy(&addition->words, arguments[0], sizeof addition->words);
        memcpy(&addition->count, arguments[1], sizeof addition->count);
        return work_new(add_one, free, addition);
    }
    if (!arguments || !strstr(name, REVERSE_AXES))
        return NULL;
    struct reversal *reversal = sim_calloc(1, sizeof *reversal);
    memcpy(&reversal->from, arguments[1], sizeof reversal->from);
    memcpy(reversal->sizes, arguments[2], sizeof reversal->sizes);
    memcpy(&reversal->to, arguments[3], sizeof reversal->to);
    return work_new(reverse_axes, free, reversal);
}
