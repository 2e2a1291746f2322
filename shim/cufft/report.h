/* Plans in the log and on stderr. */
#ifndef GS_CUFFT_REPORT_H
#define GS_CUFFT_REPORT_H

#include "cufft/plans.h"
#include "rescue/reclaim.h"

/* For a request that has no shape: whatever of its arguments can be read. */
void gs_fft_report_bad_request(struct gs_call *call, int status,
                               const struct gs_fft_request *request);
void gs_fft_report_unknown(struct gs_call *call, const struct gs_fft_request *request);

/* `plan` may be NULL. */
void gs_fft_report_failure(struct gs_call *call, int status, const struct gs_fft_plan *plan);

/* Writes nothing, unless the same plan has just failed for lack of memory. */
void gs_fft_report_success(struct gs_call *call, const struct gs_fft_plan *plan);

/* `whole` is GS_UNLIMITED if unknown, and `after` is the status of the failed try or 0. */
void gs_fft_report_split(struct gs_call *call, const struct gs_fft_plan *plan, uint64_t whole,
                         int after);

void gs_fft_report_reclaim(const struct gs_reclaim *reclaim, const struct gs_fft_plan *plan,
                           bool succeeded);

void gs_fft_report_notice(struct gs_call *call, const struct gs_fft_plan *plan, const char *reason,
                          const char *message);

#endif
