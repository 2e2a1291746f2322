/* gpushim selftest: the list of checks, and their verdicts. */
#include "selftest.h"

#include "../commands.h"
#include "../library.h"
#include "settings/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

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
    {"FFT split by batch", GS_SETTING_fft_workspace, selftest_fft_batch},
    {"FFT split by axis", GS_SETTING_fft_workspace, selftest_fft_axes},
    {"convolution, legacy API", GS_SETTING_conv_workspace, selftest_conv_legacy},
    {"convolution, backend API", GS_SETTING_conv_workspace, selftest_conv_backend},
};

#define SIZE(bytes) gs_readable_size(bytes).text

/* A pool may keep part of a block for itself, so one block fewer is right too. */
static enum verdict judge_cap(const struct trial *trial, struct gs_text *detail)
{
    gs_text_add(detail, "granted %s under a limit of %s, and %s without gpushim",
                SIZE(trial->bytes), SIZE(SELFTEST_LIMIT), SIZE(trial->whole));
    return trial->bytes <= SELFTEST_LIMIT && trial->bytes >= SELFTEST_LIMIT - SELFTEST_BLOCK ? PASS
                                                                                             : FAIL;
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
    struct errand errand = {index, checks[index].setting, .folders = folders};
    selftest_dispatch(&errand, trial);
    if (trial->ending != ENDED_RIGHT) {
        gs_text_add(detail, "without gpushim, %s", trial->problem);
        return trial->ending == ENDED_WRONG ? FAIL : SKIP;
    }
    bool is_cap = errand.setting == GS_SETTING_limit;
    trial->is_control = false;
    trial->whole = trial->bytes;
    errand.bytes = is_cap ? SELFTEST_LIMIT : trial->whole / 4;
    selftest_dispatch(&errand, trial);
    if (trial->ending == ENDED_RIGHT)
        return is_cap ? judge_cap(trial, detail) : judge_split(trial, detail);
    gs_text_add(detail, "under gpushim, %s", trial->problem);
    return FAIL;
}

static void run_checks(char **folders, int *tally)
{
    struct gs_text shown = GS_TEXT(PATH_MAX);
    for (size_t i = 1; i < GS_COUNT(checks); i++) {
        struct trial trial = {.is_control = true};
        struct gs_text detail = GS_TEXT(1024);
        enum verdict verdict = run_check(i, folders, &trial, &detail);
        if (*trial.library && strcmp(trial.library, shown.data) != 0) {
            gs_text_cut_to(&shown, 0);
            gs_text_add(&shown, "%s", trial.library);
            printf("With %s\n", trial.library);
        }
        printf("%s  %s: %s\n", verdict_names[verdict], checks[i].title, detail.data);
        tally[verdict]++;
    }
}

static int conclude(const int *tally)
{
    printf("%d passed, %d failed, %d skipped\n", tally[PASS], tally[FAIL], tally[SKIP]);
    if (tally[FAIL] && gs_settings()->mode != GS_MODE_ON)
        puts("The setting mode is not on, so gpushim changes nothing. See: gpushim config");
    return tally[FAIL] ? EXIT_CHECK_FAILED : tally[PASS] ? 0 : EXIT_NOTHING_CHECKED;
}

static int test_card(char **folders)
{
    char *library = find_library();
    bool is_usable = library && gs_settings_review();
    free(library);
    if (!is_usable)
        return EXIT_NOTHING_CHECKED;

    struct trial card = {.is_control = true};
    selftest_dispatch(&(struct errand){.folders = folders}, &card);
    if (card.ending != ENDED_RIGHT) {
        fprintf(stderr, "gpushim: nothing was checked, for lack of a usable card: %s\n",
                card.problem);
        return EXIT_NOTHING_CHECKED;
    }
    printf("On %s, with %s free\n", card.subject, SIZE(card.bytes));
    int tally[VERDICTS] = {0};
    run_checks(folders, tally);
    return conclude(tally);
}

int command_selftest(int argc, char **argv)
{
    if (argc > 2 && strcmp(argv[1], SELFTEST_WORKER) == 0)
        selftest_serve(checks[strtoul(argv[2], NULL, 10) % GS_COUNT(checks)].run, argv + 3);
    for (int i = 1; i < argc; i++) {
        struct stat status;
        if (argv[i][0] == '-')
            return usage_of(argv[0], argv[i]);
        if (stat(argv[i], &status) != 0 || !S_ISDIR(status.st_mode)) {
            fprintf(stderr, "gpushim: %s is not a folder. Name one that holds cuFFT or cuDNN\n",
                    argv[i]);
            return EXIT_USAGE;
        }
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    return test_card(argv + 1);
}
