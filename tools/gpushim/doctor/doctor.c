/* gpushim doctor: what is installed, and what does not go together. */
#include "../commands.h"
#include "../explain/diagnosis.h"
#include "../launch.h"
#include "gpushim.h"
#include "job.h"

#include <dlfcn.h>
#include <string.h>

#define EXIT_PROBLEMS 1

static void check_ourselves(struct findings *findings)
{
    const char *library = find_library();
    SHOW_ROW("gpushim", GPUSHIM_VERSION ", %s", library ? library : "with no library");
    if (!library)
        say(&findings->problems, LIBRARY_NAME " is missing, or cannot be loaded.");
    if (!gs_settings_review())
        say(&findings->problems, "A setting is bad, so no job can start. See: gpushim config");
}

/* Loads the library if it is on the loader's path. Gives its new entry, or NULL with dlerror set.
 */
static struct library *add_library(struct inventory *inventory, const char *api, const char *soname)
{
    bool has_room = inventory->library_count < GS_COUNT(inventory->libraries);
    const char *path = has_room ? loaded_path(dlopen(soname, RTLD_LAZY | RTLD_LOCAL)) : NULL;
    if (!path)
        return NULL;
    struct library *library = &inventory->libraries[inventory->library_count++];
    snprintf(library->api, sizeof library->api, "%s", api);
    snprintf(library->path, sizeof library->path, "%s", path);
    library->cuda = gs_runtime_cuda(soname);
    return library;
}

static bool add_with_version(struct inventory *inventory, struct gs_library *known)
{
    struct library *library = add_library(inventory, known->api->name, known->soname);
    if (library) {
        struct gs_release release = gs_release_of(known);
        library->version = release.version;
        library->cuda = release.cuda;
    }
    return library;
}

/* No context is made, so a card in exclusive mode stays free. */
static void examine_driver(struct inventory *machine, struct findings *findings)
{
    if (!add_with_version(machine, GS_DRIVER)) {
        SHOW_ROW("driver", "none");
        say(&findings->problems, "There is no driver: %s. %s", dlerror(),
            advice_for_driver_status(""));
        return;
    }
    int status = gs_real_cuInit(GS_DRIVER, 0);
    const char *name = gs_api_status_name(&gs_driver_api, status);
    if (status != CUDA_SUCCESS)
        say(&findings->problems, "The driver does not start: cuInit gives %s (%d). %s", name,
            status, advice_for_driver_status(name));
    machine->card_count =
        status ? 0 : gs_min((uint64_t)gs_device_count(), GS_COUNT(machine->cards));
    for (int device = 0; device < (int)machine->card_count; device++) {
        struct gs_card card = machine->cards[device] = gs_card_of(device);
        SHOW_ROW("card", "%d: %s, capability %d.%d, %s%s", device, card.name, card.capability / 10,
                 card.capability % 10, SIZE(card.total),
                 card.is_exclusive ? ", exclusive mode" : "");
        if (card.is_prohibited)
            say(&findings->problems, "Card %d is in prohibited mode, so no job can use it.",
                device);
    }
}

static void examine_path(struct inventory *machine, struct findings *findings)
{
    static const char *const runtimes[] = {"13", "12", "11.0", "10.2", "10.1"};
    /* The first is the driver, which is loaded already. The last is NVML, which has no row. */
    for (int i = 1; i < WATCHED_COUNT - 1; i++)
        for (int j = 0; j < watched[i].api->library_count; j++)
            add_with_version(machine, &watched[i].api->libraries[j]);
    for (size_t i = 0; i < GS_COUNT(runtimes); i++)
        add_library(machine, "runtime", FORMAT("libcudart.so.%s", runtimes[i]));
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
    examine_driver(&machine, &findings);
    if (*command)
        examine_job(command, &machine, &findings);
    else
        examine_path(&machine, &findings);
    print_sentences(stdout, "Problems", &findings.problems);
    if (!findings.problems.count)
        puts("\nNo problem was found.");
    print_sentences(stdout, "Notes", &findings.notes);
    return findings.problems.count ? EXIT_PROBLEMS : 0;
}
