#include "group/roster.h"

#include "base/files.h"
#include "settings/settings.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The number is that of the layout, so that releases with different ones never read each other's.
 */
#define SUFFIX ".roster2"

/* systemd-tmpfiles deletes old files, but spares those with the sticky bit. */
#define MODE (S_ISVTX | 0600)

/* The first byte's lock is held while the file is updated, and each later one by a live member. */
#define UPDATE_LOCK ((struct gs_byte_range){0, 1})
#define LOCK_OF(slot) ((struct gs_byte_range){1 + (slot), 1})
#define LOCKS_FROM(slot) ((struct gs_byte_range){1 + (slot), 0})
#define EVERY_LOCK ((struct gs_byte_range){0, 0})

#define NOTHING_HELD GS_COUNT_WORD(UINT64_C(0))

_Static_assert(sizeof(struct gs_member) == 256, "the record's layout is shared between releases");

static bool is_usable(const struct gs_text *path)
{
    errno = ENAMETOOLONG;
    return !path->cut && gs_make_private_folder(path->data) && access(path->data, W_OK) == 0;
}

static bool use_folder_in(struct gs_text *path, const char *shared)
{
    gs_text_cut_to(path, 0);
    gs_text_add(path, "%s/gpushim-runtime-%u", shared, geteuid());
    return is_usable(path);
}

/*
 * The default is neither XDG_RUNTIME_DIR nor, if it can be helped, /dev/shm, since systemd empties
 * both at logout under running jobs. TMPDIR can differ between members, or be on a network.
 */
bool gs_runtime_dir(struct gs_text *path)
{
    const char *named = gs_settings()->runtime_dir;
    if (!*named)
        return use_folder_in(path, "/tmp") || use_folder_in(path, "/var/tmp") ||
               use_folder_in(path, "/dev/shm");
    gs_text_cut_to(path, 0);
    gs_text_add(path, "%s", named);
    /* A trailing slash would make the check follow a link. */
    while (path->length > 1 && path->data[path->length - 1] == '/')
        gs_text_cut_to(path, path->length - 1);
    return is_usable(path) || (errno == EPERM && use_folder_in(path, named));
}

void gs_roster_add_name(struct gs_text *path, const struct gs_uuid *uuid, const char *group)
{
    gs_text_add(path, "/%s.%016" PRIx64 SUFFIX, gs_uuid_text(uuid).text,
                gs_hash(GS_HASH_SEED, group, strlen(group)));
}

