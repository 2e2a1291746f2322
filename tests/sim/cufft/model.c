#include "model.h"

#include "client/growth.h"
#include "client/switches.h"

enum {
    LARGEST_RADIX = 127,
    POINTS_ON_CHIP = 64,
    MOST_TWIDDLES = 65536,
    TABLE_HEADER_BYTES = 4096,
    MINIMAL_FORM_AXIS_BYTES = 32768,
    DEFAULT_STARTUP_BYTES = 24 << 20,
};

enum estimates {
    ESTIMATES_EXACT,
    ESTIMATES_HIGH,
    ESTIMATES_LOW,
};

static bool needs_bluestein(int64_t n)
{
    for (int64_t radix = 2; radix <= LARGEST_RADIX && n > 1; radix++)
        while (n % radix == 0)
            n /= radix;
    return n > 1;
}

static size_t padded_length(int64_t n)
{
    return client_next_power_of_two(2 * n - 1);
}

bool fft_model_uses_bluestein(const struct fft_shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++)
        if (needs_bluestein(shape->n[axis]))
            return true;
    return false;
}

size_t fft_model_startup_bytes(void)
{
    return client_switch_number("GPUSIM_FFT_STARTUP", DEFAULT_STARTUP_BYTES);
}

size_t fft_model_table_bytes(const struct fft_shape *shape)
{
    size_t entries = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t n = shape->n[axis];
        entries += n < MOST_TWIDDLES ? (size_t)n : MOST_TWIDDLES;
        entries += needs_bluestein(n) ? padded_length(n) : 0;
    }
    return TABLE_HEADER_BYTES + entries * fft_complex_bytes(shape);
}

/* One copy of the complex data, or two copies padded along the worst Bluestein axis. */
static size_t work_elements_per_item(const struct fft_shape *shape)
{
    size_t points = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        points *= (size_t)shape->n[axis];
    if (points <= POINTS_ON_CHIP)
        return 0;

    size_t last = (size_t)shape->n[shape->rank - 1];
    size_t data = shape->type.kind == FFT_C2C ? points : points / last * (last / 2 + 1);
    size_t most = data;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t n = shape->n[axis];
        size_t padded = (size_t)((unsigned __int128)data * 2 * padded_length(n) / (size_t)n);
        if (needs_bluestein(n) && padded > most)
            most = padded;
    }
    return most;
}

size_t fft_model_work_bytes(const struct fft_shape *shape, int gpus, enum fft_accuracy accuracy)
{
    size_t items = client_items_charged("GPUSIM_FFT_GROWTH", (shape->batch + gpus - 1) / gpus);
    size_t bytes = items * work_elements_per_item(shape) * fft_complex_bytes(shape);
    enum estimates estimates = client_switch_choice("GPUSIM_FFT_ESTIMATES", "exact|high|low");
    if (accuracy == FFT_EXACT || estimates == ESTIMATES_EXACT)
        return bytes;

    size_t error = bytes / (accuracy == FFT_ROUGH ? 2 : 8);
    return estimates == ESTIMATES_HIGH ? bytes + error : bytes - error;
}

bool fft_model_has_minimal_form(const struct fft_shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++)
        if ((size_t)shape->n[axis] * fft_complex_bytes(shape) > MINIMAL_FORM_AXIS_BYTES)
            return false;
    return shape->type.kind == FFT_C2C && !fft_model_uses_bluestein(shape);
}

cufftResult fft_model_status(CUresult allocation, enum fft_need need)
{
    if (allocation != CUDA_ERROR_OUT_OF_MEMORY)
        return allocation == CUDA_SUCCESS ? CUFFT_SUCCESS : CUFFT_INTERNAL_ERROR;

    const cufftResult statuses[] = {
        need == FFT_FOR_WORK ? CUFFT_ALLOC_FAILED : CUFFT_INTERNAL_ERROR,
        CUFFT_ALLOC_FAILED,
        CUFFT_INTERNAL_ERROR,
    };
    return statuses[client_switch_choice("GPUSIM_FFT_MEMORY_STATUS", "mixed|2|5")];
}
