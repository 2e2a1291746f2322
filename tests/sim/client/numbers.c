#include "numbers.h"

#include <math.h>
#include <string.h>

enum {
    HALF_FRACTION_BITS = 10,
    BFLOAT16_FRACTION_BITS = 7,
    SIGN_BIT = 0x8000,
};

size_t client_format_bytes(enum client_format format)
{
    static const size_t bytes[] = {4, 8, 2, 2};
    return bytes[format];
}

const char *client_format_name(enum client_format format)
{
    static const char *const names[] = {"float", "double", "half", "bfloat16"};
    return names[format];
}

static int fraction_bits(enum client_format format)
{
    return format == CLIENT_HALF ? HALF_FRACTION_BITS : BFLOAT16_FRACTION_BITS;
}

/* For exponents that a double holds as a normal number. */
static double power_of_two(int exponent)
{
    uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

static double widen(uint16_t bits, int width)
{
    int top = 0x7fff >> width, bias = top / 2;
    int exponent = (bits >> width) & top, fraction = bits & ((1 << width) - 1);
    double magnitude;
    if (exponent == top)
        magnitude = fraction ? NAN : INFINITY;
    else if (exponent == 0)
        magnitude = fraction * power_of_two(1 - bias - width);
    else
        magnitude = (fraction + (1 << width)) * power_of_two(exponent - bias - width);
    return bits & SIGN_BIT ? -magnitude : magnitude;
}

static uint16_t narrow(double value, int width)
{
    int top = 0x7fff >> width, bias = top / 2, sign = signbit(value) ? SIGN_BIT : 0;
    double magnitude = fabs(value);
    if (isnan(value))
        return 0x7fff;
    if (magnitude >= power_of_two(bias + 1))
        return (uint16_t)(sign | top << width);

    /* A significand that rounds up to 2 carries into the exponent, as far as infinity. */
    int exponent = magnitude < power_of_two(1 - bias) ? 1 - bias : ilogb(magnitude);
    int significand = (int)lrint(magnitude * power_of_two(width - exponent));
    return (uint16_t)(sign | (((exponent + bias - 1) << width) + significand));
}

void client_load(enum client_format format, double *to, const void *from, int64_t stride,
                 int64_t count)
{
    if (format == CLIENT_FLOAT) {
        for (int64_t i = 0; i < count; i++)
            to[i] = ((const float *)from)[i * stride];
    } else if (format == CLIENT_DOUBLE) {
        for (int64_t i = 0; i < count; i++)
            to[i] = ((const double *)from)[i * stride];
    } else {
        for (int64_t i = 0; i < count; i++)
            to[i] = widen(((const uint16_t *)from)[i * stride], fraction_bits(format));
    }
}

void client_store(enum client_format format, void *to, int64_t stride, const double *from,
                  int64_t count)
{
    if (format == CLIENT_FLOAT) {
        for (int64_t i = 0; i < count; i++)
            ((float *)to)[i * stride] = (float)from[i];
    } else if (format == CLIENT_DOUBLE) {
        for (int64_t i = 0; i < count; i++)
            ((double *)to)[i * stride] = from[i];
    } else {
        for (int64_t i = 0; i < count; i++)
            ((uint16_t *)to)[i * stride] = narrow(from[i], fraction_bits(format));
    }
}

void client_round(enum client_format format, double *values, int64_t count)
{
    int width = fraction_bits(format);
    for (int64_t i = 0; format != CLIENT_DOUBLE && i < count; i++)
        values[i] =
            format == CLIENT_FLOAT ? (float)values[i] : widen(narrow(values[i], width), width);
}
