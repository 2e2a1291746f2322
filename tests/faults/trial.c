/*
 * A call that fails for the program because of a fault is made again with no fault. So the
 * scenario goes on to check its numbers and to free everything, and an error that left something
 * half done shows.
 */
#include "trial.h"

#include "client.h"
#include "gpushim.h"
#include "holder.h"
#include "thunks.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PATIENCE_SECONDS 100
#define LOOKS_BEFORE_RELEASE 2
#define LOOKS_BEFORE_FAULTS_END 4

#pragma weak faults_state

__attribute__((weak)) void __lsan_do_leak_check(void);
int __real_main(int argc, char **argv);
__typeof__(client_find) __real_client_find, __wrap_client_find;

static struct trial_result *trial;
static int exit_status;

long thunk_called(const struct thunk_call *call)
{
    struct faults *faults = faults_state();
    faults->releasing += call->target->releases;
    long fired = faults->fired, status = thunk_forward(call);
    faults->releasing -= call->target->releases;
    if ((int)status == 0 || faults->fired == fired)
        return status;
    trial->errors++;
    faults->suspended++;
    status = thunk_forward(call);
    faults->suspended--;
    return status;
}

void *__wrap_client_find(const char *name)
{
    return thunk_for(
        (struct thunk_target){name, __real_client_find(name), .releases = faults_is_release(name)});
}

/* A wait may rightly last for as long as a persistent fault does. */
static void pass_time(void)
{
    static int looks;
    if (++looks == LOOKS_BEFORE_RELEASE)
        holder_end();
    if (looks == LOOKS_BEFORE_FAULTS_END)
        faults_state()->suspended++;
}

static int count_descriptors(void)
{
    DIR *listing = opendir("/proc/self/fd");
    int count = 0;
    EXPECT(listing);
    while (readdir(listing))
        count++;
    closedir(listing);
    return count;
}

static void note_status(int status, void *unused)
{
    (void)unused;
    exit_status = status;
}

/*
 * After the library's destructors, whose calls are swept too. It ends the process, since writing
 * the counters for coverage would take longer than the run.
 */
static void take_stock(void)
{
    trial->faults = *faults_state();
    trial->descriptors = count_descriptors();
    fflush(stdout);
    if (__lsan_do_leak_check)
        __lsan_do_leak_check();
    _exit(exit_status);
}

static void note_usage(void)
{
    struct gpushim_usage usage = {0};
    faults_state()->suspended++;
    gpushim_get_usage(0, &usage, sizeof usage);
    faults_state()->suspended--;
    trial->used = usage.used;
    trial->spilled = usage.spilled;
}

void fault_trial(struct trial_result *result, int argc, char **argv)
{
    trial = result;
    on_exit(note_status, NULL);
    alarm(PATIENCE_SECONDS);
    if (getenv("SWEEP_HOLDER"))
        holder_start(client_size(getenv("SWEEP_HOLDER")));
    *faults_state() = result->faults;
    faults_state()->instead_of_sleep = pass_time;
    faults_state()->after_destructors = take_stock;
    int status = __real_main(argc, argv);
    holder_end();
    note_usage();
    result->came_to_end = true;
    exit(status);
}
