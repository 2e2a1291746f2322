#include "group/group.h"

#include "base/clock.h"
#include "base/lock.h"
#include "settings/settings.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_JOIN_TRIES 8

/* With no limit to share, the group that `gpushim run` made up is no loss. */
static bool needs_group(void)
{
    const struct gs_settings *settings = gs_settings();
    return *settings->group &&
           (!gs_group_is_made_up(settings) || (settings->limit.is_set && gs_may_intervene()));
}

enum trouble {
    DELETED,
    DAMAGED,
    UNUSABLE,
    TROUBLE_COUNT
};

static void warn(const struct gs_membership *own, enum trouble trouble)
{
    static bool warned[TROUBLE_COUNT];
    if (!needs_group() || warned[trouble])
        return;
    warned[trouble] = true;
    const char *group = gs_settings()->group;
    if (trouble == UNUSABLE)
        gs_say(GS_QUIET,
               "group \"%s\": cannot use %s: %m. The limit now holds for each process alone", group,
               own->path);
    else
        gs_say(GS_QUIET,
               "group \"%s\": %s was %s. The limit holds for each process, and for the group "
               "again once every member has allocated or freed",
               group, own->path, trouble == DELETED ? "deleted" : "damaged");
}

void gs_group_prepare(struct gs_membership *own, int device, struct gs_uuid uuid, uint64_t limit)
{
    struct gs_member *record = &own->record;
    *record = (struct gs_member){.limit = limit, .uuid = uuid, .pid = getpid(), .device = device};
    snprintf(record->program, sizeof record->program, "%s", program_invocation_short_name);
    snprintf(record->group, sizeof record->group, "%s", gs_settings()->group);
    own->has_group = *record->group;
    own->count = GS_COUNT_WORD(UINT64_C(0));
}

/* A holder that is stopped, as in a debugger, costs one long wait and not one each time. */
static void lock_roster(struct gs_membership *own, struct gs_roster *roster)
{
    own->lock_timed_out = !gs_roster_lock(roster, own->lock_timed_out ? GS_WAIT_FOR_ROSTER_AGAIN_MS
                                                                      : GS_WAIT_FOR_ROSTER_MS);
}

static bool add_name(struct gs_text *path, const struct gs_uuid *uuid)
{
    gs_roster_add_name(path, uuid, gs_settings()->group);
    errno = ENAMETOOLONG;
    return !path->cut;
}

static uint64_t root_identity(void)
{
    struct stat status;
    return stat("/", &status) == 0 ? (uint64_t)status.st_dev << 32 ^ status.st_ino : 0;
}

/* A slot that we had in a deleted file is left only once there is a new one. */
static bool take_slot(struct gs_membership *own)
{
    struct gs_roster roster;
    struct gs_slot slot = {0};
    if (!gs_roster_open(&roster, own->path, true))
        return false;
    lock_roster(own, &roster);
    bool has_slot =
        gs_roster_take_slot(&roster, &slot) && gs_roster_write(&roster, slot.number, &own->record);
    gs_slot_leave(has_slot ? &own->slot : &slot);
    if (has_slot) {
        *slot.count = own->count;
        own->slot = slot;
        own->known_slots = own->has_group ? gs_roster_recount(&roster, &slot).slots : 0;
        own->file_system = roster.file_system;
        own->inode = roster.inode;
        own->root = root_identity();
        own->checked_at = gs_nanoseconds(CLOCK_REALTIME_COARSE);
    }
    gs_roster_close(&roster);
    return has_slot;
}

/* The first member of a new group sweeps away the files of those that have finished. */
static bool join(struct gs_membership *own)
{
    struct gs_text path = {.data = own->path, .capacity = sizeof own->path};
    if (!gs_runtime_dir(&path))
        return false;
    size_t folder_length = path.length;
    if (!add_name(&path, &own->record.uuid))
        return false;
    if (access(own->path, F_OK) != 0) {
        own->path[folder_length] = '\0';
        gs_rosters_sweep(own->path);
        own->path[folder_length] = '/';
    }
    for (int tries = 1; !take_slot(own); tries++)
        if (errno != ESTALE || tries == MOST_JOIN_TRIES)
            return false;
    return true;
}

bool gs_group_join(struct gs_membership *own)
{
    gs_lock(GS_LOCK_ROSTER);
    bool has_joined = own->slot.counts || join(own);
    gs_unlock(GS_LOCK_ROSTER);
    return has_joined;
}

/* Fails with ENOENT if the file is no longer the one that has our slot. */
static bool reopen(const struct gs_membership *own, struct gs_roster *roster)
{
    if (!gs_roster_open(roster, own->path, false))
        return false;
    if (roster->inode == own->inode && roster->file_system == own->file_system)
        return true;
    gs_roster_close(roster);
    errno = ENOENT;
    return false;
}

/* After a chroot the file is out of sight and not deleted, and the mapping still serves. */
static bool open_or_rejoin(struct gs_membership *own, struct gs_roster *roster)
{
    if (own->slot.counts) {
        if (reopen(own, roster))
            return true;
        if ((errno != ENOENT && errno != ENOTDIR) || root_identity() != own->root)
            return false;
        warn(own, DELETED);
    }
    if (join(own) && reopen(own, roster))
        return true;
    gs_slot_leave(&own->slot); /* nobody could clear the counts of the dead in a deleted file */
    warn(own, UNUSABLE);
    return false;
}

