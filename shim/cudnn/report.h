/* Convolutions in the log and on stderr. */
#ifndef GS_CUDNN_REPORT_H
#define GS_CUDNN_REPORT_H

#include "base/call.h"
#include "cudnn/geometry.h"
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

void gs_conv_report_failure(struct gs_call *call, int status, const struct gs_conv_facts *facts);

struct gs_conv_change {
    uint64_t whole;            /* what the caller's own method needs unsliced */
    int method;                /* the one that runs, or is listed first */
    struct gs_slicing slicing; /* no items if it is not sliced */
    bool was_refused;          /* the library had refused the call for memory */
    bool is_less_exact;        /* the new method is less deterministic or precise */
    bool loses_tensor_cores;
};

/* A method that was listed ahead of an oversized one, which a caller may otherwise have taken. */
struct gs_conv_promotion {
    bool is_set;
    int overtaken; /* that algorithm or engine */
    struct gs_conv_change change;
};

void gs_conv_report_rescue(struct gs_call *call, const struct gs_conv_facts *facts,
                           const struct gs_conv_change *change);

/* It does nothing for a promotion that is not set. */
void gs_conv_report_promotion(struct gs_call *call, const struct gs_conv_geometry *geometry,
                              bool is_backend, const struct gs_conv_promotion *promotion);

/* Notices of a rescue that was declined, and of a call that fails because its plan is sliced. */
void gs_conv_report_unsliced(struct gs_call *call, const struct gs_conv_facts *facts,
                             const char *why);
void gs_conv_report_unrepeated(struct gs_call *call, const struct gs_conv_facts *facts);
void gs_conv_report_refusal(struct gs_call *call, const struct gs_conv_facts *facts,
                            const char *why);

#endif
