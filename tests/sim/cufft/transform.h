/* One exec on one GPU. It is a value, so it outlives changes to the plan. */
#ifndef GPUSIM_CUFFT_TRANSFORM_H
#define GPUSIM_CUFFT_TRANSFORM_H

#include "plan.h"

struct fft_transform {
    struct fft_shape shape;
    int direction;
    void *data[2];
    bool has_callback[2];
    struct client_range tables;
    struct client_range area;
};

struct fft_transform fft_transform_of(const struct fft_plan *plan, int part, void *input,
                                      void *output, int direction);

/* `type` is what the exec call implies, or NULL if it implies none. */
cufftResult fft_transform_check(const struct fft_transform *transform, const struct fft_type *type);

cufftResult fft_transform_enqueue(const struct fft_transform *transform, cudaStream_t stream);
void fft_transform_trace(struct client_trace *trace, const struct fft_transform *transform);

#endif
