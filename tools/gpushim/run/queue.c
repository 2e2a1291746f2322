#include "queue.h"

#include "../launch.h"
#include "base/clock.h"
#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define MACHINE_FOLDER "/tmp/gpushim-queue"
#define ARRIVAL_BITS 52
#define CLAIM 0
#define NEWCOMERS (UINT64_C(1) << (ARRIVAL_BITS - 1))
#define MARKS (NEWCOMERS + NEWCOMERS / 2)
#define DEEPER_LEVELS (UINT64_C(1) << ARRIVAL_BITS)
#define TO_THE_END 0
#define MOST_TRIES 1000

/* systemd-tmpfiles deletes old files, but spares those with the sticky bit, and so their folder. */
#define MODE (S_ISVTX | 0666)

/* Reading /proc/locks holds up every lock on the machine for a moment. */
#define ORPHAN_INTERVAL_US 1000000

/* Shells and programs put files of their own at low numbers, which would close ours. */
#define LOWEST_DESCRIPTOR 500

static off_t byte_of(const struct queue *queue, uint64_t offset)
{
    return (off_t)((uint64_t)queue->level << ARRIVAL_BITS) + (off_t)offset;
}

static bool set_lock(const struct queue *queue, short type, uint64_t offset)
{
    struct flock lock = {.l_type = type, .l_start = byte_of(queue, offset), .l_len = 1};
    return fcntl(queue->descriptor, F_SETLK, &lock) == 0;
}

