/* gpushim doctor: what is installed, and what does not go together. */
#include "doctor.h"

#include "../commands.h"
#include "../library.h"
#include "../printable.h"
#include "elf_symbols.h"
#include "gpushim.h"
#include "settings/settings.h"

#include <stdio.h>
#include <string.h>

#define EXIT_PROBLEMS 1

extern const struct gs_api gs_driver_api, gs_cufft_api, gs_cudnn_api, gs_cublas_api,
    gs_cusolver_api;

const struct gs_api *api_named(const char *name)
{
    const struct gs_api *const apis[] = {&gs_driver_api, &gs_cufft_api, &gs_cudnn_api,
                                         &gs_cublas_api, &gs_cusolver_api};
    for (size_t i = 0; i < GS_COUNT(apis); i++)
        if (strcmp(apis[i]->name, name) == 0)
            return apis[i];
    return NULL;
}

void show_row(const char *label, const char *format, ...)
{
    struct gs_text text = GS_TEXT(PATH_MAX + 256);
    va_list arguments;
    va_start(arguments, format);
    gs_text_add_list(&text, format, arguments);
    va_end(arguments);
    printf("%-9s %s\n", label, make_printable(text.data));
}

struct strangers {
    const struct gs_api *api;
    size_t count;
    struct gs_text names;
};

/* A public name has a capital after its prefix. Those listed here return no status. */
static void note_if_strange(const char *name, void *context)
{
    static const char *const statusless[] = {"cudnnGetErrorString", "cudnnGetMaxDeviceVersion"};
    struct strangers *strangers = context;
    const char *prefix = strangers->api->prefix;
    if (!gs_starts_with(name, prefix) || name[strlen(prefix)] < 'A' || name[strlen(prefix)] > 'Z' ||
        gs_api_function(strangers->api, name) >= 0)
        return;
    for (size_t i = 0; i < GS_COUNT(statusless); i++)
        if (strcmp(name, statusless[i]) == 0)
            return;
    gs_text_add(&strangers->names, "%s%s", strangers->count++ ? " " : "", name);
}

/* Of the other libraries only the creation of a handle is meant to be watched. */
static void show_unwatched(const struct library *library)
{
    struct strangers strangers = {api_named(library->api), .names = GS_TEXT(16 << 10)};
    if (!strangers.api || strangers.api->function_count == 1)
        return;
    elf_visit_functions(library->path, true, note_if_strange, &strangers);
    if (strangers.count)
        printf("%-9s %zu not in gpushim's tables, and passed through unwatched: %s\n", "",
               strangers.count, make_printable(strangers.names.data));
}

static void check_against_cards(struct findings *findings, const struct inventory *inventory,
                                const struct gs_release *release)
{
    for (size_t i = 0; i < inventory->card_count; i++) {
        int capability = inventory->cards[i].capability;
        struct gs_judgement verdict = gs_judge(release, capability);
        if (verdict.fit == GS_COMPATIBLE || (i && capability == inventory->cards[i - 1].capability))
            continue;
        struct gs_text text = GS_TEXT(400);
        gs_describe_verdict(&text, release, capability);
        gs_text_add(&text, verdict.is_known_to_fail ? ". " : ", and may stall or fail on it. ");
        gs_describe_cure(&text, release, capability);
        say(verdict.is_known_to_fail ? &findings->problems : &findings->notes, "%s.", text.data);
    }
}

void review_library(struct findings *findings, const struct inventory *inventory,
                    const struct library *library, const char *remark)
{
    const struct library *driver = inventory_library(inventory, "driver");
    struct gs_release release = library_release(library);
    int cuda = gs_release_cuda(&release);
    struct gs_text version = GS_TEXT(64);
    if (library->version && strcmp(library->api, "driver") == 0)
        gs_text_add(&version, "for CUDA %s, ", gs_cuda_name(library->version).text);
    else if (library->version)
        gs_text_add(&version, "%s, ", gs_release_name(&release).text);
    show_row(library->api, "%s%s%s", version.data, library->path, remark);
    show_unwatched(library);
    check_against_cards(findings, inventory, &release);
    if (driver && gs_driver_is_too_old(driver->version, cuda))
        say(&findings->problems,
            "The driver supports CUDA %s, which is too old for %s, of CUDA %d. Update the driver, "
            "or install an older build.",
            gs_cuda_name(driver->version).text, gs_file_name(library->path), cuda / 1000);
}

static void check_ourselves(struct findings *findings)
{
    char *library = find_library();
    show_row("gpushim", GPUSHIM_VERSION ", %s", library ? library : "with no library");
    if (!library)
        say(&findings->problems, LIBRARY_NAME " is missing, or cannot be loaded.");
    free(library);
    if (!gs_settings_review())
        say(&findings->problems, "A setting is bad, so no job can start. See: gpushim config");
    if (gs_settings()->reserve)
        say(&findings->notes,
            "The reserve makes the pool of TensorFlow or JAX smaller. If a job now runs out "
            "of memory inside its pool, set reserve=0: gpushim run --reserve 0 -- COMMAND");
}

static void show_cards(const struct inventory *inventory)
{
    for (size_t i = 0; i < inventory->card_count; i++) {
        const struct card *card = &inventory->cards[i];
        show_row("card", "%d: %s, capability %d.%d, %s%s", card->device, card->name,
                 card->capability / 10, card->capability % 10, gs_readable_size(card->total).text,
                 card->is_exclusive ? ", exclusive mode" : "");
    }
}

static void show_findings(const char *title, const struct sentences *sentences)
{
    if (sentences->count)
        printf("\n%s\n", title);
    for (size_t i = 0; i < sentences->count; i++)
        printf("  %s\n", sentences->text[i]);
}

static void examine_path(struct inventory *machine, struct findings *findings)
{
    find_libraries(machine);
    for (size_t i = 0; i < machine->library_count; i++)
        review_library(findings, machine, &machine->libraries[i], "");
    say(&findings->notes, "A framework may bring its own libraries, in place of those on the "
                          "loader's path. To check those: gpushim doctor -- COMMAND");
}

int command_doctor(int argc, char **argv)
{
    char **command = argv + 1 + (argc > 1 && strcmp(argv[1], "--") == 0);
    if (command == argv + 1 && argc > 1 && argv[1][0] == '-')
        return usage_of(argv[0], argv[1]);

    static struct findings findings;
    static struct inventory machine;
    check_ourselves(&findings);
    find_driver(&machine, &findings);
    show_cards(&machine);
    if (*command)
        examine_job(command, &machine, &findings);
    else
        examine_path(&machine, &findings);
    show_findings("Problems", &findings.problems);
    if (!findings.problems.count)
        puts("\nNo problem was found.");
    show_findings("Notes", &findings.notes);
    return findings.problems.count ? EXIT_PROBLEMS : 0;
}
