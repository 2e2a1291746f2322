#include "reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void transform_line(double complex *values, long long n, long long stride,
                           const double complex *roots, double complex *line)
{
    for (long long j = 0; j < n; j++)
        line[j] = values[j * stride];
    for (long long k = 0; k < n; k++) {
        double re = 0, im = 0;
        for (long long j = 0, root = 0; j < n; j++, root += root + k < n ? k : k - n) {
            re += creal(line[j]) * creal(roots[root]) - cimag(line[j]) * cimag(roots[root]);
            im += creal(line[j]) * cimag(roots[root]) + cimag(line[j]) * creal(roots[root]);
        }
        values[k * stride] = re + im * I;
    }
}

void reference_dft(const struct problem *problem, double complex *values, int direction)
{
    long long points = 1, stride = 1;
    for (int axis = 0; axis < problem->rank; axis++)
        points *= problem->n[axis];
    for (int axis = problem->rank - 1; axis >= 0; stride *= problem->n[axis--]) {
        long long n = problem->n[axis];
        double complex *roots = client_host(2 * (size_t)n, sizeof *roots);
        for (long long j = 0; j < n; j++)
            roots[j] = cexp(direction * 2 * M_PI * (double)j / (double)n * I);
        for (long long block = 0; block < points; block += n * stride)
            for (long long first = block; first < block + stride; first++)
                transform_line(values + first, n, stride, roots, roots + n);
        free(roots);
    }
}

struct short_format {
    int fraction_bits, bias;
};

static struct short_format short_format(enum precision precision)
{
    return precision == HALF ? (struct short_format){10, 15} : (struct short_format){7, 127};
}

static double widen(struct short_format format, uint16_t bits)
{
    int one = 1 << format.fraction_bits, exponent = (bits & 0x7fff) / one, fraction = bits % one;
    if (exponent > 2 * format.bias)
        return NAN;
    double size = ldexp(exponent ? one + fraction : 2 * fraction,
                        exponent - format.bias - format.fraction_bits);
    return bits & 0x8000 ? -size : size;
}

static uint16_t narrow(struct short_format format, double value)
{
    int exponent = ilogb(fmax(fabs(value), ldexp(1, 1 - format.bias)));
    long bits = lrint(ldexp(fabs(value), format.fraction_bits - exponent)) +
                ((long)(exponent + format.bias - 1) << format.fraction_bits);
    return (uint16_t)(bits | (value < 0 ? 0x8000 : 0));
}

union element {
    float singles[2];
    double doubles[2];
    uint16_t shorts[2];
};

double complex element_load(const struct problem *problem, enum side side, const void *from)
{
    union element element = {.doubles = {0, 0}};
    memcpy(&element, from, problem_element_bytes(problem, side));
    if (problem->precision == SINGLE)
        return element.singles[0] + element.singles[1] * I;
    if (problem->precision == DOUBLE)
        return element.doubles[0] + element.doubles[1] * I;
    struct short_format format = short_format(problem->precision);
    return widen(format, element.shorts[0]) + widen(format, element.shorts[1]) * I;
}

void element_store(const struct problem *problem, enum side side, void *to, double complex value)
{
    union element element = {.doubles = {creal(value), cimag(value)}};
    struct short_format format = short_format(problem->precision);
    if (problem->precision == SINGLE)
        element = (union element){.singles = {(float)creal(value), (float)cimag(value)}};
    else if (problem->precision != DOUBLE)
        element =
            (union element){.shorts = {narrow(format, creal(value)), narrow(format, cimag(value))}};
    memcpy(to, &element, problem_element_bytes(problem, side));
}
