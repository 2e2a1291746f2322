/*
 * gpushim selftest: the list of checks, and their verdicts.
 *
 * Each check runs twice, each time in a fresh process, the worker. The first trial is a control
 * with no shim, which also picks a shape that suits the installed library. The second runs under
 * the shim, with one setting that should cap or split the work. If the control cannot run, the
 * check is skipped, since the fault is not gpushim's.
 */
#include "../commands.h"
#include "../launch.h"
#include "checks.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXIT_CHECK_FAILED 1
#define EXIT_NOTHING_CHECKED 3

enum verdict {
    PASS,
    FAIL,
    SKIP,
    VERDICTS
};

static const char *const verdict_names[VERDICTS] = {"PASS", "FAIL", "SKIP"};

/* The first only finds the card. */
static const struct check {
    const char *title;
    enum gs_setting_id setting;
    void (*run)(struct trial *);
} checks[] = {
    {"card", .run = selftest_card},
    {"cap on cuMemAlloc", GS_SETTING_limit, selftest_cap_linear},
    {"cap on cuMemAllocAsync", GS_SETTING_limit, selftest_cap_pool},
    {"cap on cuMemCreate", GS_SETTING_limit, selftest_cap_virtual},
    {"spilled block", GS_SETTING_spill, selftest_spill},
    {"FFT split by batch", GS_SETTING_fft_workspace, selftest_fft_batch},
    {"FFT split by axis", GS_SETTING_fft_workspace, selftest_fft_axes},
    {"convolution, legacy API", GS_SETTING_conv_workspace, selftest_conv_legacy},
    {"convolution, backend API", GS_SETTING_conv_workspace, selftest_conv_backend},
};

/* The first argument of a worker. It is no part of the command's interface. */
#define AS_WORKER "--as-worker"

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
    export_variable(gs_setting_variable(id).text, value);
}

static void set_size(enum gs_setting_id id, uint64_t bytes)
{
    set(id, FORMAT("%" PRIu64 "K", bytes / 1024));
}

/* Under the shim a cap or a spill is checked at a fixed limit, and a split at a quarter of the
 * whole size. */
static void set_up_shim(enum gs_setting_id setting, const struct trial *trial)
{
    for (size_t i = 0; i < GS_COUNT(neutral); i++)
        set(neutral[i].id, neutral[i].value);
    /* In a group that the user has named, the other members' memory would count. */
    set(GS_SETTING_group, FORMAT("selftest-%ld", (long)getpid()));
    if (setting == GS_SETTING_limit || setting == GS_SETTING_spill)
        set_size(GS_SETTING_limit, SELFTEST_LIMIT);
    if (setting != GS_SETTING_limit)
        set_size(setting, setting == GS_SETTING_spill ? trial->whole : trial->whole / 4);
    preload_library();
}

/* Under `ld.so gpushim`, which has no base address, the kernel knows only of the loader. */
static const char *own_program(void)
{
    static const char link[] = "/proc/self/exe";
    return getauxval(AT_BASE) && access(link, X_OK) == 0 ? link : program_invocation_name;
}

/* A worker is this command again, since a library can be preloaded only by an exec. */
static _Noreturn void become_worker(size_t check, char **folders, const struct trial *trial,
                                    int file)
{
    size_t count = 0;
    while (folders[count])
        count++;
    char *start[] = {program_invocation_name, "selftest", AS_WORKER, FORMAT("%zu", check)};
    char **argv = calloc(GS_COUNT(start) + count + 1, sizeof *argv);
    if (!argv || dup2(file, SELFTEST_DESCRIPTOR) < 0 || fcntl(SELFTEST_DESCRIPTOR, F_SETFD, 0) != 0)
        DIE(EXIT_RUN_FAILED, "cannot start a worker: %m");
    memcpy(mempcpy(argv, start, sizeof start), folders, count * sizeof *argv);

    if (trial->is_control)
        set(GS_SETTING_mode, "off"); /* the library may be preloaded into everything */
    else
        set_up_shim(checks[check].setting, trial);
    signal(SIGALRM, SIG_DFL);
    alarm(MOST_SECONDS);
    execvp(own_program(), argv);
    DIE(EXIT_RUN_FAILED, "cannot run %s: %m", own_program());
}

static void describe_death(struct trial *trial, int status)
{
    struct gs_text text = TEXT_OVER(trial->problem);
    trial->ending = ENDED_SILENTLY;
    if (WIFEXITED(status))
        gs_text_add(&text, "the process ended with status %d", WEXITSTATUS(status));
    else if (WTERMSIG(status) == SIGALRM)
        gs_text_add(&text, "the process was stopped after %d seconds", MOST_SECONDS);
    else
        gs_text_add(&text, "the process died: %s", strsignal(WTERMSIG(status)));
}

