/* Which call fails. */
#include "../faults.h"

#include <stdio.h>

static struct faults faults;

struct faults *faults_state(void)
{
    return &faults;
}

bool faults_strike(enum fault_kind kind, const char *name, bool releases)
{
    bool persists = faults.manner == FAULT_PERSISTENT;
    if (!faults.nth || kind != faults.kind || faults.suspended || (persists && releases))
        return false;
    long number = ++faults.calls;
    if (persists ? number < faults.nth : number != faults.nth)
        return false;
    if (faults.fired++ == 0)
        snprintf(faults.first, sizeof faults.first, "%s", name);
    faults.lost_release |= releases;
    return true;
}

/* The lowest priority runs last. */
__attribute__((destructor(101))) static void finish(void)
{
    if (faults.after_destructors)
        faults.after_destructors();
}
