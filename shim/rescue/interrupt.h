/* Sleeping so that Ctrl-C ends it, with no handler of our own. */
#ifndef GS_RESCUE_INTERRUPT_H
#define GS_RESCUE_INTERRUPT_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct gs_listener {
    sigset_t program_mask;
    int cancel_state;
    int pipe[2]; /* Python's handler writes to it; -1 if it is not in use */
};

void gs_listen(struct gs_listener *listener);
void gs_stop_listening(struct gs_listener *listener);

/* False if the program has been told to stop, and has a handler for that. */
bool gs_sleep(const struct gs_listener *listener, uint64_t milliseconds);

#endif
