#include "group/roster.h"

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
#define MOST_SLOTS 4096

/* The first byte's lock is held while the file is updated, and each later one by a live member. */
#define UPDATE_LOCK ((struct gs_byte_range){0, 1})
#define LOCK_OF(slot) ((struct gs_byte_range){1 + (slot), 1})
#define LOCKS_FROM(slot) ((struct gs_byte_range){1 + (slot), 0})
#define EVERY_LOCK ((struct gs_byte_range){0, 0})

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

void gs_roster_close(struct gs_roster *roster)
{
    int error = errno;
    if (roster->is_locked)
        gs_file_lock(roster->descriptor, F_UNLCK, UPDATE_LOCK, 0);
    close(roster->descriptor);
    errno = error;
}

bool gs_roster_lock(struct gs_roster *roster, uint64_t milliseconds)
{
    roster->is_locked = gs_file_lock(roster->descriptor, F_WRLCK, UPDATE_LOCK, milliseconds);
    return roster->is_locked;
}

bool gs_roster_is_deleted(const struct gs_roster *roster)
{
    struct stat status;
    return fstat(roster->descriptor, &status) == 0 && status.st_nlink == 0;
}

bool gs_roster_take_slot(const struct gs_roster *roster, struct gs_slot *slot)
{
    for (int number = 0; number < MOST_SLOTS; number++) {
        if (gs_file_lock(roster->descriptor, F_WRLCK, LOCK_OF(number), 0)) {
            *slot = (struct gs_slot){number, gs_file_map(roster->descriptor, 1, PROT_NONE)};
            return slot->mapping;
        }
        if (errno != EAGAIN)
            return false;
    }
    errno = EUSERS;
    return false;
}

void gs_slot_leave(struct gs_slot *slot)
{
    int error = errno;
    if (slot->mapping)
        munmap(slot->mapping, 1);
    slot->mapping = NULL;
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

static off_t offset_of(int slot)
{
    return (off_t)slot * (off_t)sizeof(struct gs_member);
}

bool gs_roster_write(const struct gs_roster *roster, int slot, struct gs_member *member)
{
    member->checksum = checksum(member);
    return gs_write_all(roster->descriptor, member, sizeof *member, offset_of(slot));
}

bool gs_roster_is_live(const struct gs_roster *roster, int slot)
{
    return gs_file_lock_state(roster->descriptor, LOCK_OF(slot)) != GS_FILE_UNLOCKED;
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
    int slot = 0;
    for (size_t count = GS_COUNT(members); count == GS_COUNT(members) && slot < MOST_SLOTS;) {
        ssize_t bytes = pread(roster->descriptor, members, sizeof members, offset_of(slot));
        count = bytes > 0 ? (size_t)bytes / sizeof *members : 0;
        for (size_t i = 0; i < count; i++, slot++)
            if (is_sound(&members[i]))
                visit(&members[i], slot, context);
            else if (gs_roster_is_live(roster, slot))
                is_whole = false;
    }
    return is_whole && gs_file_lock_state(roster->descriptor, LOCKS_FROM(slot)) == GS_FILE_UNLOCKED;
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

/* A process that is about to join waits for the update lock, and then finds the file deleted. */
static void delete_if_empty(const char *path, void *unused)
{
    (void)unused;
    struct gs_roster roster;
    if (!gs_roster_open(&roster, path, false))
        return;
    if (gs_file_lock(roster.descriptor, F_WRLCK, EVERY_LOCK, 0) && !gs_roster_is_deleted(&roster))
        unlink(path);
    gs_roster_close(&roster);
}

void gs_rosters_sweep(const char *folder)
{
    gs_rosters_list(folder, delete_if_empty, NULL);
}