/* Opens and locks the roster, and mends our part of it. Call it under GS_LOCK_ROSTER. */
static bool open_and_mend(struct gs_membership *own, struct gs_roster *roster)
{
    if (!open_or_rejoin(own, roster))
        return false;
    lock_roster(own, roster);
    if (!gs_roster_allocate(roster)) {
        gs_slot_leave(&own->slot); /* it may have been cut short, and the mapping would fault */
        warn(own, UNUSABLE);
        gs_roster_close(roster);
        return false;
    }
    if (atomic_exchange(own->slot.count, own->count) != own->count)
        warn(own, DAMAGED);
    gs_roster_write(roster, own->slot.number, &own->record);
    return true;
}

/* `roster` is NULL if the file is out of reach, and the dead are then counted too. */
static void count_others(struct gs_membership *own, const struct gs_roster *roster)
{
    if (!own->has_group || !own->slot.counts) {
        own->others = 0;
    } else if (!roster) {
        own->known_slots = 0;
        gs_group_read_counts(own);
    } else {
        struct gs_recount found = gs_roster_recount(roster, &own->slot);
        own->others = found.is_whole ? found.others : gs_max(found.others, own->others);
        own->known_slots = found.slots;
        if (!found.is_whole && roster->is_locked)
            warn(own, DAMAGED);
    }
}

static void set_count(struct gs_membership *own, uint64_t word)
{
    own->count = word;
    if (own->slot.counts)
        *own->slot.count = word;
}

/* With `counts` false, the others are not counted and the claim always fits. */
static bool claim_in_file(struct gs_membership *own, uint64_t word, uint64_t most_for_others,
                          bool counts)
{
    struct gs_roster roster;
    uint64_t before = own->count;
    gs_lock(GS_LOCK_ROSTER);
    struct gs_roster *opened = open_and_mend(own, &roster) ? &roster : NULL;
    if (counts)
        count_others(own, opened);
    bool fits = own->others <= most_for_others;
    if (fits)
        set_count(own, word);
    if (fits && counts && word != before)
        count_others(own, opened);
    fits &= own->others <= most_for_others;
    if (!fits)
        set_count(own, before);
    if (opened)
        gs_roster_close(opened);
    gs_unlock(GS_LOCK_ROSTER);
    return fits;
}

/* One system call shows that the file is still there, and no shorter than its mapping. */
static bool file_is_in_place(const struct gs_membership *own)
{
    struct stat status;
    return stat(own->path, &status) == 0 && status.st_ino == own->inode &&
           status.st_dev == own->file_system && (size_t)status.st_size >= GS_COUNTS_BYTES;
}

/* NOLINTNEXTLINE(misc-no-recursion): gs_group_claim comes back here only with no check due. */
bool gs_group_claim_through_file(struct gs_membership *own, uint64_t held, uint64_t ceiling,
                                 uint64_t now)
{
    bool check_is_due = now - own->checked_at >= GS_ROSTER_CHECK_INTERVAL_NS;
    if (check_is_due)
        own->checked_at = now;
    if (check_is_due && own->slot.counts && file_is_in_place(own))
        return gs_group_claim(own, held, ceiling, now);
    uint64_t word = GS_COUNT_WORD(gs_min(held, GS_LARGEST_COUNT));
    if (own->slot.counts || check_is_due || needs_group())
        return claim_in_file(own, word, ceiling - held, true);
    own->count =
        word; /* a process that has no roster and needs none tries again only now and then */
    return true;
}

void gs_group_recount(struct gs_membership *own)
{
    if (!own->has_group)
        return;
    gs_group_publish(own, GS_COUNT_BYTES(own->count), gs_nanoseconds(CLOCK_REALTIME_COARSE));
    if (!own->slot.counts || !gs_group_read_counts(own) || own->others)
        claim_in_file(own, own->count, GS_UNLIMITED, true);
}

void gs_group_publish_record(struct gs_membership *own)
{
    claim_in_file(own, own->count, GS_UNLIMITED, false);
}

static void add_member(const struct gs_member *member, int slot, void *total)
{
    (void)slot;
    *(uint64_t *)total += member->held;
}

void gs_group_list(const struct gs_uuid *uuid, gs_member_visitor *visit, void *context)
{
    GS_PATH_TEXT(path);
    struct gs_roster roster;
    gs_lock(GS_LOCK_ROSTER);
    if (*gs_settings()->group && gs_runtime_dir(&path) && add_name(&path, uuid) &&
        gs_roster_open(&roster, path.data, false)) {
        gs_roster_lock(&roster, GS_WAIT_TO_READ_ROSTER_MS);
        gs_roster_read(&roster, visit, context);
        gs_roster_close(&roster);
    }
    gs_unlock(GS_LOCK_ROSTER);
}

uint64_t gs_group_total(const struct gs_uuid *uuid)
{
    uint64_t total = 0;
    gs_group_list(uuid, add_member, &total);
    return total;
}
