/* Runs a command with a trace, and with the loader listing every file that it starts. */
#include "doctor.h"

#include "../library.h"
#include "../logs/reader.h"
#include "../run/run.h"
#include "elf_symbols.h"

#include <err.h>
#include <ftw.h>
#include <inttypes.h>
#include <search.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct {
    const char *api, *title, *own_files, *signs[3];
} watched[] = {
    {"driver", "the driver", "libcuda.", {NULL}},
    {"cufft", "cuFFT", "libcufft", {"cufftCreate", "cufftPlanMany", "cufftPlan1d"}},
    {"cudnn", "cuDNN", "libcudnn", {"cudnnCreate"}},
    {"cublas", "cuBLAS", "libcublas", {NULL}},
    {"cusolver", "cuSOLVER", "libcusolver", {NULL}},
    {"nvml", "NVML", "libnvidia-ml", {NULL}},
};

struct job {
    struct findings *findings;
    struct inventory inventory; /* of all its processes */
    uint64_t calls[GS_COUNT(watched)];
    bool was_preloaded;
    void *seen_files;
    struct story story;
};

static int watched_index(const char *api)
{
    for (size_t i = 0; i < GS_COUNT(watched); i++)
        if (strcmp(watched[i].api, api) == 0)
            return (int)i;
    return -1;
}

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
    const struct inventory *seen = &story_add(&job->story, json, &record)->inventory;
    int index = watched_index(record.api);
    if (index >= 0 && record_is(&record, "call"))
        job->calls[index]++;
    if (!json_object_get(json, "libraries"))
        return;
    for (size_t i = 0; i < seen->library_count; i++)
        add_library(&job->inventory, &seen->libraries[i]);
    if (seen->card_count) {
        job->inventory.card_count = seen->card_count;
        memcpy(job->inventory.cards, seen->cards, sizeof seen->cards);
    }
}

static void note_signs(const char *name, void *context)
{
    bool *has_copy = context;
    for (size_t i = 0; name[0] == 'c' && i < GS_COUNT(watched); i++)
        for (size_t j = 0; j < GS_COUNT(watched[i].signs) && watched[i].signs[j]; j++)
            has_copy[i] |= strcmp(name, watched[i].signs[j]) == 0;
}

/* TensorFlow and JAX define these names too, as stubs that load the library when first called. */
static void check_for_copies(struct job *job, const char *path)
{
    bool has_copy[GS_COUNT(watched)] = {false};
    bool has_stubs = strstr(path, "tensorflow") || strstr(path, "jax") || strstr(path, "xla");
    if (!has_stubs)
        elf_visit_functions(path, false, note_signs, has_copy);
    for (size_t i = 0; i < GS_COUNT(watched); i++)
        if (has_copy[i] && !gs_starts_with(gs_file_name(path), watched[i].own_files))
            say(job->calls[i] ? &job->findings->notes : &job->findings->problems,
                "%s links %s statically. That copy is out of gpushim's reach: its calls are "
                "neither logged nor split, though the memory that they take is counted.",
                path, watched[i].title);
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
        check_for_copies(job, path);
}

static void take_program(struct job *job, const char *name)
{
    struct gs_text path = GS_TEXT(PATH_MAX);
    if (run_locate_program(name, &path))
        take_file(job, path.data);
}

static void read_loader_output(struct job *job, const char *path)
{
    static const char library[] = "calling init: ", program[] = "initialize program: ";
    FILE *file = fopen(path, "re");
    char line[PATH_MAX + 64], *found;
    while (file && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        if ((found = strstr(line, library)))
            take_file(job, found + strlen(library));
        else if ((found = strstr(line, program)))
            take_program(job, found + strlen(program));
    }
    if (file)
        fclose(file);
}

static void read_evidence(struct job *job, const char *folder)
{
    struct gs_text logs = GS_TEXT(PATH_MAX), lists = GS_TEXT(PATH_MAX);
    gs_text_add(&logs, "%s/log", folder);
    gs_text_add(&lists, "%s/loader", folder);
    struct log_reader reader = {.take_record = take_record, .context = job};
    if (log_reader_open(&reader, &logs.data, 1))
        log_reader_read(&reader);
    log_files_free(&reader.files);

    struct log_files files = {0};
    log_files_add(&files, lists.data);
    for (size_t i = 0; i < files.count; i++)
        read_loader_output(job, files.files[i].path);
    log_files_free(&files);
}

static void export_path(const char *variable, const char *folder, const char *rest)
{
    struct gs_text path = GS_TEXT(PATH_MAX);
    gs_text_add(&path, "%s/%s", folder, rest);
    run_export(variable, path.data);
}

static _Noreturn void become_job(char **command, const char *folder)
{
    signal(SIGINT, SIG_DFL);
    export_path("GPUSHIM_LOG", folder, "log/");
    export_path("LD_DEBUG_OUTPUT", folder, "loader/files");
    run_export("GPUSHIM_TRACE", "on");
    run_export("LD_DEBUG", "files");
    if (!run_preload_library())
        _exit(EXIT_RUN_FAILED);
    run_check_program(*command);
    _exit(run_exec_program(command));
}

/* Ctrl-C ends only the job, so that a long one can be cut short and still be examined. */
static int run_job(char **command, const char *folder)
{
    int status = 0;
    fflush(stdout);
    sighandler_t before = signal(SIGINT, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (child == 0)
        become_job(command, folder);
    if (child < 0 || waitpid(child, &status, 0) != child)
        err(EXIT_RUN_FAILED, "cannot run the command");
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
                        job->story.dropped ? "at least " : "", job->calls[index],
                        job->calls[index] == 1 ? "" : "s");
        else if (index >= 0)
            gs_text_add(&remark, ": loaded, but no call was seen");
        review_library(job->findings, &job->inventory, library, remark.data);
    }
}

static void conclude(struct job *job, int status)
{
    static struct diagnosis diagnosis;
    struct sentences *problems = &job->findings->problems;
    diagnose(&diagnosis, &job->story);
    if (diagnosis.failure)
        say(status ? problems : &job->findings->notes, "%s (%s): %s",
            cause_meaning(diagnosis.cause), cause_name(diagnosis.cause),
            diagnosis.evidence.text[0]);
    else if (status)
        say(problems, "The command failed, and no CUDA call of it was seen to fail.");
    if (!job->was_preloaded)
        say(problems, LIBRARY_NAME " was not loaded into the command.");
    else if (!job->story.process_count)
        say(problems, "No CUDA call was intercepted. The command made none, or it clears "
                      "LD_PRELOAD, or the settings mode or exclude turn gpushim off for it.");
}

void examine_job(char **command, const struct inventory *machine, struct findings *findings)
{
    struct gs_text folder = GS_TEXT(PATH_MAX), lists = GS_TEXT(PATH_MAX);
    const char *root = getenv("TMPDIR");
    gs_text_add(&folder, "%s/gpushim-doctor-XXXXXX", root && *root == '/' ? root : "/tmp");
    if (!mkdtemp(folder.data))
        err(EXIT_RUN_FAILED, "cannot make %s", folder.data);
    gs_text_add(&lists, "%s/loader", folder.data);
    mkdir(lists.data, 0700);

    static struct job job;
    job = (struct job){findings, .inventory = *machine};
    int status = run_job(command, folder.data);
    show_row("command", "%s ended with status %d", *command, status);
    read_evidence(&job, folder.data);
    nftw(folder.data, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    show_libraries(&job);
    conclude(&job, status);
    story_free(&job.story);
    tdestroy(job.seen_files, free);
}
