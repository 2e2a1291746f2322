/* Convolutions in the log and on stderr. */
#ifndef GS_CUDNN_LOG_H
#define GS_CUDNN_LOG_H

#include "base/call.h"
#include "cudnn/ranking.h"
#include "slicing/search.h"

#define GS_NO_METHOD (-1)

/* What is known of a call. */
struct gs_conv_facts {
    const struct gs_conv_geometry *geometry; /* or NULL */
    int method;                              /* the algorithm or engine, or GS_NO_METHOD */
    uint64_t workspace;                      /* as given, or GS_UNLIMITED if it takes none */
    bool is_backend;
    int descriptor; /* the backend's type of descriptor, or 0 */
    int attribute;  /* or 0 */
};

/* How a rescue changed a convolution. */
struct gs_conv_change {
    uint64_t whole;            /* what the caller's own method needs unsliced */
    int method;                /* the one that runs, or is listed first */
    struct gs_slicing slicing; /* no items if it is not sliced */
    bool was_refused;          /* the library had refused the call for memory */
    bool is_less_exact;        /* the new method is less deterministic or precise */
    bool loses_tensor_cores;
};

void gs_conv_log_failure(struct gs_call *call, int status, const struct gs_conv_facts *facts);
void gs_conv_log_rescue(struct gs_call *call, const struct gs_conv_facts *facts,
                        const struct gs_conv_change *change);
void gs_conv_log_notice(struct gs_call *call, const struct gs_conv_facts *facts, const char *reason,
                        const char *why);

/* A list has put a method ahead of an oversized one, which the caller may otherwise have taken. */
struct gs_substitution {
    bool is_set;
    int replaced; /* the oversized algorithm or engine */
    struct gs_conv_change change;
};

/* What it means if the caller takes the entry at `place` of a reordered list. It may be unset. */
struct gs_substitution gs_substitution_at(const struct gs_conv_geometry *geometry,
                                          const struct gs_ranking *ranking, const int *order,
                                          int place);

/* It does nothing for a substitution that is not set. */
void gs_conv_log_substitution(struct gs_call *call, const struct gs_conv_geometry *geometry,
                              bool is_backend, const struct gs_substitution *substitution);

#endif
