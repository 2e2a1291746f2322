/* Plans in the log and on stderr. */
#ifndef GS_CUFFT_REPORT_H
#define GS_CUFFT_REPORT_H

#include "cufft/plans.h"
#include "record/record.h"

/* Enough for any request's lengths, and for the layouts of any sane shape. */
struct gs_fft_text {
    char args[320];
    char brief[112];
};

/* The details point into `text`. `plan` may be NULL, or have no shape. */
struct gs_details gs_fft_describe(const struct gs_fft_plan *plan, struct gs_fft_text *text);

/*
 * For a request that has no shape, with whatever of its arguments can be read: a notice if it
 * `missed_a_rescue`, and its failure if `status` is one.
 */
void gs_fft_report_request(struct gs_call *call, int status, const struct gs_fft_request *request,
                           bool missed_a_rescue);

void gs_fft_report_failure(struct gs_call *call, int status, const struct gs_fft_plan *plan);
void gs_fft_report_success(const struct gs_call *call, const struct gs_fft_plan *plan);

/* `whole` is GS_UNLIMITED if unknown, and `after` is the status of the failed try or 0. */
void gs_fft_report_split(struct gs_call *call, const struct gs_fft_plan *plan, uint64_t whole,
                         int after);

void gs_fft_report_notice(struct gs_call *call, const struct gs_fft_plan *plan, const char *reason,
                          const char *message);

#endif
