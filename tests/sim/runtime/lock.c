#include "common/report.h"
#include "common/settings.h"
#include "runtime.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;

void runtime_lock(void)
{
    if (sim_settings()->runtime_holds_lock && pthread_mutex_lock(&lock) != 0)
        sim_abort("a thread has called the runtime from inside the runtime, and would deadlock");
}

void runtime_unlock(void)
{
    if (sim_settings()->runtime_holds_lock)
        pthread_mutex_unlock(&lock);
}
