/* The order of work, sticky errors, and stream capture. */
#include "common/check.h"
#include "gpusim.h"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#define GLOBAL CU_STREAM_CAPTURE_MODE_GLOBAL
#define RELAXED CU_STREAM_CAPTURE_MODE_RELAXED

static char ran[16];
static int releases;

static int note(void *letter)
{
    ran[strlen(ran)] = *(const char *)letter;
    return CUDA_SUCCESS;
}

static void count_release(void *work)
{
    (void)work;
    releases++;
}

static int try_queue(CUstream stream, const char *letter)
{
    return gpusim_enqueue(stream, note, count_release, (void *)letter);
}

#define QUEUE(stream, letter) OK(try_queue(stream, letter))
#define RAN(letters) OK(strcmp(ran, letters))

static CUevent record(CUstream stream)
{
    CUevent event;
    OK(cuEventCreate(&event, 0));
    OK(cuEventRecord(event, stream));
    return event;
}

CASE(work_runs_only_when_it_is_awaited)
{
    start();
    CUstream first = new_stream(0), second = new_stream(0);
    QUEUE(first, "a");
    CUevent event = record(first);
    QUEUE(first, "b");
    QUEUE(second, "c");
    RAN("");
    OK(cuEventSynchronize(event));
    RAN("a");
    OK(cuStreamSynchronize(second));
    RAN("ac");
    OK(cuStreamDestroy(first));
    EQUAL(cuStreamSynchronize(first), CUDA_ERROR_INVALID_HANDLE);
    OK(cuCtxSynchronize());
    RAN("acb");
    EQUAL(releases, 3);
}

CASE(a_missing_dependency_shows_and_an_event_mends_it)
{
    start();
    CUstream producer = new_stream(0), consumer = new_stream(0);
    QUEUE(producer, "p");
    QUEUE(consumer, "c");
    OK(cuCtxSynchronize());
    RAN("cp");
    QUEUE(producer, "p");
    OK(cuStreamWaitEvent(consumer, record(producer), 0));
    QUEUE(consumer, "c");
    OK(cuCtxSynchronize());
    RAN("cppc");
}

CASE(the_legacy_stream_orders_all_but_non_blocking_streams)
{
    start();
    CUstream blocking = new_stream(0);
    QUEUE(new_stream(CU_STREAM_NON_BLOCKING), "n");
    QUEUE(CU_STREAM_PER_THREAD, "t");
    QUEUE(NULL, "l");
    QUEUE(blocking, "b");
    OK(cuStreamSynchronize(blocking));
    RAN("tlb");
}

static void synchronize_own_stream(void)
{
    start();
    OK(cuStreamSynchronize(CU_STREAM_PER_THREAD));
}

CASE(per_thread_variants_mean_the_threads_own_stream)
{
    start();
    __typeof__(cuStreamSynchronize) *synchronize;
    OK(cuGetProcAddress("cuStreamSynchronize", (void **)&synchronize, 12000,
                        CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, NULL));
    QUEUE(new_stream(0), "b");
    QUEUE(CU_STREAM_PER_THREAD, "t");
    in_thread(synchronize_own_stream);
    RAN("");
    OK(synchronize(NULL));
    RAN("t");
}

CASE(a_query_says_not_ready_once)
{
    start();
    QUEUE(NULL, "a");
    EQUAL(cuStreamQuery(NULL), CUDA_ERROR_NOT_READY);
    OK(cuStreamQuery(NULL));
    QUEUE(NULL, "b");
    CUevent event = record(NULL);
    EQUAL(cuEventQuery(event), CUDA_ERROR_NOT_READY);
    OK(cuEventQuery(event));
    RAN("ab");
}

CASE(an_asynchronous_copy_reads_pinned_memory_late_and_pageable_memory_at_once)
{
    start();
    int pageable = 1, *pinned;
    OK(cuMemAllocHost((void **)&pinned, sizeof *pinned));
    *pinned = 1;
    CUdeviceptr address = allocate(8);
    OK(cuMemcpyHtoDAsync(address, &pageable, 4, NULL));
    OK(cuMemcpyHtoDAsync(address + 4, pinned, 4, NULL));
    pageable = *pinned = 2;
    EQUAL(read_word(address), 1);
    EQUAL(read_word(address + 4), 2);
    OK(cuMemcpyDtoHAsync(pinned, address, 4, NULL));
    EQUAL(*pinned, 2);
    OK(cuMemcpyDtoHAsync(&pageable, address, 4, NULL));
    EQUAL(pageable, 1);
}

