/* Getting idle spilled blocks out of a framework's cache, so that the job regains its speed. */
#ifndef GS_RESCUE_UNSPILL_H
#define GS_RESCUE_UNSPILL_H

#include "record/record.h"

/* Call it when an allocator with a cache has been given a spilled block. */
void gs_unspill_watch(int device);

/* While it is set, call the two below after each launch and each wait for a stream that succeeds.
 */
#define gs_spill_is_watched() (gs_detours & GS_SPILL_IS_WATCHED)
void gs_unspill_after_launch(void);
void gs_unspill_after_wait(void);

#endif
