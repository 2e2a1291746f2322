/*
 * This process's slot in its group's roster for one device. With no group it has a slot all the
 * same, for `gpushim status`, and counts nobody else. Call these under GS_LOCK_ACCOUNT.
 */
#ifndef GS_GROUP_GROUP_H
#define GS_GROUP_GROUP_H

#include "group/roster.h"

struct gs_membership {
    struct gs_member record; /* `held` is what the others have been told */
    uint64_t others;         /* what they held when last seen, or more */
    struct gs_slot slot;
    dev_t file_system;
    ino_t inode;
    uint64_t visited_at; /* in gs_ticks */
    bool lock_was_stuck;
    bool has_given_up;
    char path[PATH_MAX];
};

/* Describes the process. No file is touched until one of the calls below. */
void gs_group_prepare(struct gs_membership *own, int device, struct gs_uuid uuid, uint64_t limit);

/* False, with errno and `path` set, if the roster cannot be used. */
bool gs_group_join(struct gs_membership *own);

/* Tells the others of `held`, unless the group's total would then pass `ceiling`. */
bool gs_group_claim(struct gs_membership *own, uint64_t held, uint64_t ceiling);

/* Tells the others of `held`, whatever the total. */
void gs_group_tell(struct gs_membership *own, uint64_t held);

/* The same, and brings `others` up to date. */
void gs_group_look(struct gs_membership *own, uint64_t held);

/* What the group holds on a device where this process has no slot. */
uint64_t gs_group_total(const struct gs_uuid *uuid);

#endif
