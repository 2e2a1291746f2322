#ifndef GS_DRIVER_FINISH_H
#define GS_DRIVER_FINISH_H

#include "budget/allocation.h"

/* The last step of each hook that allocates. It tells what there is to tell, and returns `status`.
 */
int gs_finish_allocation(struct gs_call *call, int status, const struct gs_allocation *allocation);

#endif
