#include "memory/account.h"

#include "base/clock.h"
#include "base/lock.h"
#include "group/group.h"
#include "settings/settings.h"
#include "vendor/driver.h"

#include <string.h>

/*
 * Telling the group costs system calls. So a process that keeps freeing and taking small blocks
 * goes on claiming up to one of the driver's blocks more than it holds.
 */
#define LARGEST_SLACK (2 * GS_MIB)
#define TURNS_BEFORE_SLACK 64
#define CLAIMS_BETWEEN_CLOCKS 8
#define MOMENTS_BETWEEN_VISITS 100 /* about half a second */

struct account {
    atomic_bool is_open;
    bool freed_last;
    unsigned turns;
    unsigned claims;
    unsigned waiting_threads;
    uint64_t enforced_limit;
    uint64_t used;
    struct gs_membership membership;
};

static struct account accounts[GS_MAX_DEVICES];
static uint64_t spilled;
static _Atomic uint64_t most_spilled;

_Atomic uint64_t gs_used_bytes[GS_MAX_DEVICES];
__thread uint64_t gs_changed_devices;

static void set_used(int device, uint64_t used)
{
    accounts[device].used = used;
    atomic_store_explicit(&gs_used_bytes[device], used, memory_order_relaxed);
    gs_changed_devices |= UINT64_C(1) << device;
}

/* The child has none of the parent's slots, whose mappings are not inherited. */
static void forget_parent(void)
{
    most_spilled = spilled = 0;
    for (int device = 0; device < GS_MAX_DEVICES; device++)
        if (accounts[device].is_open)
            memset(&accounts[device], 0, sizeof accounts[device]);
}

uint64_t gs_account_limit(int device)
{
    struct gs_cap cap = gs_settings()->limit.of_device[device];
    return gs_cap_bytes(cap, cap.millionths ? gs_device_total(device) : 0);
}

bool gs_account_is_limited(int device)
{
    struct gs_cap cap = gs_settings()->limit.of_device[device];
    return (cap.bytes || cap.millionths) && gs_may_intervene();
}

void gs_account_open(int device)
{
    struct account *account = &accounts[device];
    if (account->is_open)
        return;
    struct gs_uuid uuid = gs_device_uuid(device);
    uint64_t limit = gs_account_limit(device);
    gs_lock(GS_LOCK_ACCOUNT);
    gs_reset_after_fork(GS_LOCK_ACCOUNT, forget_parent);
    if (!account->is_open) {
        account->enforced_limit = gs_may_intervene() ? limit : GS_UNLIMITED;
        gs_group_prepare(&account->membership, device, uuid, limit);
        account->is_open = true;
    }
    gs_unlock(GS_LOCK_ACCOUNT);
}

bool gs_account_is_open(int device)
{
    return accounts[device].is_open;
}

/* The caller must shield itself before it touches the roster. */
static inline struct account *lock_briefly(int device)
{
    if (!accounts[device].is_open)
        gs_account_open(device);
    gs_lock_briefly(GS_LOCK_ACCOUNT);
    return &accounts[device];
}

static struct account *lock_account(int device)
{
    struct account *account = lock_briefly(device);
    gs_shield();
    return account;
}

bool gs_account_join_group(void)
{
    const char *group = gs_settings()->group;
    int count = *group && !gs_group_is_made_up(gs_settings()) ? gs_device_count() : 0;
    bool joined = true;
    for (int device = 0; joined && device < count; device++) {
        struct gs_membership *membership = &lock_account(device)->membership;
        joined = gs_group_join(membership);
        static bool said;
        if (!joined && !said)
            gs_say(GS_QUIET, "cannot join group \"%s\": %s: %m. Set %s to a local folder of yours",
                   group, membership->path, gs_setting_variable(GS_SETTING_runtime_dir).text);
        said |= !joined;
        gs_unlock(GS_LOCK_ACCOUNT);
    }
    return joined;
}

/* The roster is looked at now and then even with no need, in case it is deleted or damaged. */
static inline bool visit_is_due(struct account *account)
{
    return ++account->claims % CLAIMS_BETWEEN_CLOCKS == 0 &&
           gs_ticks() - account->membership.visited_at >=
               MOMENTS_BETWEEN_VISITS * gs_ticks_in_a_moment();
}

static inline bool claim(struct account *account, uint64_t wanted, uint64_t ceiling)
{
    struct gs_membership *membership = &account->membership;
    bool is_claimed = wanted <= membership->record.held &&
                      gs_add_saturating(wanted, membership->others) <= ceiling &&
                      !visit_is_due(account);
    if (is_claimed)
        return true;
    gs_shield();
    return gs_group_claim(membership, wanted, ceiling);
}

