/*
 * This process's membership of its group on one device. With no group it has a slot all the same,
 * for `gpushim status`, and counts nobody else. The caller serialises the calls on a membership.
 *
 * A member writes its count first and reads the others' second, so two racing members cannot both
 * miss each other. The limit rests on that order alone, and takes no lock and no system call.
 *
 * The file itself is opened only when that is not enough: when a claim does not fit, since the
 * counts of the dead stay until someone clears them, and when a count is damaged. The file's lock
 * then keeps two racing members from both being refused. Nothing in memory shows that the file has
 * been deleted, so a member that allocates also looks at its name, at most twice a second.
 */
#ifndef GS_GROUP_GROUP_H
#define GS_GROUP_GROUP_H

#include "group/roster.h"

#define GS_ROSTER_CHECK_INTERVAL_NS 500000000

struct gs_membership {
    struct gs_member record;
    struct gs_slot slot;
    uint64_t count;  /* the word that we last wrote to the slot */
    uint64_t others; /* what the others held when last seen, or more */
    int known_slots; /* that were in use at the last recount; fewer than that mean damage */
    bool has_group;
    bool lock_timed_out;
    uint64_t checked_at; /* when the file was last looked at, in nanoseconds */
    dev_t file_system;
    ino_t inode;
    uint64_t root; /* the identity of this process's root folder when it joined */
    char path[PATH_MAX];
};

/* Describes the process. No file is touched until one of the calls below. */
void gs_group_prepare(struct gs_membership *own, int device, struct gs_uuid uuid, uint64_t limit);

/* False, with errno and `path` set, if the roster cannot be used. */
bool gs_group_join(struct gs_membership *own);

/* Brings `others` up to date from the counts, the dead's included. False if they are damaged. */
static inline bool gs_group_read_counts(struct gs_membership *own)
{
    const _Atomic uint64_t *counts = own->slot.counts;
    uint64_t sum = 0, word;
    int slot = 0;
    for (; slot < GS_MOST_SLOTS && (word = counts[slot]); slot++) {
        if (!GS_COUNT_IS_SOUND(word))
            return false;
        sum += GS_COUNT_BYTES(word);
    }
    if (slot < own->known_slots || sum < GS_COUNT_BYTES(own->count))
        return false;
    own->others = sum - GS_COUNT_BYTES(own->count);
    own->known_slots = slot;
    return true;
}

bool gs_group_claim_through_file(struct gs_membership *own, uint64_t held, uint64_t ceiling,
                                 uint64_t now);

#define GS_MAPPING_SERVES(own, held, now)                                                          \
    ((own)->slot.count && (now) - (own)->checked_at < GS_ROSTER_CHECK_INTERVAL_NS &&               \
     (held) <= GS_LARGEST_COUNT && *(own)->slot.count == (own)->count)

/* Publishes that this member holds `held` bytes, whatever the others do. */
static inline void gs_group_publish(struct gs_membership *own, uint64_t held, uint64_t now)
{
    if (GS_MAPPING_SERVES(own, held, now))
        atomic_store_explicit(own->slot.count, own->count = GS_COUNT_WORD(held),
                              memory_order_release);
    else
        gs_group_claim_through_file(own, held, GS_UNLIMITED, now);
}

/*
 * The same, unless the group would then pass `ceiling`. A claim that cannot fit by the counts as
 * they were last seen is not written until they are read again, so that it hinders no other.
 */
static inline bool gs_group_claim(struct gs_membership *own, uint64_t held, uint64_t ceiling,
                                  uint64_t now)
{
    if (held > ceiling)
        return false;
    if (!own->has_group || ceiling == GS_UNLIMITED) {
        gs_group_publish(own, held, now);
        return true;
    }
    uint64_t before = own->count;
    if (GS_MAPPING_SERVES(own, held, now) &&
        (own->others <= ceiling - held ||
         (gs_group_read_counts(own) && own->others <= ceiling - held))) {
        *own->slot.count = own->count = GS_COUNT_WORD(held);
        if (gs_group_read_counts(own) && own->others <= ceiling - held)
            return true;
        *own->slot.count = own->count = before;
    }
    return gs_group_claim_through_file(own, held, ceiling, now);
}

/* Brings `others` up to date, and leaves the dead out of it. */
void gs_group_recount(struct gs_membership *own);

/* Call it after a change to `record`. */
void gs_group_publish_record(struct gs_membership *own);

/* Visits the group's live members on a device. */
void gs_group_list(const struct gs_uuid *uuid, gs_member_visitor *visit, void *context);

/* What the group holds on a device where this process has no slot. */
uint64_t gs_group_total(const struct gs_uuid *uuid);

#endif
