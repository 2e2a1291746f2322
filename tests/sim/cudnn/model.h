/*
 * The memory model. A method is one way to run a pass: an algorithm of the legacy API, or an
 * engine of the backend API. Its scheme decides what it supports and how much workspace it needs.
 */
#ifndef GPUSIM_CUDNN_MODEL_H
#define GPUSIM_CUDNN_MODEL_H

#include "problem.h"

#define DNN_MAX_METHODS 12
#define DNN_NOTE(name) (1U << CUDNN_NUMERICAL_NOTE_##name)

enum dnn_api {
    DNN_LEGACY_API,
    DNN_BACKEND_API,
};

enum dnn_scheme {
    DNN_END_OF_TABLE,
    DNN_UNIMPLEMENTED,
    DNN_DIRECT,
    DNN_IMPLICIT,
    DNN_NARROWED,
    DNN_INDEXED,
    DNN_STAGED,
    DNN_REPACKED,
    DNN_IM2COL,
    DNN_FFT,
    DNN_FFT_TILED,
    DNN_WINOGRAD,
    DNN_WINOGRAD_NONFUSED,
};

/* The backend's heuristics that name an engine. */
enum dnn_listing {
    DNN_IN_HEURISTICS = 1,
    DNN_IN_FALLBACK = 2,
};

struct dnn_method {
    int number;
    enum dnn_scheme scheme;
    bool nondeterministic;
    unsigned listings;
    bool (*is_fastest_for)(const struct dnn_problem *problem);
};

struct dnn_ranking {
    int count;
    const struct dnn_method *methods[DNN_MAX_METHODS];
};

const struct dnn_method *dnn_method_find(enum dnn_api api, enum dnn_pass pass, int64_t number);
int dnn_method_count(enum dnn_api api, enum dnn_pass pass);

/* Every method of the problem's pass: the fastest first, and those that cannot run it last. */
struct dnn_ranking dnn_rank_methods(enum dnn_api api, const struct dnn_problem *problem);

bool dnn_method_supports(const struct dnn_method *method, const struct dnn_problem *problem);
size_t dnn_method_workspace(const struct dnn_method *method, const struct dnn_problem *problem);

/* A set of DNN_NOTE bits. */
unsigned dnn_method_notes(const struct dnn_method *method, const struct dnn_problem *problem);

/* What the addresses of x, w and y must be multiples of. */
size_t dnn_method_alignment(const struct dnn_method *method, const struct dnn_problem *problem);

#endif
