#include "logformat/folder.h"

#include "base/files.h"
#include "base/numbers.h"
#include "settings/values.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define LARGEST_FOLDER (256 * GS_MIB)
#define BLOCK 4096
#define OUR_NAMES "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]T*Z-*-[0-9]*.jsonl"

/* Where locks cannot tell, a process is taken to live this long after its last record. */
#define LONGEST_SILENCE_S (30L * 24 * 3600)

enum choice {
    STATE_HOME,
    HOME,
    TEMPORARY,
    TEMPORARY_BY_USER /* anyone can have made a folder of our name in /tmp */
};

bool gs_log_folder_choice(struct gs_text *path, int nth)
{
    const char *root = gs_getenv(nth == STATE_HOME ? "XDG_STATE_HOME"
                                 : nth == HOME     ? "HOME"
                                                   : "TMPDIR");
    if (!root || *root != '/')
        root = nth >= TEMPORARY ? "/tmp" : NULL;
    gs_text_cut_to(path, 0);
    gs_text_add(path, "%s%s/gpushim", root ? root : "", nth == HOME ? "/.local/state" : "");
    if (nth == TEMPORARY_BY_USER)
        gs_text_add(path, "-%u", geteuid());
    return root != NULL;
}

bool gs_log_folder_make(struct gs_text *path)
{
    for (int nth = 0; nth < GS_LOG_FOLDER_CHOICES; nth++)
        if (gs_log_folder_choice(path, nth) &&
            (nth >= TEMPORARY ? gs_make_private_folder(path->data)
                              : gs_make_folders(path->data) && access(path->data, W_OK) == 0))
            return true;
    return false;
}

struct log {
    char *name;
    uint64_t bytes;
    struct timespec changed;
};

struct listing {
    struct log *logs;
    size_t count, capacity;
    uint64_t bytes;
};

static void add_log(struct listing *listing, const char *name, const struct stat *status)
{
    if (listing->count == listing->capacity) {
        struct log *grown = realloc(listing->logs, (2 * listing->count + 64) * sizeof *grown);
        if (!grown)
            return;
        listing->logs = grown;
        listing->capacity = 2 * listing->count + 64;
    }
    struct log log = {strdup(name), gs_round_up((uint64_t)status->st_size, BLOCK), status->st_mtim};
    if (log.name)
        listing->logs[listing->count++] = log;
    listing->bytes += log.bytes;
}

static struct listing list_logs(DIR *folder)
{
    struct listing listing = {0};
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (fnmatch(OUR_NAMES, entry->d_name, 0) == 0 &&
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(status.st_mode) && status.st_uid == geteuid())
            add_log(&listing, entry->d_name, &status);
    return listing;
}

static int oldest_first(const void *left, const void *right)
{
    const struct timespec *a = &((const struct log *)left)->changed;
    const struct timespec *b = &((const struct log *)right)->changed;
    if (a->tv_sec != b->tv_sec)
        return a->tv_sec < b->tv_sec ? -1 : 1;
    return (a->tv_nsec > b->tv_nsec) - (a->tv_nsec < b->tv_nsec);
}

static bool has_ended(int folder, const struct log *log)
{
    int descriptor = gs_file_open(folder, log->name, O_RDONLY | O_NOFOLLOW, 0);
    if (descriptor < 0)
        return false;
    enum gs_file_lock_state life = gs_file_lock_state(descriptor, GS_LOG_LIFE_LOCK);
    close(descriptor);
    return life == GS_FILE_UNLOCKED ||
           (life == GS_FILE_HAS_NO_LOCKS && time(NULL) - log->changed.tv_sec > LONGEST_SILENCE_S);
}

void gs_log_folder_prune(const char *path, uint64_t room)
{
    DIR *folder = gs_folder_open(path);
    if (!folder)
        return;
    struct listing listing = list_logs(folder);
    if (listing.count)
        qsort(listing.logs, listing.count, sizeof *listing.logs, oldest_first);
    for (size_t i = 0; i < listing.count; i++) {
        const struct log *log = &listing.logs[i];
        if (listing.bytes + room > LARGEST_FOLDER && has_ended(dirfd(folder), log) &&
            unlinkat(dirfd(folder), log->name, 0) == 0)
            listing.bytes -= log->bytes;
        free(log->name);
    }
    free(listing.logs);
    closedir(folder);
}
