/* A transform's input and output on the device, with guards, and what the output should be. */
#ifndef FFT_DATA_H
#define FFT_DATA_H

#include "reference.h"

#define GUARD_BYTES 256
#define GUARD_VALUE 0xa5

enum placement {
    APART,
    IN_PLACE,
    SHIFTED /* the output starts in the middle of the input */
};

struct data {
    const struct problem *problem;
    bool in_place;
    bool has_callback; /* the simulator's, on loading: it scales element i by 1 + i/1024 */
    double tolerance;  /* or 0 for the simulator's, which rounds only once */
    char *device;
    size_t bytes;
    size_t start[2];
    unsigned char *before; /* the host's copy of all of `device` */
    double complex *expected;
};

struct data data_allocate(const struct problem *problem, enum placement placement);
void data_fill(struct data *data, int direction, uint64_t *random);

/* Exits unless the output is right, and no byte has changed that the transform does not own. */
void data_check(struct data *data);
void data_free(struct data *data);

#endif
