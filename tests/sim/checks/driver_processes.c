/* Several cards, several processes, fork and exit. */
#include "common/check.h"

#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static size_t free_mib(void)
{
    size_t free_bytes, total;
    OK(cuMemGetInfo(&free_bytes, &total));
    return free_bytes / MIB;
}

static void hold_most(void)
{
    start();
    allocate(800 * MIB);
}

static void expect_a_full_card(void)
{
    start();
    EQUAL(free_mib(), 1024 - 800 - 2 * 16);
    EQUAL(cuMemAlloc(&(CUdeviceptr){0}, 800 * MIB), CUDA_ERROR_OUT_OF_MEMORY);
}

CASE(without_a_state_file_each_process_has_the_card)
{
    pid_t holder = hold_in_child(hold_most);
    hold_most();
    end_child(holder);
}

CASE(memory_is_shared_and_returns_at_death)
{
    set_to_new_file("GPUSIM_STATE");
    pid_t holder = hold_in_child(hold_most);
    expect_a_full_card();
    end_child(holder);
    EQUAL(free_mib(), 1024 - 16);
    allocate(800 * MIB);
}

static int lifeline[2];

static void hold_most_and_fork(void)
{
    hold_most();
    if (fork() != 0)
        return;
    close(lifeline[1]);
    _exit((int)read(lifeline[0], &(char){0}, 1));
}

CASE(a_forked_child_does_not_keep_its_parents_memory)
{
    set_to_new_file("GPUSIM_STATE");
    OK(pipe(lifeline));
    end_child(hold_in_child(hold_most_and_fork));
    hold_most();
}

static void expect_no_driver(void)
{
    EQUAL(cuInit(0), CUDA_ERROR_NOT_INITIALIZED);
    EQUAL(cuMemAlloc(&(CUdeviceptr){0}, 1), CUDA_ERROR_NOT_INITIALIZED);
}

CASE(a_forked_child_has_no_driver_and_frees_nothing)
{
    set_to_new_file("GPUSIM_STATE");
    hold_most();
    in_child(expect_no_driver);
    EQUAL(taken_mib(), 800);
}

/* Run by name, so that a test can put it into a PID namespace with a state file of its choice. */
CASE(most_of_the_card_can_be_had)
{
    hold_most();
    if (!getenv("CHECK_HOLD"))
        return;
    puts("holding");
    fflush(stdout);
    EQUAL(getchar(), EOF);
}

static atomic_int *holders;

static void race(void)
{
    start();
    for (int wins = 0; wins < 2000;) {
        CUdeviceptr address;
        if (cuMemAlloc(&address, 600 * MIB) != CUDA_SUCCESS)
            continue;
        EQUAL(++*holders, 1);
        wins++;
        --*holders;
        OK(cuMemFree(address));
    }
}

CASE(racing_processes_never_both_fit)
{
    set_to_new_file("GPUSIM_STATE");
    holders =
        mmap(NULL, sizeof *holders, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t rival = fork();
    race();
    if (rival == 0)
        _exit(0);
    int status;
    EQUAL(waitpid(rival, &status, 0), rival);
    OK(status);
}

static void hold_context(void)
{
    start();
}

static void expect_busy(CUresult status)
{
    set_to_new_file("GPUSIM_STATE");
    set("GPUSIM_COMPUTE_MODE", "exclusive");
    pid_t holder = hold_in_child(hold_context);
    CUcontext context;
    OK(cuInit(0));
    EQUAL(cuDevicePrimaryCtxRetain(&context, 0), status);
    EQUAL(cuCtxCreate(&context, 0, 0), status);
    end_child(holder);
    OK(cuDevicePrimaryCtxRetain(&context, 0));
}

CASE(an_exclusive_card_serves_one_process)
{
    expect_busy(CUDA_ERROR_DEVICE_UNAVAILABLE);
}

CASE(an_older_driver_calls_a_busy_card_invalid)
{
    set("GPUSIM_BUSY_STATUS", "101");
    expect_busy(CUDA_ERROR_INVALID_DEVICE);
}

CASE(a_context_needs_permission_and_memory)
{
    set("GPUSIM_DEVICES", "2");
    set("GPUSIM_COMPUTE_MODE", "prohibited,default");
    set("GPUSIM_CONTEXT", "600M");
    CUcontext context;
    int mode;
    OK(cuInit(0));
    OK(cuDeviceGetAttribute(&mode, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, 0));
    EQUAL(mode, CU_COMPUTEMODE_PROHIBITED);
    EQUAL(cuCtxCreate(&context, 0, 0), CUDA_ERROR_UNKNOWN);
    OK(cuCtxCreate_v4(&context, NULL, 0, 1));
    EQUAL(cuCtxCreate_v3(&context, NULL, 0, 0, 1), CUDA_ERROR_OUT_OF_MEMORY);
}

CASE(a_prohibited_card_can_look_busy)
{
    set("GPUSIM_COMPUTE_MODE", "prohibited");
    set("GPUSIM_PROHIBITED_STATUS", "46");
    OK(cuInit(0));
    EQUAL(cuDevicePrimaryCtxRetain(&(CUcontext){0}, 0), CUDA_ERROR_DEVICE_UNAVAILABLE);
}

static size_t total_gib(CUdevice device)
{
    size_t bytes;
    OK(cuDeviceTotalMem(&bytes, device));
    return bytes / GIB;
}

CASE(visible_devices_are_named_by_index_or_uuid)
{
    set("GPUSIM_DEVICES", "3");
    set("GPUSIM_MEMORY", "1G,2G,3G");
    set("CUDA_VISIBLE_DEVICES", "GPU-a2d7,0,7,1");
    int count;
    CUuuid uuid;
    OK(cuInit(0));
    OK(cuDeviceGetCount(&count));
    EQUAL(count, 2);
    EQUAL(total_gib(0), 3);
    EQUAL(total_gib(1), 1);
    OK(cuDeviceGetUuid(&uuid, 0));
    OK(memcmp(uuid.bytes, "\xa2\xd7", 2));
    EQUAL(cuDeviceGetUuid(&uuid, 2), CUDA_ERROR_INVALID_DEVICE);
}

CASE(an_empty_list_hides_every_card)
{
    set("CUDA_VISIBLE_DEVICES", "");
    EQUAL(cuInit(0), CUDA_ERROR_NO_DEVICE);
}

static void expect_shutdown(void)
{
    EQUAL(cuCtxSynchronize(), CUDA_ERROR_DEINITIALIZED);
    _exit(0);
}

CASE(late_exit_handlers_find_the_driver_gone)
{
    atexit(expect_shutdown);
    start();
    exit(1);
}
