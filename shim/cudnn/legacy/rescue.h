/* Legacy calls whose workspace is too small, or that the library refuses for memory. */
#ifndef GS_CUDNN_LEGACY_RESCUE_H
#define GS_CUDNN_LEGACY_RESCUE_H

#include "cudnn/legacy/run.h"

/* Asks the library what the call needs, and then runs it in a way that fits. */
int gs_conv_run_checked(struct gs_call *call, const struct gs_conv_run *run);

/* For a call that ran unchecked and gave `status`: repeats it in a way that fits, if that is safe.
 */
int gs_conv_run_again(struct gs_call *call, const struct gs_conv_run *run, int status);

#endif
