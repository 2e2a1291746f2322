/*
 * The parts of `gpushim selftest`. Each check runs twice, in a fresh process: as a control with no
 * shim, which also picks a shape that suits the installed library, and then under the shim.
 */
#ifndef GPUSHIM_SELFTEST_H
#define GPUSHIM_SELFTEST_H

#include "base/text.h"
#include "settings/table.h"

#include <limits.h>

#define SELFTEST_LIMIT (128 * GS_MIB)
#define SELFTEST_BLOCK (32 * GS_MIB)
#define SELFTEST_BLOCKS 6
#define SELFTEST_MOST_WORKSPACE (128 * GS_MIB)

enum ending {
    ENDED_UNTOLD, /* the worker died first */
    ENDED_RIGHT,
    ENDED_UNABLE, /* a call failed, or something is missing */
    ENDED_WRONG
};

struct trial {
    bool is_control;
    int64_t variant; /* the shape, algorithm or engine that the control chose */
    uint64_t whole;  /* the bytes that the control was granted, or told to allocate */
    uint64_t bytes;  /* the same, for this run */
    enum ending ending;
    char subject[96];
    char problem[512];
    char library[PATH_MAX];
};

/* Each returns only if all was right. */
void selftest_card(struct trial *trial);
void selftest_cap_linear(struct trial *trial);
void selftest_cap_pool(struct trial *trial);
void selftest_cap_virtual(struct trial *trial);
void selftest_fft_batch(struct trial *trial);
void selftest_fft_axes(struct trial *trial);
void selftest_conv_legacy(struct trial *trial);
void selftest_conv_backend(struct trial *trial);

/* process: the first argument of a worker. It is no part of the command's interface. */
#define SELFTEST_WORKER "--as-worker"

struct errand {
    size_t check;
    enum gs_setting_id setting; /* set to `bytes` under the shim */
    uint64_t bytes;
    char **folders;
};

/* process: runs the trial in a new process, and waits for it. */
void selftest_dispatch(const struct errand *errand, struct trial *trial);

/* worker: the other end. The trial comes and goes in a file with this descriptor. */
#define SELFTEST_DESCRIPTOR 3
_Noreturn void selftest_serve(void (*run)(struct trial *), char **folders);

#endif