bool gs_roster_open(struct gs_roster *roster, const char *path, bool create)
{
    int flags = O_RDWR | O_NOFOLLOW | (create ? O_CREAT : 0);
    *roster = (struct gs_roster){.descriptor = gs_file_open(AT_FDCWD, path, flags, MODE)};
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

static bool is_deleted(const struct gs_roster *roster)
{
    struct stat status;
    return fstat(roster->descriptor, &status) == 0 && status.st_nlink == 0;
}

static bool is_held(const struct gs_roster *roster, struct gs_byte_range locks)
{
    return gs_file_lock_state(roster->descriptor, locks) != GS_FILE_UNLOCKED;
}

bool gs_roster_allocate(const struct gs_roster *roster)
{
    return gs_file_allocate(roster->descriptor, GS_COUNTS_BYTES);
}

bool gs_roster_take_slot(const struct gs_roster *roster, struct gs_slot *slot)
{
    int number = 0;
    while (!gs_file_lock(roster->descriptor, F_WRLCK, LOCK_OF(number), 0))
        if (errno != EAGAIN || ++number == GS_MOST_SLOTS)
            return false;
    errno = ESTALE;
    if (is_deleted(roster) || !gs_roster_allocate(roster))
        return false;
    *slot = (struct gs_slot){
        number, gs_file_map(roster->descriptor, GS_COUNTS_BYTES, PROT_READ | PROT_WRITE), NULL};
    if (!slot->counts)
        return false;
    /* The member that has the update lock may be stopped between taking its slot and its count. */
    for (int lower = 0; !roster->is_locked && lower < number; lower++)
        atomic_compare_exchange_strong(&slot->counts[lower], &(uint64_t){0}, NOTHING_HELD);
    slot->count = &slot->counts[number];
    *slot->count = NOTHING_HELD;
    return true;
}

void gs_slot_leave(struct gs_slot *slot)
{
    int error = errno;
    if (slot->counts)
        munmap(slot->counts, GS_COUNTS_BYTES);
    slot->counts = slot->count = NULL;
    errno = error;
}

/* The slot's own lock is taken for this, so that no newcomer's count is cleared by mistake. */
static bool clear_if_ended(const struct gs_roster *roster, _Atomic uint64_t *counts, int slot,
                           uint64_t word)
{
    if (!gs_file_lock(roster->descriptor, F_WRLCK, LOCK_OF(slot), 0))
        return false;
    counts[slot] = word;
    gs_file_lock(roster->descriptor, F_UNLCK, LOCK_OF(slot), 0);
    return true;
}

struct gs_recount gs_roster_recount(const struct gs_roster *roster, const struct gs_slot *own)
{
    struct gs_recount found = {.is_whole = true};
    for (; found.slots < GS_MOST_SLOTS; found.slots++) {
        int slot = found.slots;
        uint64_t word = own->counts[slot];
        if (slot == own->number || word == NOTHING_HELD)
            continue;
        if (!GS_COUNT_IS_SOUND(word) && slot > own->number && !is_held(roster, LOCKS_FROM(slot))) {
            if (word)
                clear_if_ended(roster, own->counts, slot, 0);
            break;
        }
        if (clear_if_ended(roster, own->counts, slot, NOTHING_HELD))
            continue;
        word = own->counts[slot];
        found.is_whole &= GS_COUNT_IS_SOUND(word);
        found.others += GS_COUNT_IS_SOUND(word) ? GS_COUNT_BYTES(word) : 0;
    }
    return found;
}

static uint64_t checksum(const struct gs_member *member)
{
    return gs_hash(GS_HASH_SEED, member, offsetof(struct gs_member, checksum));
}

static off_t record_offset(int slot)
{
    return (off_t)(GS_COUNTS_BYTES + (size_t)slot * sizeof(struct gs_member));
}

bool gs_roster_write(const struct gs_roster *roster, int slot, struct gs_member *member)
{
    member->checksum = checksum(member);
    return gs_write_all(roster->descriptor, member, sizeof *member, record_offset(slot));
}

static bool read_member(const struct gs_roster *roster, int slot, struct gs_member *member)
{
    uint64_t word = 0;
    bool is_sound =
        pread(roster->descriptor, member, sizeof *member, record_offset(slot)) == sizeof *member &&
        member->checksum == checksum(member) && !member->program[sizeof member->program - 1] &&
        !member->group[sizeof member->group - 1] &&
        pread(roster->descriptor, &word, sizeof word, slot * (off_t)sizeof word) == sizeof word &&
        GS_COUNT_IS_SOUND(word);
    member->held = GS_COUNT_BYTES(word);
    return is_sound;
}

bool gs_roster_read(const struct gs_roster *roster, gs_member_visitor *visit, void *context)
{
    bool is_whole = true;
    for (int slot = 0; slot < GS_MOST_SLOTS && is_held(roster, LOCKS_FROM(slot)); slot++) {
        struct gs_member member;
        if (!is_held(roster, LOCK_OF(slot)))
            continue;
        /* A count that changes while the kernel copies it can come out torn, so it is read twice.
         */
        bool is_sound = read_member(roster, slot, &member);
        if (is_sound || read_member(roster, slot, &member))
            visit(&member, slot, context);
        else
            is_whole = false;
    }
    return is_whole;
}

static bool is_roster_name(const char *name)
{
    const char *last_dot = strrchr(name, '.');
    return gs_starts_with(name, "GPU-") && last_dot && strcmp(last_dot, SUFFIX) == 0;
}

bool gs_rosters_list(const char *folder, void (*visit)(const char *, void *), void *context)
{
    DIR *listing = gs_folder_open(folder);
    if (!listing)
        return false;
    GS_PATH_TEXT(path);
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
    if (gs_file_lock(roster.descriptor, F_WRLCK, EVERY_LOCK, 0) && !is_deleted(&roster))
        unlink(path);
    gs_roster_close(&roster);
}

void gs_rosters_sweep(const char *folder)
{
    gs_rosters_list(folder, delete_if_empty, NULL);
}
