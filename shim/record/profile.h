/* What `profile` prints and logs at the end of a process. */
#ifndef GS_RECORD_PROFILE_H
#define GS_RECORD_PROFILE_H

#include "frameworks/watcher.h"

/* Python gives these as it ends, the largest line first. */
void gs_profile_add_line(const struct gs_place *place, uint64_t bytes);
void gs_profile_set_need(int device, uint64_t live_peak, uint64_t need);

/* It does nothing unless `profile` is on. */
void gs_profile_end(void);

#endif
