#include "group/roster.h"

#include "base/clock.h"
#include "base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUFFIX ".roster"
#define MOST_SEATS 4096

/* Which byte each lock is on. */
#define DOOR_BYTE 0
#define SEAT_BYTE(seat) (1 + (seat))
#define TO_THE_END 0

_Static_assert(sizeof(struct gs_member) == 256, "the record's layout is shared between releases");

void gs_roster_add_name(struct gs_text *path, const struct gs_uuid *uuid, const char *group)
{
    gs_text_add(path, "/%s.%016" PRIx64 SUFFIX, gs_uuid_text(uuid).text,
                gs_hash(GS_HASH_SEED, group, strlen(group)));
}

bool gs_roster_open(struct gs_roster *roster, const char *path, bool create)
{
    int flags = O_RDWR | O_NOFOLLOW | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | (create ? O_CREAT : 0);
    *roster = (struct gs_roster){.descriptor = open(path, flags, 0600)};
    if (roster->descriptor < 0)
        return false;
    struct stat status;
    if (fstat(roster->descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
        status.st_uid == geteuid() && status.st_nlink <= 1) {
        roster->file_system = status.st_dev;
        roster->inode = status.st_ino;
        return true;
    }
    close(roster->descriptor);
    errno = EPERM;
    return false;
}

/* These locks belong to the open file and not to a pid, so they hold across PID namespaces. */
static bool set_lock(const struct gs_roster *roster, short type, off_t start, off_t length)
{
    struct flock lock = {.l_type = type, .l_start = start, .l_len = length};
    return fcntl(roster->descriptor, F_OFD_SETLK, &lock) == 0;
}

static bool was_taken(void)
{
    return errno == EAGAIN || errno == EACCES;
}

static bool is_locked(const struct gs_roster *roster, off_t start, off_t length)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = start, .l_len = length};
    return fcntl(roster->descriptor, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

void gs_roster_close(struct gs_roster *roster)
{
    int error = errno;
    if (roster->is_locked)
        set_lock(roster, F_UNLCK, DOOR_BYTE, 1);
    close(roster->descriptor);
    errno = error;
}

bool gs_roster_lock(struct gs_roster *roster, uint64_t milliseconds)
{
    struct gs_patience patience = {.milliseconds = milliseconds};
    do
        roster->is_locked = set_lock(roster, F_WRLCK, DOOR_BYTE, 1);
    while (!roster->is_locked && was_taken() && gs_keep_waiting(&patience));
    return roster->is_locked;
}

bool gs_roster_is_deleted(const struct gs_roster *roster)
{
    struct stat status;
    return fstat(roster->descriptor, &status) == 0 && status.st_nlink == 0;
}

/*
 * A program may close any descriptor, and its children inherit them. So a mapping that is never
 * touched keeps the file open, and with it the lock.
 */
static void *anchor(const struct gs_roster *roster)
{
    void *mapping = mmap(NULL, 1, PROT_NONE, MAP_SHARED, roster->descriptor, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    madvise(mapping, 1, MADV_DONTFORK);
    return mapping;
}

bool gs_roster_take_seat(const struct gs_roster *roster, struct gs_seat *seat)
{
    for (int number = 0; number < MOST_SEATS; number++) {
        if (set_lock(roster, F_WRLCK, SEAT_BYTE(number), 1)) {
            *seat = (struct gs_seat){number, anchor(roster)};
            return seat->anchor;
        }
        if (!was_taken())
            return false;
    }
    errno = EUSERS;
    return false;
}

void gs_seat_leave(struct gs_seat *seat)
{
    int error = errno;
    if (seat->anchor)
        munmap(seat->anchor, 1);
    seat->anchor = NULL;
    errno = error;
}

/* By words, because a large group is read at each allocation. */
static uint64_t checksum(const struct gs_member *member)
{
    uint64_t words[offsetof(struct gs_member, checksum) / sizeof(uint64_t)], sum = GS_HASH_SEED;
    memcpy(words, member, sizeof words);
    for (size_t i = 0; i < GS_COUNT(words); i++)
        sum = (sum ^ words[i] ^ sum >> 29) * UINT64_C(0x9e3779b97f4a7c15);
    return sum;
}

static off_t offset_of(int seat)
{
    return (off_t)seat * (off_t)sizeof(struct gs_member);
}

bool gs_roster_write(const struct gs_roster *roster, int seat, struct gs_member *member)
{
    member->checksum = checksum(member);
    return gs_write_all(roster->descriptor, member, sizeof *member, offset_of(seat));
}

bool gs_roster_is_live(const struct gs_roster *roster, int seat)
{
    return is_locked(roster, SEAT_BYTE(seat), 1);
}

static bool is_sound(const struct gs_member *member)
{
    return member->checksum == checksum(member) && !member->program[sizeof member->program - 1] &&
           !member->group[sizeof member->group - 1];
}

bool gs_roster_read(const struct gs_roster *roster, gs_member_visitor *visit, void *context)
{
    struct gs_member members[16];
    bool is_whole = true;
    int seat = 0;
    for (size_t count = GS_COUNT(members); count == GS_COUNT(members) && seat < MOST_SEATS;) {
        ssize_t bytes = pread(roster->descriptor, members, sizeof members, offset_of(seat));
        count = bytes > 0 ? (size_t)bytes / sizeof *members : 0;
        for (size_t i = 0; i < count; i++, seat++)
            if (is_sound(&members[i]))
                visit(&members[i], seat, context);
            else if (gs_roster_is_live(roster, seat))
                is_whole = false;
    }
    return is_whole && !is_locked(roster, SEAT_BYTE(seat), TO_THE_END);
}

static bool is_roster_name(const char *name)
{
    const char *last_dot = strrchr(name, '.');
    return gs_starts_with(name, "GPU-") && last_dot && strcmp(last_dot, SUFFIX) == 0;
}

bool gs_rosters_list(const char *folder, void (*visit)(const char *, void *), void *context)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return false;
    struct gs_text path = GS_TEXT(PATH_MAX);
    for (const struct dirent *entry; (entry = readdir(listing));) {
        gs_text_cut_to(&path, 0);
        gs_text_add(&path, "%s/%s", folder, entry->d_name);
        if (is_roster_name(entry->d_name) && !path.cut)
            visit(path.data, context);
    }
    closedir(listing);
    return true;
}

/* A process that is about to join waits at the door, and then finds the file deleted. */
static void delete_if_empty(const char *path, void *unused)
{
    (void)unused;
    struct gs_roster roster;
    if (!gs_roster_open(&roster, path, false))
        return;
    if (set_lock(&roster, F_WRLCK, DOOR_BYTE, TO_THE_END) && !gs_roster_is_deleted(&roster))
        unlink(path);
    gs_roster_close(&roster);
}

void gs_rosters_sweep(const char *folder)
{
    gs_rosters_list(folder, delete_if_empty, NULL);
}