bool gs_account_reserve(int device, uint64_t bytes, uint64_t cached)
{
    struct account *account = lock_briefly(device);
    uint64_t wanted = gs_add_saturating(account->used, gs_sub_saturating(bytes, cached));
    bool fits = claim(account, wanted,
                      gs_add_saturating(account->enforced_limit, gs_sub_saturating(cached, bytes)));
    if (fits)
        set_used(device, wanted);
    account->turns += account->freed_last && account->turns < TURNS_BEFORE_SLACK;
    account->freed_last = false;
    gs_unlock(GS_LOCK_ACCOUNT);
    return fits;
}

void gs_account_charge(int device, uint64_t bytes)
{
    struct account *account = lock_account(device);
    set_used(device, gs_add_saturating(account->used, bytes));
    claim(account, account->used, GS_UNLIMITED);
    gs_unlock(GS_LOCK_ACCOUNT);
}

void gs_account_refund(int device, uint64_t bytes)
{
    struct account *account = lock_briefly(device);
    set_used(device, gs_sub_saturating(account->used, bytes));
    account->freed_last = bytes <= LARGEST_SLACK;
    uint64_t allowed = account->turns == TURNS_BEFORE_SLACK ? LARGEST_SLACK : 0;
    if (gs_sub_saturating(account->membership.record.held, account->used) > allowed) {
        gs_shield();
        gs_group_tell(&account->membership, account->used);
        account->turns = allowed ? 0 : account->turns;
    }
    gs_unlock(GS_LOCK_ACCOUNT);
}

static void tell_and_unlock(struct account *account)
{
    gs_group_tell(&account->membership, account->used);
    gs_unlock(GS_LOCK_ACCOUNT);
}

bool gs_account_reserve_spill(int device, uint64_t bytes)
{
    struct account *account = lock_account(device);
    bool fits = gs_add_saturating(spilled, bytes) <= gs_settings()->spill;
    if (fits) {
        spilled += bytes;
        account->membership.record.spilled += bytes;
    }
    tell_and_unlock(account);
    return fits;
}

void gs_account_refund_spill(int device, uint64_t bytes)
{
    struct account *account = lock_account(device);
    spilled = gs_sub_saturating(spilled, bytes);
    account->membership.record.spilled =
        gs_sub_saturating(account->membership.record.spilled, bytes);
    tell_and_unlock(account);
}

void gs_account_confirm_spill(void)
{
    gs_lock(GS_LOCK_ACCOUNT);
    most_spilled = gs_max(most_spilled, spilled);
    gs_unlock(GS_LOCK_ACCOUNT);
}

uint64_t gs_account_most_spilled(void)
{
    return most_spilled;
}

void gs_account_mark_active(int device)
{
    struct account *account = lock_account(device);
    if (!account->membership.record.is_active) {
        account->membership.record.is_active = true;
        gs_group_tell(&account->membership, account->used);
    }
    gs_unlock(GS_LOCK_ACCOUNT);
}

void gs_account_mark_waiting(int device, bool begins)
{
    struct account *account = lock_account(device);
    account->waiting_threads += begins ? 1 : -1;
    account->membership.record.is_waiting = account->waiting_threads > 0;
    tell_and_unlock(account);
}

int gs_account_slot(int device)
{
    const struct gs_slot *slot = &lock_account(device)->membership.slot;
    int number = slot->mapping ? slot->number : -1;
    gs_unlock(GS_LOCK_ACCOUNT);
    return number;
}

struct gs_usage gs_account_usage(int device)
{
    struct account *account = lock_account(device);
    gs_group_look(&account->membership, account->used);
    struct gs_usage usage = {account->used, account->membership.others,
                             account->membership.record.spilled};
    gs_unlock(GS_LOCK_ACCOUNT);
    return usage;
}

uint64_t gs_account_last_room(int device)
{
    struct account *account = lock_briefly(device);
    uint64_t used = gs_add_saturating(account->used, account->membership.others);
    gs_unlock(GS_LOCK_ACCOUNT);
    return gs_sub_saturating(account->enforced_limit, used);
}

uint64_t gs_account_group_usage(const struct gs_uuid *uuid)
{
    gs_lock(GS_LOCK_ACCOUNT);
    uint64_t total = gs_group_total(uuid);
    gs_unlock(GS_LOCK_ACCOUNT);
    return total;
}
