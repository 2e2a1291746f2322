/*
 * The command runs with a trace, and with LD_DEBUG making the loader list every file that it
 * starts. Both go to a temporary folder. The trace shows which libraries were intercepted, and the
 * loader's list shows the files that gpushim cannot see: the CUDA runtime, and static copies.
 */
#include "job.h"

#include "../explain/diagnosis.h"
#include "../launch.h"
#include "../logs/reader.h"

#include <ftw.h>
#include <inttypes.h>
#include <search.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#define MOST_POOLS_SHOWN 8

struct job {
    unsigned pools_shown;
    struct findings *findings;
    struct inventory inventory; /* of all its processes */
    uint64_t calls[GS_COUNT(watched)];
    bool was_preloaded;
    void *seen_files;
    struct digest digest;
};

static void add_library(struct inventory *inventory, const struct library *library)
{
    for (size_t i = 0; i < inventory->library_count; i++)
        if (strcmp(inventory->libraries[i].path, library->path) == 0) {
            if (library->version)
                inventory->libraries[i] = *library;
            return;
        }
    if (inventory->library_count < GS_COUNT(inventory->libraries))
        inventory->libraries[inventory->library_count++] = *library;
}

static void take_record(const json_t *json, void *context)
{
    struct job *job = context;
    struct record record;
    const struct inventory *seen = &digest_add(&job->digest, json, &record)->inventory;
    int index = watched_index(record.api);
    if (index >= 0 && record_is(&record, "call"))
        job->calls[index]++;
    if (record_is(&record, "notice") && strcmp(record.kind, "pool") == 0 &&
        job->pools_shown++ < MOST_POOLS_SHOWN)
        SHOW_ROW("framework", "%s", record.text);
    if (!json_object_get(json, "libraries"))
        return;
    for (size_t i = 0; i < seen->library_count; i++)
        add_library(&job->inventory, &seen->libraries[i]);
    if (seen->card_count) {
        job->inventory.card_count = seen->card_count;
        memcpy(job->inventory.cards, seen->cards, sizeof seen->cards);
    }
}

static bool is_new_file(struct job *job, const char *path)
{
    char *copy = strdup(path);
    char **found = copy ? tsearch(copy, &job->seen_files, (__compar_fn_t)strcmp) : NULL;
    if (found && *found == copy)
        return true;
    free(copy);
    return false;
}

static void take_file(struct job *job, const char *path)
{
    if (!is_new_file(job, path))
        return;
    struct library runtime = {"runtime", .cuda = gs_runtime_cuda(gs_file_name(path))};
    snprintf(runtime.path, sizeof runtime.path, "%s", path);
    if (runtime.cuda)
        add_library(&job->inventory, &runtime);
    if (strcmp(gs_file_name(path), LIBRARY_NAME) == 0)
        job->was_preloaded = true;
    else
        review_static_copies(job->findings, path, job->calls);
}

static void read_loader_output(struct job *job, const char *path)
{
    static const char library[] = "calling init: ", program[] = "initialize program: ";
    FILE *file = fopen(path, "re");
    char line[PATH_MAX + 64], *found;
    struct gs_text located = GS_TEXT(PATH_MAX);
    while (file && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        if ((found = strstr(line, library)))
            take_file(job, found + strlen(library));
        else if ((found = strstr(line, program)) &&
                 locate_program(found + strlen(program), &located))
            take_file(job, located.data);
    }
    if (file)
        fclose(file);
}

static void read_evidence(struct job *job, const char *folder)
{
    struct log_reader reader = {0};
    if (log_reader_open(&reader, (char *[]){FORMAT("%s/log", folder)}, 1))
        log_reader_read(&reader, take_record, job);
    log_files_free(&reader.files);

    struct log_files files = {0};
    log_files_add(&files, FORMAT("%s/loader", folder));
    for (size_t i = 0; i < files.count; i++)
        read_loader_output(job, files.files[i].path);
    log_files_free(&files);
}

/* Ctrl-C ends only the job, so that a long one can be cut short and still be examined. */
static int run_job(char **command, const char *folder)
{
    sighandler_t before = signal(SIGINT, SIG_IGN);
    pid_t child = fork_child();
    if (child == 0) {
        signal(SIGINT, SIG_DFL);
        export_variable("GPUSHIM_LOG", FORMAT("%s/log/", folder));
        export_variable("GPUSHIM_TRACE", "on");
        export_variable("LD_DEBUG_OUTPUT", FORMAT("%s/loader/files", folder));
        export_variable("LD_DEBUG", "files");
        preload_library();
        check_program(*command);
        exec_program(command);
    }
    int status = wait_for_child(child);
    signal(SIGINT, before);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void show_libraries(struct job *job)
{
    for (size_t i = 0; i < job->inventory.library_count; i++) {
        const struct library *library = &job->inventory.libraries[i];
        int index = watched_index(library->api);
        struct gs_text remark = GS_TEXT(96);
        if (index >= 0 && job->calls[index])
            gs_text_add(&remark, ": intercepted, %s%" PRIu64 " call%s",
                        job->digest.dropped ? "at least " : "", job->calls[index],
                        PLURAL(job->calls[index]));
        else if (index >= 0)
            gs_text_add(&remark, ": loaded, but no call was seen");
        review_library(job->findings, &job->inventory, library, remark.data);
    }
}

static void conclude(struct job *job, int status)
{
    static struct diagnosis diagnosis;
    struct sentences *problems = &job->findings->problems;
    diagnose(&diagnosis, &job->digest);
    if (diagnosis.failure)
        say(status ? problems : &job->findings->notes, "%s (%s): %s", diagnosis.meaning,
            diagnosis.name, diagnosis.evidence.text[0]);
    else if (status)
        say(problems, "The command failed, and no CUDA call of it was seen to fail.");
    if (!job->was_preloaded)
        say(problems, LIBRARY_NAME " was not loaded into the command.");
    else if (!job->digest.process_count)
        say(problems, "No CUDA call was intercepted. The command made none, or it clears "
                      "LD_PRELOAD, or the settings mode or exclude turn gpushim off for it.");
}

void examine_job(char **command, const struct inventory *machine, struct findings *findings)
{
    const char *root = getenv("TMPDIR");
    char *folder = FORMAT("%s/gpushim-doctor-XXXXXX", root && *root == '/' ? root : "/tmp");
    if (!mkdtemp(folder))
        DIE(EXIT_RUN_FAILED, "cannot make %s: %m", folder);
    mkdir(FORMAT("%s/loader", folder), 0700);

    static struct job job;
    job = (struct job){.findings = findings, .inventory = *machine};
    int status = run_job(command, folder);
    SHOW_ROW("command", "%s ended with status %d", *command, status);
    read_evidence(&job, folder);
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    show_libraries(&job);
    conclude(&job, status);
    digest_free(&job.digest);
    tdestroy(job.seen_files, free);
}
