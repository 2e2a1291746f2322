/* Creating, finding and destroying handles. A new handle takes the lowest free value. */
#include "plan.h"
#include "version.h"

#include <pthread.h>
#include <stdlib.h>

/* Slots are never freed, so a thread that waits for one can still see that it was destroyed. */
struct slot {
    struct fft_plan plan;
    pthread_mutex_t lock;
    bool live;  /* Under the slot's lock. */
    bool taken; /* Under the table's lock. */
};

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static struct slot **slots;
static int slot_count;

static bool add_slot(void)
{
    struct slot **grown = reallocarray(slots, (size_t)slot_count + 1, sizeof(struct slot *));
    if (!grown)
        return false;
    slots = grown;
    slots[slot_count] = calloc(1, sizeof(struct slot));
    if (!slots[slot_count])
        return false;
    pthread_mutex_init(&slots[slot_count++]->lock, NULL);
    return true;
}

static struct slot *take_slot(cufftHandle *handle)
{
    struct slot *slot = NULL;
    pthread_mutex_lock(&table_lock);
    int index = 0;
    while (index < slot_count && slots[index]->taken)
        index++;
    if (index < slot_count || add_slot()) {
        slot = slots[index];
        slot->taken = true;
        *handle = index + 1;
    }
    pthread_mutex_unlock(&table_lock);
    return slot;
}

struct fft_call fft_call_begin(const char *name, cufftHandle handle)
{
    struct fft_call call = {.trace = client_trace_begin(name)};
    client_trace_add(&call.trace, "plan=%d", handle);

    pthread_mutex_lock(&table_lock);
    struct slot *slot = handle >= 1 && handle <= slot_count ? slots[handle - 1] : NULL;
    pthread_mutex_unlock(&table_lock);
    if (!slot)
        return call;

    pthread_mutex_lock(&slot->lock);
    if (slot->live)
        call.plan = &slot->plan;
    else
        pthread_mutex_unlock(&slot->lock);
    return call;
}

cufftResult fft_call_end(struct fft_call *call, cufftResult status)
{
    client_trace_end(&call->trace, (int)status);
    if (call->plan)
        pthread_mutex_unlock(&((struct slot *)call->plan)->lock);
    return status;
}

bool fft_call_is_in(const struct fft_call *call, enum fft_state state)
{
    return call->plan && call->plan->state == state;
}

cufftResult cufftCreate(cufftHandle *handle)
{
    struct fft_call call = {.trace = client_trace_begin(__func__)};
    struct client_context context;
    if (!handle)
        return fft_call_end(&call, CUFFT_INVALID_VALUE);
    if (client_enter_context(&context) != CUDA_SUCCESS)
        return fft_call_end(&call, CUFFT_INTERNAL_ERROR);
    struct slot *slot = take_slot(handle);
    if (!slot)
        return fft_call_end(&call, CUFFT_ALLOC_FAILED);

    pthread_mutex_lock(&slot->lock);
    slot->plan = (struct fft_plan){.auto_allocation = true, .gpus = 1};
    slot->live = true;
    call.plan = &slot->plan;
    client_trace_add(&call.trace, "plan=%d", *handle);
    return fft_call_end(&call, CUFFT_SUCCESS);
}

cufftResult cufftDestroy(cufftHandle handle)
{
    struct fft_call call = fft_call_begin(__func__, handle);
    if (handle == CUFFT_PLAN_NULL && fft_version() >= 12000)
        return fft_call_end(&call, CUFFT_SUCCESS);
    if (!call.plan)
        return fft_call_end(&call, CUFFT_INVALID_PLAN);

    struct slot *slot = (struct slot *)call.plan;
    fft_plan_release(call.plan);
    slot->live = false;
    fft_call_end(&call, CUFFT_SUCCESS);

    pthread_mutex_lock(&table_lock);
    slot->taken = false;
    pthread_mutex_unlock(&table_lock);
    return CUFFT_SUCCESS;
}
