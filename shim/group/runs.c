/* A file is named BOOT-NANOSECONDS-PID.run, so that the oldest are known with no look at a clock.
 */
#include "group/runs.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/lock.h"
#include "group/roster.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MODE (S_ISVTX | 0600) /* systemd-tmpfiles spares a sticky file */
#define MOST_KEPT 400
#define KEPT_AFTER_PRUNING 300
#define BOOT_IN_NAME 8
#define LIFE_LOCK ((struct gs_byte_range){0, 1})

static struct gs_run unsaved;
static _Atomic pid_t owner;
struct gs_run *_Atomic gs_own_run = &unsaved;

/* A preload that fakes the time would answer clock_gettime. */
uint64_t gs_nanoseconds_since_boot(void)
{
    struct timespec now = {0};
    syscall(SYS_clock_gettime, CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void read_boot(char *boot, size_t capacity)
{
    gs_read_file("/proc/sys/kernel/random/boot_id", boot, capacity);
}

bool gs_run_is_of_this_boot(const struct gs_run *run)
{
    char boot[sizeof run->boot];
    read_boot(boot, sizeof boot);
    return strcmp(boot, run->boot) == 0;
}

static DIR *open_folder(bool creates)
{
    GS_PATH_TEXT(path);
    if (!gs_runtime_dir(&path))
        return NULL;
    gs_text_add(&path, "/runs");
    return path.cut || (creates && !gs_make_private_folder(path.data)) ? NULL
                                                                       : gs_folder_open(path.data);
}

static const char *next_name(DIR *folder, const char *pattern)
{
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (fnmatch(pattern, entry->d_name, 0) == 0)
            return entry->d_name;
    return NULL;
}

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

static bool read_run(DIR *folder, const char *name, struct gs_run *run, bool *is_live)
{
    int descriptor = gs_file_open(dirfd(folder), name, O_RDONLY | O_NOFOLLOW, 0);
    if (descriptor < 0)
        return false;
    *is_live = gs_file_lock_state(descriptor, LIFE_LOCK) == GS_FILE_LOCKED;
    bool is_sound = pread(descriptor, run, sizeof *run, 0) == sizeof *run &&
                    memcmp(run->format, GS_RUN_FORMAT, sizeof GS_RUN_FORMAT) == 0;
    close(descriptor);
    TERMINATE(run->boot), TERMINATE(run->job.text), TERMINATE(run->host.text);
    TERMINATE(run->program), TERMINATE(run->oom_kills.file), TERMINATE(run->pool);
    TERMINATE(run->missing_library), TERMINATE(run->log);
    /* An exec drops the lock, and some file systems have none. */
    *is_live = *is_live || (is_sound && run->exit_status == GS_NOT_ENDED && run->start_ticks &&
                            gs_process_is_running(run->pid, run->start_ticks));
    return is_sound;
}

void gs_runs_list(gs_run_visitor *visit, void *context)
{
    DIR *folder = open_folder(false);
    if (!folder)
        return;
    struct gs_run *run = malloc(sizeof *run);
    bool is_live;
    for (const char *name; run && (name = next_name(folder, "*.run"));)
        if (read_run(folder, name, run, &is_live))
            visit(run, is_live, context);
    free(run);
    closedir(folder);
}

bool gs_run_of(long pid, struct gs_run *run)
{
    DIR *folder = open_folder(false);
    if (!folder)
        return false;
    struct gs_text pattern = GS_TEXT(32);
    gs_text_add(&pattern, "*-%ld.run", pid);
    bool is_live = false;
    for (const char *name; !is_live && (name = next_name(folder, pattern.data));)
        is_live = read_run(folder, name, run, &is_live) && is_live;
    closedir(folder);
    return is_live;
}

struct name {
    bool is_of_this_boot;
    char text[63];
};

static int oldest_first(const void *left, const void *right)
{
    const struct name *a = left, *b = right;
    return a->is_of_this_boot != b->is_of_this_boot ? a->is_of_this_boot - b->is_of_this_boot
                                                    : strcmp(a->text, b->text);
}

static void remove_unless_live(DIR *folder, const char *name)
{
    int descriptor = gs_file_open(dirfd(folder), name, O_RDONLY | O_NOFOLLOW, 0);
    if (descriptor < 0)
        return;
    if (gs_file_lock_state(descriptor, LIFE_LOCK) != GS_FILE_LOCKED)
        unlinkat(dirfd(folder), name, 0);
    close(descriptor);
}

static void prune(DIR *folder, const char *boot)
{
    size_t capacity = 0, count = 0;
    while (next_name(folder, "*.run"))
        capacity++;
    struct name *names = capacity >= MOST_KEPT ? calloc(capacity, sizeof *names) : NULL;
    if (!names)
        return;
    rewinddir(folder);
    for (const char *name; count < capacity && (name = next_name(folder, "*.run")); count++) {
        names[count].is_of_this_boot = strncmp(name, boot, BOOT_IN_NAME) == 0;
        memcpy(names[count].text, name, strnlen(name, sizeof names->text - 1));
    }
    qsort(names, count, sizeof *names, oldest_first);
    for (size_t i = 0; i + KEPT_AFTER_PRUNING < count; i++)
        remove_unless_live(folder, names[i].text);
    free(names);
}

/* The file is given its space first, so that a full disk cannot raise SIGBUS later. */
static struct gs_run *map_new_file(DIR *folder, const struct gs_run *run)
{
    struct gs_text name = GS_TEXT(sizeof(struct name));
    gs_text_add(&name, "%.*s-%020" PRIu64 "-%d.run", BOOT_IN_NAME, run->boot, run->began, run->pid);
    int descriptor = gs_file_open(dirfd(folder), name.data, O_RDWR | O_CREAT | O_EXCL, MODE);
    if (descriptor < 0)
        return NULL;
    gs_file_lock(descriptor, F_WRLCK, LIFE_LOCK, 0);
    struct gs_run *mapped = gs_write_all(descriptor, run, sizeof *run, 0)
                                ? gs_file_map(descriptor, sizeof *run, PROT_READ | PROT_WRITE)
                                : NULL;
    if (!mapped)
        unlinkat(dirfd(folder), name.data, 0);
    close(descriptor);
    return mapped;
}

/* The child does not inherit the mapping. */
static void forget_parent(void)
{
    memset(&unsaved, 0, sizeof unsaved);
    gs_own_run = &unsaved;
}

bool gs_run_has_begun(void)
{
    return owner && owner == getpid();
}

static void describe_self(struct gs_run *run)
{
    memcpy(run->format, GS_RUN_FORMAT, sizeof GS_RUN_FORMAT);
    read_boot(run->boot, sizeof run->boot);
    run->job = gs_job_id();
    run->host = gs_host_name();
    memcpy(run->program, program_invocation_short_name,
           strnlen(program_invocation_short_name, sizeof run->program - 1));
    run->pid = getpid();
    run->parent = getppid();
    run->is_worker = gs_is_worker();
    run->rank = gs_job_rank();
    run->exit_status = GS_NOT_ENDED;
    run->start_ticks = gs_stat_field(run->pid, GS_STAT_START_TIME);
    run->latest = run->began = gs_nanoseconds_since_boot();
    run->began_in_epoch = gs_nanoseconds(CLOCK_REALTIME);
    gs_find_oom_kills(&run->oom_kills);
}

bool gs_run_begin(void)
{
    gs_lock(GS_LOCK_ROSTER);
    bool is_first = !gs_run_has_begun();
    if (is_first) {
        gs_reset_after_fork(forget_parent);
        describe_self(&unsaved);
        DIR *folder = open_folder(true);
        if (folder) {
            prune(folder, unsaved.boot);
            struct gs_run *mapped = map_new_file(folder, &unsaved);
            gs_own_run = mapped ? mapped : &unsaved;
            closedir(folder);
        }
        owner = unsaved.pid;
    }
    gs_unlock(GS_LOCK_ROSTER);
    return is_first;
}
