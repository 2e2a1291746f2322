/* Starts a worker: this command again, since a library can be preloaded only by an exec. */
#include "selftest.h"

#include "../run/run.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

/* Loading cuDNN from a cold network disk can take most of this. */
#define MOST_SECONDS 120

/* The user's own settings would bend the checks. Only mode and exclude are left to them. */
static const struct {
    enum gs_setting_id id;
    const char *value;
} neutral[] = {
    {GS_SETTING_limit, "none"},
    {GS_SETTING_reserve, "0"},
    {GS_SETTING_fft_workspace, "unlimited"},
    {GS_SETTING_conv_workspace, "unlimited"},
    {GS_SETTING_wait, "0"},
    {GS_SETTING_need, "none"},
    {GS_SETTING_spill, "0"},
    {GS_SETTING_log, "off"},
    {GS_SETTING_trace, "off"},
    {GS_SETTING_verbosity, "quiet"},
};

static void set(enum gs_setting_id id, const char *value)
{
    run_export(gs_setting_variable(id).text, value);
}

static void set_up_shim(const struct errand *errand)
{
    struct gs_text size = GS_TEXT(32), group = GS_TEXT(64);
    for (size_t i = 0; i < GS_COUNT(neutral); i++)
        set(neutral[i].id, neutral[i].value);
    /* In a group that the user has named, the other members' memory would count. */
    gs_text_add(&group, "selftest-%ld", (long)getpid());
    set(GS_SETTING_group, group.data);
    gs_text_add(&size, "%" PRIu64 "K", errand->bytes / 1024);
    set(errand->setting, size.data);
    if (!run_preload_library())
        _exit(EXIT_RUN_FAILED);
}

/* Under `ld.so gpushim`, which has no base address, the kernel knows only of the loader. */
static const char *own_program(void)
{
    static const char link[] = "/proc/self/exe";
    return getauxval(AT_BASE) && access(link, X_OK) == 0 ? link : program_invocation_name;
}

static _Noreturn void become_worker(const struct errand *errand, bool is_control, int file)
{
    size_t count = 0;
    while (errand->folders[count])
        count++;
    struct gs_text check = GS_TEXT(24);
    gs_text_add(&check, "%zu", errand->check);
    char *start[] = {program_invocation_name, "selftest", SELFTEST_WORKER, check.data};
    char **argv = calloc(GS_COUNT(start) + count + 1, sizeof *argv);
    if (!argv || dup2(file, SELFTEST_DESCRIPTOR) < 0 || fcntl(SELFTEST_DESCRIPTOR, F_SETFD, 0) != 0)
        err(EXIT_RUN_FAILED, "cannot start a worker");
    memcpy(argv, start, sizeof start);
    memcpy(argv + GS_COUNT(start), errand->folders, count * sizeof *argv);

    if (is_control)
        set(GS_SETTING_mode, "off"); /* the library may be preloaded into everything */
    else
        set_up_shim(errand);
    signal(SIGALRM, SIG_DFL);
    alarm(MOST_SECONDS);
    execvp(own_program(), argv);
    err(EXIT_RUN_FAILED, "cannot run %s", own_program());
}

static void describe_death(struct trial *trial, int status)
{
    struct gs_text text = {trial->problem, .capacity = sizeof trial->problem};
    trial->ending = ENDED_UNTOLD;
    if (WIFEXITED(status))
        gs_text_add(&text, "the process ended with status %d", WEXITSTATUS(status));
    else if (WTERMSIG(status) == SIGALRM)
        gs_text_add(&text, "the process was stopped after %d seconds", MOST_SECONDS);
    else
        gs_text_add(&text, "the process died: %s", strsignal(WTERMSIG(status)));
}

void selftest_dispatch(const struct errand *errand, struct trial *trial)
{
    const ssize_t size = sizeof *trial;
    int status = 0;
    trial->ending = ENDED_UNTOLD;
    FILE *file = tmpfile();
    if (!file || pwrite(fileno(file), trial, sizeof *trial, 0) != size)
        err(EXIT_RUN_FAILED, "cannot write a temporary file");
    fflush(stdout);
    signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (child == 0)
        become_worker(errand, trial->is_control, fileno(file));
    if (child < 0 || waitpid(child, &status, 0) != child)
        err(EXIT_RUN_FAILED, "cannot run a worker");
    if (pread(fileno(file), trial, sizeof *trial, 0) != size || status != 0 ||
        trial->ending == ENDED_UNTOLD)
        describe_death(trial, status);
    fclose(file);
}