static CUresult free_while_in_use(void)
{
    start();
    CUdeviceptr address = allocate(4);
    OK(cuMemsetD32Async(address, 0, 1, new_stream(CU_STREAM_NON_BLOCKING)));
    OK(cuMemFree(address));
    return cuCtxSynchronize();
}

CASE(a_free_waits_for_the_device)
{
    OK(free_while_in_use());
}

CASE(a_fault_is_sticky_until_a_reset)
{
    set("GPUSIM_FREE_SYNC", "off");
    EQUAL(free_while_in_use(), CUDA_ERROR_ILLEGAL_ADDRESS);
    CUdeviceptr address;
    EQUAL(cuMemAlloc(&address, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
    EQUAL(try_queue(NULL, "a"), CUDA_ERROR_ILLEGAL_ADDRESS);
    EQUAL(releases, 1);
    OK(cuDevicePrimaryCtxReset(0));
    start();
    allocate(1);
}

static int touch(void *address)
{
    return gpusim_resolve(address, 1) ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_ADDRESS;
}

CASE(work_reaches_another_device_only_as_a_peer)
{
    set("GPUSIM_DEVICES", "2");
    CUcontext first = start(), peer, stranger;
    void *address = (void *)allocate(4);
    CUstream foreign = new_stream(0);
    OK(cuCtxCreate(&peer, 0, 1));
    EQUAL(try_queue(foreign, "a"), CUDA_ERROR_INVALID_HANDLE);
    OK(cuCtxEnablePeerAccess(first, 0));
    EQUAL(cuCtxEnablePeerAccess(first, 0), CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    OK(gpusim_enqueue(NULL, touch, NULL, address));
    OK(cuCtxSynchronize());
    OK(cuCtxCreate(&stranger, 0, 1));
    OK(gpusim_enqueue(NULL, touch, NULL, address));
    EQUAL(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

static void call_cuda(void *status)
{
    *(CUresult *)status = cuCtxSynchronize();
}

CASE(a_host_function_may_not_call_cuda)
{
    start();
    CUresult status = CUDA_SUCCESS;
    OK(cuLaunchHostFunc(NULL, call_cuda, &status));
    OK(cuCtxSynchronize());
    EQUAL(status, CUDA_ERROR_NOT_PERMITTED);
}

static sem_t has_begun, may_end;

static void pause_and_note(void *letter)
{
    sem_post(&has_begun);
    sem_wait(&may_end);
    usleep(20000);
    note(letter);
}

CASE(a_host_function_runs_unawaited_after_only_what_it_depends_on)
{
    start();
    sem_init(&has_begun, 0, 0);
    sem_init(&may_end, 0, 0);
    CUstream stream = new_stream(0), other = new_stream(0);
    QUEUE(other, "x");
    QUEUE(stream, "a");
    OK(cuLaunchHostFunc(stream, pause_and_note, "h"));
    QUEUE(stream, "b");
    sem_wait(&has_begun);
    EQUAL(strcmp(ran, "a"), 0);

    /* Other streams go on meanwhile, and its own waits for it. */
    OK(cuStreamSynchronize(other));
    sem_post(&may_end);
    OK(cuStreamSynchronize(stream));
    EQUAL(strcmp(ran, "axhb"), 0);
}

static void note_from_host(void *letter)
{
    note(letter);
}

CASE(a_host_function_can_be_as_late_as_other_work)
{
    set("GPUSIM_HOST_FUNCTIONS", "late");
    start();
    OK(cuLaunchHostFunc(NULL, note_from_host, "h"));
    usleep(50000);
    EQUAL(strcmp(ran, ""), 0);
    OK(cuCtxSynchronize());
    EQUAL(strcmp(ran, "h"), 0);
}

static CUstream capturing(CUstreamCaptureMode mode)
{
    CUstream stream = new_stream(0);
    OK(cuStreamBeginCapture(stream, mode));
    return stream;
}

static CUresult end(CUstream stream)
{
    CUgraph graph;
    return cuStreamEndCapture(stream, &graph);
}

CASE(captured_work_runs_at_each_launch_and_is_released_once)
{
    start();
    CUstream stream = capturing(GLOBAL), side = new_stream(0);
    CUgraph graph;
    CUgraphExec exec;
    QUEUE(stream, "a");
    QUEUE(new_stream(CU_STREAM_NON_BLOCKING), "x");
    OK(cuStreamWaitEvent(side, record(stream), 0));
    QUEUE(side, "b");
    OK(cuStreamWaitEvent(stream, record(side), 0));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuCtxSynchronize());
    RAN("x");
    OK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    OK(cuGraphDestroy(graph));
    OK(cuGraphLaunch(exec, stream));
    OK(cuGraphLaunch(exec, stream));
    OK(cuGraphExecDestroy(exec));
    EQUAL(releases, 1);
    OK(cuStreamSynchronize(stream));
    RAN("xabab");
    EQUAL(releases, 3);
}

#define SPOILS(mode, call, status)                                                                 \
    do {                                                                                           \
        CUstream stream = capturing(mode);                                                         \
        EQUAL(call, status);                                                                       \
        EQUAL(try_queue(stream, "a"), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);                      \
        EQUAL(end(stream), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);                                 \
    } while (0)

CASE(waiting_spoils_even_a_relaxed_capture)
{
    start();
    CUevent outside = record(NULL);
    SPOILS(RELAXED, cuStreamSynchronize(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    SPOILS(RELAXED, cuStreamQuery(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    SPOILS(RELAXED, cuCtxSynchronize(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    SPOILS(RELAXED, cuEventQuery(record(stream)), CUDA_ERROR_CAPTURED_EVENT);
    SPOILS(RELAXED, try_queue(NULL, "l"), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    SPOILS(RELAXED, cuStreamWaitEvent(stream, outside, 0), CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
}

static CUcontext shared_context;
static CUstream shared_stream;
static CUresult thread_status;

static void allocate_in_thread(void)
{
    OK(cuCtxSetCurrent(shared_context));
    thread_status = cuMemAlloc(&(CUdeviceptr){0}, 1);
}

static void allocate_in_relaxed_thread(void)
{
    OK(cuThreadExchangeStreamCaptureMode(&(CUstreamCaptureMode){RELAXED}));
    allocate_in_thread();
}

static CUresult status_in_thread(void (*body)(void))
{
    in_thread(body);
    return thread_status;
}

CASE(an_allocation_is_unsafe_during_a_capture)
{
    const CUresult unsupported = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    shared_context = start();
    CUdeviceptr address = allocate(1);
    SPOILS(GLOBAL, cuMemFree(address), unsupported);
    SPOILS(GLOBAL, status_in_thread(allocate_in_thread), unsupported);
    SPOILS(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, cuMemAlloc(&address, 1), unsupported);

    CUstream stream = capturing(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    OK(status_in_thread(allocate_in_thread));
    OK(end(stream));
    stream = capturing(GLOBAL);
    OK(status_in_thread(allocate_in_relaxed_thread));
    OK(end(stream));
    stream = capturing(RELAXED);
    allocate(1);
    OK(end(stream));
}

static void end_in_thread(void)
{
    thread_status = end(shared_stream);
}

CASE(a_capture_must_end_as_it_began)
{
    start();
    CUstreamCaptureStatus status;
    EQUAL(cuStreamBeginCapture(NULL, GLOBAL), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    CUstream stream = capturing(GLOBAL), side = new_stream(0);
    EQUAL(cuStreamIsCapturing(NULL, &status), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    OK(cuStreamIsCapturing(stream, &status));
    EQUAL(status, CU_STREAM_CAPTURE_STATUS_ACTIVE);
    OK(cuStreamWaitEvent(side, record(stream), 0));
    QUEUE(side, "a");
    EQUAL(end(stream), CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
    shared_stream = capturing(GLOBAL);
    EQUAL(status_in_thread(end_in_thread), CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
}

CASE(captures_stay_apart_and_end_on_their_first_stream)
{
    start();
    CUstream first = capturing(RELAXED), second = capturing(RELAXED), side = new_stream(0);
    OK(cuStreamWaitEvent(side, record(first), 0));
    EQUAL(cuStreamWaitEvent(second, record(first), 0), CUDA_ERROR_STREAM_CAPTURE_MERGE);
    EQUAL(end(side), CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    EQUAL(end(second), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

static void *churn(void *context)
{
    OK(cuCtxSetCurrent(context));
    for (int round = 0; round < 500; round++) {
        CUdeviceptr pooled, linear = allocate(4 + round * 4096);
        OK(cuMemAllocAsync(&pooled, 4, CU_STREAM_PER_THREAD));
        OK(cuMemsetD32Async(pooled, round, 1, CU_STREAM_PER_THREAD));
        OK(cuMemcpyDtoDAsync(linear, pooled, 4, CU_STREAM_PER_THREAD));
        OK(cuMemFreeAsync(pooled, CU_STREAM_PER_THREAD));
        EQUAL(read_word(linear), round);
        OK(cuMemFree(linear));
    }
    return NULL;
}

CASE(threads_do_not_disturb_each_other)
{
    CUcontext context = start();
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        OK(pthread_create(&threads[i], NULL, churn, context));
    for (int i = 0; i < 4; i++)
        OK(pthread_join(threads[i], NULL));
    OK(cuCtxSynchronize());
    EQUAL(taken_mib(), 0);
}