/* Runs one trial of a check in a new process, and waits for it. */
static void run_trial(size_t check, char **folders, struct trial *trial)
{
    const ssize_t size = sizeof *trial;
    trial->ending = ENDED_SILENTLY;
    FILE *file = tmpfile();
    if (!file || pwrite(fileno(file), trial, sizeof *trial, 0) != size)
        DIE(EXIT_RUN_FAILED, "cannot write a temporary file: %m");
    pid_t child = fork_child();
    if (child == 0)
        become_worker(check, folders, trial, fileno(file));
    int status = wait_for_child(child);
    if (pread(fileno(file), trial, sizeof *trial, 0) != size || status != 0 ||
        trial->ending == ENDED_SILENTLY)
        describe_death(trial, status);
    fclose(file);
}

/* A pool may keep part of a block for itself, so one block fewer is right too. */
static enum verdict judge_cap(const struct trial *trial, struct gs_text *detail)
{
    gs_text_add(detail, "granted %s under a limit of %s, and %s without gpushim",
                SIZE(trial->bytes), SIZE(SELFTEST_LIMIT), SIZE(trial->whole));
    return trial->bytes <= SELFTEST_LIMIT && trial->bytes >= SELFTEST_LIMIT - SELFTEST_BLOCK ? PASS
                                                                                             : FAIL;
}

static enum verdict judge_spill(const struct trial *trial, struct gs_text *detail)
{
    if (trial->bytes > SELFTEST_LIMIT) {
        gs_text_add(detail, "%s was granted on the card, past the limit", SIZE(trial->whole));
        return FAIL;
    }
    gs_text_add(detail, "%s is right with %s of it on the host%s", SIZE(trial->whole),
                SIZE(trial->whole - trial->bytes),
                trial->bytes ? "" : "; this driver cannot join the card's memory to the host's");
    return PASS;
}

static enum verdict judge_split(const struct trial *trial, struct gs_text *detail)
{
    if (trial->bytes >= trial->whole) {
        gs_text_add(detail, "%s was not split, and still needs %s", trial->subject,
                    SIZE(trial->bytes));
        return FAIL;
    }
    gs_text_add(detail, "%s is right in %s of workspace, down from %s", trial->subject,
                SIZE(trial->bytes), SIZE(trial->whole));
    return PASS;
}

static enum verdict run_check(size_t index, char **folders, struct trial *trial,
                              struct gs_text *detail)
{
    run_trial(index, folders, trial);
    if (trial->ending != ENDED_RIGHT) {
        gs_text_add(detail, "without gpushim, %s", trial->problem);
        return trial->ending == ENDED_WRONG ? FAIL : SKIP;
    }
    enum gs_setting_id setting = checks[index].setting;
    trial->is_control = false;
    trial->whole = trial->bytes;
    run_trial(index, folders, trial);
    if (trial->ending == ENDED_RIGHT)
        return setting == GS_SETTING_limit   ? judge_cap(trial, detail)
               : setting == GS_SETTING_spill ? judge_spill(trial, detail)
                                             : judge_split(trial, detail);
    gs_text_add(detail, "under gpushim, %s", trial->problem);
    return FAIL;
}

static int run_checks(char **folders)
{
    int tally[VERDICTS] = {0};
    char shown[PATH_MAX] = "";
    for (size_t i = 1; i < GS_COUNT(checks); i++) {
        struct trial trial = {.is_control = true};
        struct gs_text detail = GS_TEXT(1024);
        enum verdict verdict = run_check(i, folders, &trial, &detail);
        if (*trial.library && strcmp(trial.library, shown) != 0) {
            memcpy(shown, trial.library, sizeof shown);
            printf("With %s\n", trial.library);
        }
        printf("%s  %s: %s\n", verdict_names[verdict], checks[i].title, detail.data);
        tally[verdict]++;
    }
    printf("%d passed, %d failed, %d skipped\n", tally[PASS], tally[FAIL], tally[SKIP]);
    if (tally[FAIL] && gs_settings()->mode != GS_MODE_ON)
        puts("The setting mode is not on, so gpushim changes nothing. See: gpushim config");
    return tally[FAIL] ? EXIT_CHECK_FAILED : tally[PASS] ? 0 : EXIT_NOTHING_CHECKED;
}

int command_selftest(int argc, char **argv)
{
    if (argc > 2 && strcmp(argv[1], AS_WORKER) == 0)
        worker_serve(checks[strtoul(argv[2], NULL, 10) % GS_COUNT(checks)].run, argv + 3);
    for (int i = 1; i < argc; i++) {
        struct stat status;
        if (argv[i][0] == '-')
            return usage_of(argv[0], argv[i]);
        if (stat(argv[i], &status) != 0 || !S_ISDIR(status.st_mode))
            DIE(EXIT_USAGE, "%s is not a folder. Name one that holds cuFFT or cuDNN", argv[i]);
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (!find_library() || !gs_settings_review())
        return EXIT_NOTHING_CHECKED;
    struct trial card = {.is_control = true};
    run_trial(0, argv + 1, &card);
    if (card.ending != ENDED_RIGHT)
        DIE(EXIT_NOTHING_CHECKED, "nothing was checked, for lack of a usable card: %s",
            card.problem);
    printf("On %s, with %s free\n", card.subject, SIZE(card.bytes));
    return run_checks(argv + 1);
}
