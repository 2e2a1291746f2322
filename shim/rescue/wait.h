/* One wait, within what is left of the `wait` setting: announced, shown in status, and recorded. */
#ifndef GS_RESCUE_WAIT_H
#define GS_RESCUE_WAIT_H

#include "base/text.h"
#include "record/record.h"
#include "rescue/interrupt.h"

struct gs_wait {
    struct gs_call *call;
    const struct gs_details *details;
    int device;
    bool has_begun, has_asked;
    const char *ending; /* the notice's reason, if it did not end well */
    unsigned doubts;    /* looks in a row that found nothing that could be released */
    uint64_t began;
    uint64_t devices; /* a bit for each on which memory would end the wait */
    uint64_t cpu_mark;
    struct gs_listener listener;
    char purpose[384];
};

/* Whether `wait` is set and has time left, and the program has not just been interrupted. */
bool gs_may_wait(void);

/* Sleeps until the next look is due. False once the wait must end. The first call announces it. */
bool gs_wait_for(struct gs_wait *wait, const char *format, ...) GS_PRINTF(2);

/*
 * The same after a look that found nothing to wait for. That is believed only when it is seen
 * again, since others free and take memory while we look, and the driver is slow to get back what a
 * dead job held.
 */
bool gs_wait_in_doubt(struct gs_wait *wait);

/* Does nothing for a wait that never began. */
void gs_wait_end(struct gs_wait *wait, bool succeeded);

/* Waits while other processes hold what an allocation lacks, and tries it. Returns its status. */
int gs_wait_for_memory(struct gs_call *call, struct gs_allocation *allocation,
                       const struct gs_details *details);

#endif
