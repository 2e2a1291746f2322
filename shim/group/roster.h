/*
 * A roster is the file in which the members of one group say what they hold on one device.
 *
 * Each member has a slot, which is three things:
 *   - a lock on one byte, which the kernel releases however the member ends;
 *   - a count of the bytes that it holds. The counts lie together at the start of the file, which
 *     members map, so that an allocation reads and writes them with no system call;
 *   - a record that describes it, for `gpushim status` and for processes that wait.
 *
 * Slots are taken lowest first, so the counts end at the first word that is 0. Every count and
 * record carries a check, so that a file that was overwritten is known to be damaged and is not
 * believed. A process that is no member reads the file and never maps it.
 *
 * Nothing here calls CUDA. Functions that fail set errno. In a program that may fork, hold
 * GS_LOCK_ROSTER while a roster is open, or the child would keep the locks of its descriptor.
 */
#ifndef GS_GROUP_ROSTER_H
#define GS_GROUP_ROSTER_H

#include "settings/table.h"
#include "vendor/uuid.h"

#include <stdatomic.h>
#include <sys/types.h>

#define GS_MOST_SLOTS 4096
#define GS_COUNTS_BYTES (GS_MOST_SLOTS * sizeof(uint64_t))

/* A count is one word, so that it changes at once: the bytes, and below them a check that is odd.
 */
#define GS_COUNT_CHECK_BITS 20
#define GS_LARGEST_COUNT (UINT64_MAX >> GS_COUNT_CHECK_BITS)
#define GS_COUNT_BYTES(word) ((word) >> GS_COUNT_CHECK_BITS)
#define GS_COUNT_WORD(bytes)                                                                       \
    ((bytes) << GS_COUNT_CHECK_BITS |                                                              \
     ((bytes) + 1) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - GS_COUNT_CHECK_BITS) | 1)
#define GS_COUNT_IS_SOUND(word) ((word) == GS_COUNT_WORD(GS_COUNT_BYTES(word)))

/* Releases that run side by side share these, so fields are only ever taken from `unused`. */
struct gs_member {
    uint64_t held;  /* readers take it from the slot's count */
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

struct gs_slot {
    int number;
    _Atomic uint64_t *counts; /* of all members; NULL for no slot */
    _Atomic uint64_t *count;  /* this member's among them */
};

/*
 * Puts this user's folder for rosters in `path`, and makes it if need be. On failure `path` is the
 * last one tried.
 */
bool gs_runtime_dir(struct gs_text *path);

/* Adds "/NAME" to the path of a folder. Processes with no group share the roster of "". */
void gs_roster_add_name(struct gs_text *path, const struct gs_uuid *uuid, const char *group);

/* Only a plain file of this user's, with one name, is opened. */
bool gs_roster_open(struct gs_roster *roster, const char *path, bool create);
void gs_roster_close(struct gs_roster *roster);

/* Keeps other writers out until the close. It gives up in time, since the holder may be stopped. */
bool gs_roster_lock(struct gs_roster *roster, uint64_t milliseconds);

/* Gives the counts their space on disk, so that a full file system cannot raise SIGBUS later. */
bool gs_roster_allocate(const struct gs_roster *roster);

/*
 * The slot outlives the descriptor, and ends with the process or its exec. No child inherits it.
 * Fails with ESTALE if a sweep has deleted the file since it was opened.
 */
bool gs_roster_take_slot(const struct gs_roster *roster, struct gs_slot *slot);
void gs_slot_leave(struct gs_slot *slot);

bool gs_roster_write(const struct gs_roster *roster, int slot, struct gs_member *member);

struct gs_recount {
    uint64_t others; /* what the other live members hold */
    int slots;       /* how many are in use, those of the dead between them included */
    bool is_whole;   /* no live member's count is damaged */
};

/* Adds up the counts for a member, and clears those of members that have ended. */
struct gs_recount gs_roster_recount(const struct gs_roster *roster, const struct gs_slot *own);

typedef void gs_member_visitor(const struct gs_member *member, int slot, void *context);

/* Visits each live member. False if the count or the record of one is damaged or missing. */
bool gs_roster_read(const struct gs_roster *roster, gs_member_visitor *visit, void *context);

/* Calls `visit` with the path of each roster in a folder. */
bool gs_rosters_list(const char *folder, void (*visit)(const char *, void *), void *context);

/* Deletes the rosters that have no live member. */
void gs_rosters_sweep(const char *folder);

#endif
