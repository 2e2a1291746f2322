/* The driver's life in a process: its lock, cuInit, fork and exit. */
#include "driver.h"

#include "common/stubs.h"

#include <errno.h>
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static CUresult state = CUDA_ERROR_NOT_INITIALIZED;
static bool has_started;

int driver_lock(void)
{
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    return saved_errno;
}

void driver_unlock(const int *saved_errno)
{
    pthread_mutex_unlock(&lock);
    errno = *saved_errno;
}

CUresult driver_state(void)
{
    return state == CUDA_SUCCESS && queue_running_context() ? CUDA_ERROR_NOT_PERMITTED : state;
}

uint64_t thread_serial(void)
{
    static uint64_t threads;
    static _Thread_local uint64_t serial;
    if (!serial)
        serial = ++threads;
    return serial;
}

static void disable_in_child(void)
{
    /* The thread that held the lock does not exist here. */
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    state = CUDA_ERROR_NOT_INITIALIZED;
}

static void shut_down(void)
{
    LOCK();
    if (state == CUDA_SUCCESS)
        state = CUDA_ERROR_DEINITIALIZED;
}

CUresult cuInit(unsigned int flags)
{
    LOCK();
    REQUIRE_VALUE(flags == 0);
    if (has_started)
        return driver_state();

    TRY(devices_find());
    cards_open();
    cards_join();
    pthread_atfork(NULL, NULL, disable_in_child);
    atexit(shut_down);
    has_started = true;
    state = CUDA_SUCCESS;
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version)
{
    REQUIRE_VALUE(version);
    *version = sim_settings()->driver_version;
    return CUDA_SUCCESS;
}

CUresult cuGetExportTable(const void **table, const CUuuid *id)
{
    REQUIRE_VALUE(table && id);
    *table = NULL;
    return CUDA_ERROR_NOT_SUPPORTED;
}

int sim_unsupported(const char *name)
{
    sim_trace("unsupported %s", name);
    return CUDA_ERROR_NOT_SUPPORTED;
}
