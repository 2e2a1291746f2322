/*
 * A member writes its claim first and reads the others' second, so two racing members cannot both
 * miss each other. The limit rests on that order alone. The roster's lock only keeps both from
 * being refused, which is why a member may go ahead without it.
 */
#include "group/group.h"

#include "base/clock.h"
#include "group/runtime_dir.h"
#include "settings/settings.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define PATIENCE_MS 1000
#define PATIENCE_AFTER_STUCK_MS 1
#define MOST_JOIN_TRIES 8

static bool has_group(void)
{
    return *gs_settings()->group;
}

/* With no limit to share, the group that `gpushim run` made up is no loss. */
static bool needs_group(void)
{
    return has_group() && (!gs_group_is_made_up(gs_settings()) ||
                           (gs_settings()->limit.is_set && gs_may_intervene()));
}

enum trouble {
    DELETED,
    DAMAGED,
    UNUSABLE,
    TROUBLE_COUNT
};

static void warn(const char *path, enum trouble trouble)
{
    static bool warned[TROUBLE_COUNT];
    if (!needs_group() || warned[trouble])
        return;
    warned[trouble] = true;
    const char *group = gs_settings()->group;
    if (trouble == UNUSABLE)
        gs_say(GS_QUIET,
               "group \"%s\": cannot use %s: %m. The limit now holds for each process alone", group,
               path);
    else
        gs_say(GS_QUIET,
               "group \"%s\": %s was %s. The limit holds for each process, and for the group "
               "again once every member has allocated or freed",
               group, path, trouble == DELETED ? "deleted" : "damaged");
}

void gs_group_prepare(struct gs_membership *own, int device, struct gs_uuid uuid, uint64_t limit)
{
    struct gs_member *record = &own->record;
    *record = (struct gs_member){.limit = limit, .uuid = uuid, .pid = getpid(), .device = device};
    snprintf(record->program, sizeof record->program, "%s", program_invocation_short_name);
    snprintf(record->group, sizeof record->group, "%s", gs_settings()->group);
}

static void lock_roster(struct gs_membership *own, struct gs_roster *roster)
{
    own->lock_was_stuck =
        !gs_roster_lock(roster, own->lock_was_stuck ? PATIENCE_AFTER_STUCK_MS : PATIENCE_MS);
}

static bool find_path(struct gs_text *path, const struct gs_uuid *uuid)
{
    gs_roster_add_name(path, uuid, gs_settings()->group);
    errno = ENAMETOOLONG;
    return !path->cut;
}

/* Fails with ESTALE if a sweep has deleted the file in between. */
static bool take_slot(struct gs_membership *own)
{
    struct gs_roster roster;
    if (!gs_roster_open(&roster, own->path, true))
        return false;
    lock_roster(own, &roster);
    bool has_slot = gs_roster_take_slot(&roster, &own->slot) &&
                    gs_roster_write(&roster, own->slot.number, &own->record);
    if (has_slot && gs_roster_is_deleted(&roster)) {
        has_slot = false;
        errno = ESTALE;
    }
    own->file_system = roster.file_system;
    own->inode = roster.inode;
    gs_roster_close(&roster);
    if (!has_slot)
        gs_slot_leave(&own->slot);
    return has_slot;
}

bool gs_group_join(struct gs_membership *own)
{
    if (own->slot.mapping)
        return true;
    struct gs_text path = {.data = own->path, .capacity = sizeof own->path};
    if (!gs_runtime_dir(&path))
        return false;
    size_t folder_length = path.length;
    if (!find_path(&path, &own->record.uuid))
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

static bool open_or_rejoin(struct gs_membership *own, struct gs_roster *roster)
{
    if (own->slot.mapping) {
        if (reopen(own, roster))
            return true;
        if (errno != ENOENT)
            return false;
        warn(own->path, DELETED);
        gs_slot_leave(&own->slot);
    }
    own->has_given_up = !gs_group_join(own) && !needs_group();
    return own->slot.mapping && reopen(own, roster);
}

struct tally {
    const struct gs_roster *roster;
    int own_slot;
    bool counts_dead;
    uint64_t sum;
};

static void add_member(const struct gs_member *member, int slot, void *context)
{
    struct tally *tally = context;
    if (member->held && slot != tally->own_slot &&
        (tally->counts_dead || gs_roster_is_live(tally->roster, slot)))
        tally->sum = gs_add_saturating(tally->sum, member->held);
}

/* Asking who lives costs a system call for each, which is spared while all fit, dead or alive. */
static void count_others(struct gs_membership *own, const struct gs_roster *roster, uint64_t room)
{
    struct tally tally = {roster, own->slot.number, .counts_dead = room > 0};
    bool is_whole = gs_roster_read(roster, add_member, &tally);
    if (tally.counts_dead && tally.sum > room) {
        tally = (struct tally){roster, own->slot.number, .counts_dead = false};
        is_whole = gs_roster_read(roster, add_member, &tally);
    }
    own->others = is_whole ? tally.sum : gs_max(tally.sum, own->others);
    /* Without the lock, a record may only be half written. */
    if (!is_whole && roster->is_locked)
        warn(own->path, DAMAGED);
}

static void write_held(struct gs_membership *own, const struct gs_roster *roster, uint64_t held)
{
    struct gs_member record = own->record;
    record.held = held;
    record.is_active |= held > 0;
    if (gs_roster_write(roster, own->slot.number, &record))
        own->record = record;
    else
        warn(own->path, UNUSABLE);
    atomic_thread_fence(memory_order_seq_cst);
}

static bool enter(struct gs_membership *own, struct gs_roster *roster)
{
    errno = 0;
    if (own->has_given_up)
        return false;
    if (!open_or_rejoin(own, roster)) {
        warn(own->path, UNUSABLE);
        return false;
    }
    own->visited_at = gs_ticks();
    if (has_group())
        lock_roster(own, roster);
    return true;
}

bool gs_group_claim(struct gs_membership *own, uint64_t held, uint64_t ceiling)
{
    if (held > ceiling)
        return false;
    struct gs_roster roster;
    if (!enter(own, &roster))
        return (errno != EMFILE && errno != ENFILE) || own->others <= ceiling - held;
    uint64_t before = own->record.held;
    write_held(own, &roster, held);
    if (has_group() && ceiling != GS_UNLIMITED)
        count_others(own, &roster, ceiling - held);
    bool fits = own->others <= ceiling - held;
    if (!fits)
        write_held(own, &roster, before);
    gs_roster_close(&roster);
    return fits;
}

void gs_group_tell(struct gs_membership *own, uint64_t held)
{
    gs_group_claim(own, held, GS_UNLIMITED);
}

void gs_group_look(struct gs_membership *own, uint64_t held)
{
    struct gs_roster roster;
    if ((!has_group() && held == own->record.held) || !enter(own, &roster))
        return;
    write_held(own, &roster, held);
    if (has_group())
        count_others(own, &roster, 0);
    gs_roster_close(&roster);
}

uint64_t gs_group_total(const struct gs_uuid *uuid)
{
    struct gs_text path = GS_TEXT(PATH_MAX);
    struct gs_roster roster;
    if (!has_group() || !gs_runtime_dir(&path) || !find_path(&path, uuid) ||
        !gs_roster_open(&roster, path.data, false))
        return 0;
    gs_roster_lock(&roster, PATIENCE_MS);
    struct tally tally = {&roster, .own_slot = -1};
    gs_roster_read(&roster, add_member, &tally);
    gs_roster_close(&roster);
    return tally.sum;
}
