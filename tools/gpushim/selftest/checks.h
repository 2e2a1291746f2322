/* The checks. Each runs in a worker, and returns only if all was right. */
#ifndef GPUSHIM_SELFTEST_CHECKS_H
#define GPUSHIM_SELFTEST_CHECKS_H

#include "worker.h"

void selftest_cap_linear(struct trial *trial);
void selftest_cap_pool(struct trial *trial);
void selftest_cap_virtual(struct trial *trial);
void selftest_spill(struct trial *trial);
void selftest_fft_batch(struct trial *trial);
void selftest_fft_axes(struct trial *trial);
void selftest_conv_legacy(struct trial *trial);
void selftest_conv_backend(struct trial *trial);

#endif
