/* A process that ends by _exit, as Python's forked workers do, must not be taken for a killed one.
 */
#include "record/run.h"

#include <stdlib.h>
#include <unistd.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier): it is libc's function, as _Exit is by another name.
 */
__attribute__((visibility("default"))) void _exit(int status)
{
    gs_record_sudden_exit(status);
    _Exit(status);
}
