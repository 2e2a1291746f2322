/*
 * A roster is the file in which the members of one group say what they hold on one device.
 *
 * Each member has a slot: a record, and a lock on one byte that says that it lives. The records
 * are read and written, never mapped, since a file cut short under a mapping raises SIGBUS.
 * Nothing here calls CUDA. Functions that fail set errno.
 */
#ifndef GS_GROUP_ROSTER_H
#define GS_GROUP_ROSTER_H

#include "settings/table.h"
#include "vendor/uuid.h"

#include <sys/types.h>

/* Releases that run side by side share these, so fields are only ever taken from `unused`. */
struct gs_member {
    uint64_t held;
    uint64_t limit; /* or GS_UNLIMITED */
    struct gs_uuid uuid;
    int32_t pid; /* in its own namespace, and only for people to read */
    int32_t device;
    uint64_t spilled;
    uint8_t is_active; /* it has had a context or memory here */
    uint8_t is_waiting;
    char unused[38];
    char program[32];
    char group[GS_NAME_CAPACITY];
    uint64_t checksum;
};

struct gs_roster {
    int descriptor;
    dev_t file_system;
    ino_t inode;
    bool is_locked;
};

/* Adds "/NAME" to the path of a folder. Processes with no group share the roster of "". */
void gs_roster_add_name(struct gs_text *path, const struct gs_uuid *uuid, const char *group);

/* Only a plain file of this user's, with one name, is opened. */
bool gs_roster_open(struct gs_roster *roster, const char *path, bool create);
void gs_roster_close(struct gs_roster *roster);

/* Keeps others out until the close. It gives up in time, since the holder may have been stopped. */
bool gs_roster_lock(struct gs_roster *roster, uint64_t milliseconds);

bool gs_roster_is_deleted(const struct gs_roster *roster);

struct gs_slot {
    int number;
    void *mapping; /* NULL for no slot */
};

/* The slot outlives the descriptor, and ends with the process or its exec. No child inherits it. */
bool gs_roster_take_slot(const struct gs_roster *roster, struct gs_slot *slot);
void gs_slot_leave(struct gs_slot *slot);

bool gs_roster_write(const struct gs_roster *roster, int slot, struct gs_member *member);
bool gs_roster_is_live(const struct gs_roster *roster, int slot);

typedef void gs_member_visitor(const struct gs_member *member, int slot, void *context);

/* Visits each sound record, also of the dead. False if a live member's is damaged or missing. */
bool gs_roster_read(const struct gs_roster *roster, gs_member_visitor *visit, void *context);

/* Calls `visit` with the path of each roster in a folder. */
bool gs_rosters_list(const char *folder, void (*visit)(const char *, void *), void *context);

/* Deletes the rosters that have no live member. */
void gs_rosters_sweep(const char *folder);

#endif