static long locker_of(const struct queue *queue, uint64_t first, uint64_t count)
{
    struct flock lock = {
        .l_type = F_WRLCK, .l_start = byte_of(queue, first), .l_len = (off_t)count};
    if (fcntl(queue->descriptor, F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK)
        return NOBODY;
    return lock.l_pid > 0 ? lock.l_pid : 0;
}

/* A folder that we make is open to all, as /tmp is. */
static bool make_folder(struct gs_text *path)
{
    const struct gs_settings *settings = gs_settings();
    if (*settings->queue_dir)
        gs_text_add(path, "%s", settings->queue_dir);
    else if (*settings->runtime_dir)
        gs_text_add(path, "%s/queue", settings->runtime_dir);
    else
        gs_text_add(path, MACHINE_FOLDER);
    struct stat status;
    if (lstat(path->data, &status) != 0) {
        mode_t mask = umask(0);
        bool made =
            mkdir(path->data, 01777) == 0 || errno == EEXIST ||
            (errno == ENOENT && gs_make_folders(path->data) && chmod(path->data, 01777) == 0);
        umask(mask);
        if (!made || lstat(path->data, &status) != 0)
            return false;
    }
    errno = ENOTDIR;
    return S_ISDIR(status.st_mode);
}

/* In a sticky folder, Linux can refuse O_CREAT on a file that another user has made. */
static int open_for_all(const char *path)
{
    int flags = O_RDWR | O_NOFOLLOW;
    mode_t mask = umask(0);
    int descriptor = gs_file_open(AT_FDCWD, path, flags | O_CREAT | O_EXCL, MODE);
    if (descriptor < 0 && errno == EEXIST)
        descriptor = gs_file_open(AT_FDCWD, path, flags, 0);
    umask(mask);
    if (descriptor >= 0)
        fcntl(descriptor, F_SETFD, 0); /* a close at the exec would end the claim */
    return descriptor;
}

/* It is the same for every file that has had this name, however the name was spelled. */
static uint64_t mark_of(const char *path, const struct stat *status)
{
    char real[PATH_MAX];
    const char *name = realpath(path, real) ? real : path;
    uint64_t hash = gs_hash(GS_HASH_SEED, &status->st_dev, sizeof status->st_dev);
    return MARKS + gs_hash(hash, name, strlen(name)) % (DEEPER_LEVELS - MARKS);
}

/* A line is "1: POSIX ADVISORY WRITE pid device:inode start end". Other containers' are left out.
 */
static long find_orphan(const struct queue *queue)
{
    int descriptor = gs_file_open(AT_FDCWD, "/proc/locks", O_RDONLY, 0);
    FILE *locks = descriptor < 0 ? NULL : fdopen(descriptor, "r");
    long holder = NOBODY;
    char line[256], pid[24], start[24];
    while (locks && holder == NOBODY && fgets(line, sizeof line, locks)) {
        if (sscanf(line, "%*s POSIX %*s WRITE %23s %*s %23s", pid, start) != 2)
            continue;
        uint64_t byte = strtoull(start, NULL, 10);
        if (byte % DEEPER_LEVELS != queue->mark || byte >> ARRIVAL_BITS < queue->level)
            continue;
        /* A mark that is not in the present file is in a deleted one. */
        long marker = strtol(pid, NULL, 10);
        if (marker > 0 && marker != locker_of(queue, byte - (uint64_t)byte_of(queue, 0), 1))
            holder = marker;
    }
    if (locks)
        fclose(locks);
    return holder;
}

static void look_for_orphan(struct queue *queue)
{
    queue->orphan = find_orphan(queue);
    /* A job that ended during the first reading looks the same, but is not in a second. */
    if (queue->orphan != NOBODY)
        queue->orphan = find_orphan(queue);
    queue->looked_at = gs_microseconds();
}

static bool is_deleted(const struct queue *queue)
{
    struct stat status;
    return fstat(queue->descriptor, &status) == 0 && status.st_nlink == 0;
}

/* This process may hold an outer level's claim from before an exec, which a close would end. */
static void close_unless_nested(const struct queue *queue, int descriptor)
{
    if (queue->level == 0)
        close(descriptor);
}

static bool take_place(struct queue *queue)
{
    struct stat status;
    int opened = open_for_all(queue->path);
    if (opened < 0 || fstat(opened, &status) != 0)
        return false;
    /* Another user may have put a device or a hard link to one of our files there. */
    errno = EPERM;
    if (!S_ISREG(status.st_mode) || status.st_nlink > 1)
        return false;
    int moved = fcntl(opened, F_DUPFD, LOWEST_DESCRIPTOR);
    queue->descriptor = moved < 0 ? opened : moved;
    if (moved >= 0)
        close_unless_nested(queue, opened);
    /* For a file of an older release's, and for cleaners that go by age or by flock alone. */
    if (!(status.st_mode & S_ISVTX))
        fchmod(queue->descriptor, S_ISVTX | (status.st_mode & 0777));
    futimens(queue->descriptor, NULL);
    flock(queue->descriptor, LOCK_SH | LOCK_NB);
    for (int tries = 1; !set_lock(queue, F_WRLCK, queue->arrival); tries++, queue->arrival++)
        if ((errno != EAGAIN && errno != EACCES) || tries == MOST_TRIES)
            return false;
    queue->mark = mark_of(queue->path, &status);
    look_for_orphan(queue);
    return true;
}

static _Noreturn void give_up(const struct queue *queue)
{
    DIE(EXIT_RUN_FAILED,
        "cannot queue in %s: %m. Set --queue-dir to a local folder that all users can write to",
        queue->path);
}

void queue_join(struct queue *queue, const struct gs_uuid *uuid, unsigned level, uint64_t arrival)
{
    *queue = (struct queue){.level = level, .arrival = arrival};
    struct gs_text path = TEXT_OVER(queue->path);
    if (!make_folder(&path))
        give_up(queue);
    gs_text_add(&path, "/%s.queue", gs_uuid_text(uuid).text);
    errno = ENAMETOOLONG;
    if (path.cut || !take_place(queue))
        give_up(queue);
    set_lock(queue, F_WRLCK, NEWCOMERS + queue->arrival);
}

void queue_mend(struct queue *queue)
{
    if (queue->orphan != NOBODY && gs_microseconds() - queue->looked_at > ORPHAN_INTERVAL_US)
        look_for_orphan(queue);
    if (!is_deleted(queue))
        return;
    gs_say_always(
        "%s was deleted, so an earlier claim on that GPU from another container is not seen",
        queue->path);
    close_unless_nested(queue, queue->descriptor);
    if (!make_folder(&GS_TEXT(PATH_MAX)) || !take_place(queue))
        give_up(queue);
}

/* A run inside a run may outlive it, so a lock at any deeper level counts as a claim too. */
long queue_holder(const struct queue *queue)
{
    long holder = locker_of(queue, CLAIM, 1);
    if (holder == NOBODY)
        holder = locker_of(queue, DEEPER_LEVELS, TO_THE_END);
    return holder != NOBODY ? holder : queue->orphan;
}

long queue_waiter_ahead(const struct queue *queue)
{
    return locker_of(queue, CLAIM + 1, queue->arrival - 1);
}

bool queue_has_newcomer_ahead(const struct queue *queue)
{
    return locker_of(queue, NEWCOMERS, queue->arrival) != NOBODY;
}

void queue_settle(const struct queue *queue)
{
    set_lock(queue, F_UNLCK, NEWCOMERS + queue->arrival);
}

bool queue_claim(const struct queue *queue)
{
    if (!set_lock(queue, F_WRLCK, CLAIM))
        return false;
    set_lock(queue, F_WRLCK, queue->mark);
    if (!is_deleted(queue))
        return true;
    queue_unclaim(queue);
    return false;
}

void queue_unclaim(const struct queue *queue)
{
    set_lock(queue, F_UNLCK, queue->mark);
    set_lock(queue, F_UNLCK, CLAIM);
}

void queue_leave(const struct queue *queue, bool has_claim)
{
    set_lock(queue, F_UNLCK, queue->arrival);
    queue_settle(queue);
    if (!has_claim)
        close_unless_nested(queue, queue->descriptor);
}
