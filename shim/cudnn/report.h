/* Convolutions in the log and on stderr. */
#ifndef GS_CUDNN_REPORT_H
#define GS_CUDNN_REPORT_H

#include "budget/slices.h"
#include "cudnn/geometry.h"
#include "process/call.h"

/* What is known of a call. */
struct gs_conv_facts {
    const struct gs_conv_geometry *geometry; /* or NULL */
    int algorithm;                           /* or -1 */
    uint64_t workspace;                      /* as given, or GS_UNLIMITED if it takes none */
};

void gs_conv_report_failure(struct gs_call *call, int status, const struct gs_conv_facts *facts);
void gs_conv_report_slices(struct gs_call *call, const struct gs_conv_facts *facts, uint64_t whole,
                           struct gs_slicing slicing);
void gs_conv_report_unsliced(struct gs_call *call, const struct gs_conv_facts *facts,
                             const char *why);

#endif
