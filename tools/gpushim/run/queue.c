#include "queue.h"

#include "base/files.h"
#include "settings/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define MACHINE_FOLDER "/tmp/gpushim-queue"
#define TICKET_BITS 52
#define CLAIM 0
#define NEWCOMERS (UINT64_C(1) << (TICKET_BITS - 1))
#define DEEPER_LEVELS (UINT64_C(1) << TICKET_BITS)
#define TO_THE_END 0
#define MOST_TICKET_TRIES 1000

/* Shells and programs put files of their own at low numbers, which would close ours. */
#define LOWEST_DESCRIPTOR 500

static off_t byte_of(const struct queue *queue, uint64_t ticket)
{
    return (off_t)((uint64_t)queue->level << TICKET_BITS) + (off_t)ticket;
}

static bool set_lock(const struct queue *queue, short type, uint64_t ticket)
{
    struct flock lock = {.l_type = type, .l_start = byte_of(queue, ticket), .l_len = 1};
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
    int flags = O_RDWR | O_NOFOLLOW | O_NOCTTY | O_NONBLOCK;
    mode_t mask = umask(0);
    int descriptor = open(path, flags | O_CREAT | O_EXCL, 0666);
    if (descriptor < 0 && errno == EEXIST)
        descriptor = open(path, flags);
    umask(mask);
    return descriptor;
}

/* This process may hold an outer level's claim from before an exec, which a close would end. */
static void close_unless_nested(const struct queue *queue, int descriptor)
{
    if (queue->level == 0)
        close(descriptor);
}

static void move_out_of_the_way(struct queue *queue)
{
    int moved = fcntl(queue->descriptor, F_DUPFD, LOWEST_DESCRIPTOR);
    if (moved < 0)
        return;
    close_unless_nested(queue, queue->descriptor);
    queue->descriptor = moved;
}

static bool is_plain_file(int descriptor)
{
    struct stat status;
    bool is_plain =
        fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink <= 1;
    errno = EPERM;
    return is_plain;
}

static bool take_place(struct queue *queue)
{
    queue->descriptor = open_for_all(queue->path);
    if (queue->descriptor < 0 || !is_plain_file(queue->descriptor))
        return false;
    move_out_of_the_way(queue);
    /* Both keep the cleaners of /tmp from a file that a long job holds. */
    futimens(queue->descriptor, NULL);
    flock(queue->descriptor, LOCK_SH | LOCK_NB);
    for (int tries = 1; !set_lock(queue, F_WRLCK, queue->ticket); tries++, queue->ticket++)
        if ((errno != EAGAIN && errno != EACCES) || tries == MOST_TICKET_TRIES)
            return false;
    return true;
}

static bool complain(const struct queue *queue)
{
    gs_say_always("cannot queue in %s: %m. Set %s to a local folder that all users can write to",
                  queue->path, gs_setting_flag(GS_SETTING_queue_dir).text);
    return false;
}

bool queue_join(struct queue *queue, const struct gs_uuid *uuid, unsigned level, uint64_t ticket)
{
    *queue = (struct queue){.level = level, .ticket = ticket};
    struct gs_text path = {.data = queue->path, .capacity = sizeof queue->path};
    if (!make_folder(&path))
        return complain(queue);
    gs_text_add(&path, "/%s.queue", gs_uuid_text(uuid).text);
    errno = ENAMETOOLONG;
    if (path.cut || !take_place(queue))
        return complain(queue);
    set_lock(queue, F_WRLCK, NEWCOMERS + queue->ticket);
    return true;
}

bool queue_mend(struct queue *queue)
{
    struct stat status;
    if (fstat(queue->descriptor, &status) != 0 || status.st_nlink > 0)
        return true;
    gs_say_always("%s was deleted, so a job that claimed that GPU before is not seen", queue->path);
    close(queue->descriptor);
    return (make_folder(&GS_TEXT(PATH_MAX)) && take_place(queue)) || complain(queue);
}

/* A run inside a run may outlive it. */
long queue_holder(const struct queue *queue)
{
    long holder = locker_of(queue, CLAIM, 1);
    return holder != NOBODY ? holder : locker_of(queue, DEEPER_LEVELS, TO_THE_END);
}

long queue_waiter_ahead(const struct queue *queue)
{
    return locker_of(queue, CLAIM + 1, queue->ticket - 1);
}

bool queue_has_newcomer_ahead(const struct queue *queue)
{
    return locker_of(queue, NEWCOMERS, queue->ticket) != NOBODY;
}

void queue_settle(const struct queue *queue)
{
    set_lock(queue, F_UNLCK, NEWCOMERS + queue->ticket);
}

bool queue_claim(const struct queue *queue)
{
    return set_lock(queue, F_WRLCK, CLAIM);
}

void queue_unclaim(const struct queue *queue)
{
    set_lock(queue, F_UNLCK, CLAIM);
}

void queue_leave(const struct queue *queue, bool has_claim)
{
    set_lock(queue, F_UNLCK, queue->ticket);
    queue_settle(queue);
    if (!has_claim)
        close_unless_nested(queue, queue->descriptor);
}
