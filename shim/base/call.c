#include "base/call.h"

#include "base/lock.h"

__thread struct gs_call *gs_current_call;

void gs_guard_undo(void *argument)
{
    struct gs_guard *guard = argument;
    void (*undo)(void *) = guard->undo;
    guard->undo = NULL;
    gs_unlock_all();
    if (undo)
        undo(guard->argument);
}
