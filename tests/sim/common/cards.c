/*
 * Each process writes only its own slot of the shared file, one word at a time, so it may die at
 * any instruction. A slot counts while its byte of the file is locked. These are POSIX record
 * locks: the kernel drops them at death and at exec, and a forked child does not inherit them.
 * Closing any descriptor of the file would drop them too, so none is ever closed.
 */
#include "cards.h"

#include "report.h"
#include "settings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Held from a check to the write that depends on it. */
#define GUARD_BYTE MAX_PROCESSES

struct slot {
    atomic_size_t bytes[MAX_CARDS];
    atomic_int contexts[MAX_CARDS];
};

struct state {
    atomic_int slots_ever_used;
    struct slot slots[MAX_PROCESSES];
};

static struct state private_state;
static struct state *state = &private_state;
static struct slot *own = private_state.slots;
static int file = -1;

void card_uuid(int card, unsigned char uuid[16])
{
    for (int i = 0; i < 16; i++)
        uuid[i] = (unsigned char)(0xa0 + card + 0x35 * i);
}

void card_uuid_text(int card, char text[CARD_UUID_TEXT_BYTES])
{
    unsigned char uuid[16];
    card_uuid(card, uuid);
    text = stpcpy(text, "GPU");
    for (int i = 0; i < 16; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        text += sprintf(text, "%s%02x", starts_group ? "-" : "", uuid[i]);
    }
}

int card_pci_bus(int card)
{
    return card + 1;
}

void card_pci_text(int card, char text[CARD_PCI_TEXT_BYTES])
{
    snprintf(text, CARD_PCI_TEXT_BYTES, "0000:%02X:00.0", card_pci_bus(card) & 0xff);
}

static void lock_byte(int byte, short type)
{
    struct flock lock = {.l_type = type, .l_start = byte, .l_len = 1};
    while (file >= 0 && fcntl(file, F_SETLKW, &lock) != 0)
        if (errno != EINTR)
            sim_abort("cannot lock GPUSIM_STATE: %m");
}

/* The pid is 0 for a process in a PID namespace that ours cannot see. */
static bool is_alive(int slot, int *pid)
{
    if (file < 0) {
        *pid = getpid();
        return true;
    }
    /* Unlike F_GETLK, this also sees the lock of the calling process. */
    struct flock lock = {.l_type = F_WRLCK, .l_start = slot, .l_len = 1};
    if (fcntl(file, F_OFD_GETLK, &lock) != 0)
        sim_abort("cannot test a lock of GPUSIM_STATE: %m");
    *pid = lock.l_pid;
    return lock.l_type != F_UNLCK;
}

bool cards_open(void)
{
    const char *path = getenv("GPUSIM_STATE");
    if (file >= 0 || !path || !*path)
        return file >= 0;

    file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    bool is_whole = file >= 0 && (lseek(file, 0, SEEK_END) == (off_t)sizeof *state ||
                                  ftruncate(file, sizeof *state) == 0);
    state = mmap(NULL, sizeof *state, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (!is_whole || state == MAP_FAILED)
        sim_abort("cannot use GPUSIM_STATE=%s", path);
    return true;
}

void cards_join(void)
{
    lock_byte(GUARD_BYTE, F_WRLCK);
    int slot = 0;
    for (int pid; file >= 0 && is_alive(slot, &pid);)
        if (++slot == MAX_PROCESSES)
            sim_abort("more than %d processes share GPUSIM_STATE", MAX_PROCESSES);

    own = &state->slots[slot];
    for (int card = 0; card < MAX_CARDS; card++) {
        own->bytes[card] = 0;
        own->contexts[card] = 0;
    }
    if (slot >= state->slots_ever_used)
        state->slots_ever_used = slot + 1;
    lock_byte(slot, F_WRLCK);
    lock_byte(GUARD_BYTE, F_UNLCK);
}

static bool read_user(int card, int slot, struct card_user *user)
{
    const struct slot *counts = &state->slots[slot];
    if ((!counts->bytes[card] && !counts->contexts[card]) || !is_alive(slot, &user->pid))
        return false;
    /* Read only now: until it was locked, the slot may have held a dead process's counts. */
    user->bytes = counts->bytes[card];
    user->has_context = counts->contexts[card] > 0;
    return true;
}

int card_users(int card, struct card_user users[MAX_PROCESSES])
{
    int count = 0;
    for (int slot = 0; slot < state->slots_ever_used; slot++)
        count += read_user(card, slot, &users[count]);
    return count;
}

size_t card_used(int card)
{
    size_t used = 0;
    struct card_user user;
    for (int slot = 0; slot < state->slots_ever_used; slot++)
        if (read_user(card, slot, &user))
            used += user.bytes;
    return used;
}

struct card_user card_own_use(int card)
{
    return (struct card_user){own->bytes[card], getpid(), own->contexts[card] > 0};
}

/* Counts the dead too, which saves a system call for each process while the card has room. */
static size_t used_at_most(int card)
{
    size_t used = 0;
    for (int slot = 0; slot < state->slots_ever_used; slot++)
        used += state->slots[slot].bytes[card];
    return used;
}

bool card_take(int card, size_t bytes)
{
    size_t total = sim_settings()->memory[card];
    if (bytes > total)
        return false;

    lock_byte(GUARD_BYTE, F_WRLCK);
    bool fits = used_at_most(card) <= total - bytes || card_used(card) <= total - bytes;
    if (fits)
        own->bytes[card] += bytes;
    lock_byte(GUARD_BYTE, F_UNLCK);
    return fits;
}

void card_give_back(int card, size_t bytes)
{
    own->bytes[card] -= bytes;
}

static bool has_foreign_context(int card)
{
    struct card_user user;
    for (int slot = 0; slot < state->slots_ever_used; slot++)
        if (&state->slots[slot] != own && read_user(card, slot, &user) && user.has_context)
            return true;
    return false;
}

bool card_add_context(int card)
{
    lock_byte(GUARD_BYTE, F_WRLCK);
    bool is_busy = sim_settings()->mode[card] == MODE_EXCLUSIVE && has_foreign_context(card);
    if (!is_busy)
        own->contexts[card]++;
    lock_byte(GUARD_BYTE, F_UNLCK);
    return !is_busy;
}

void card_remove_context(int card)
{
    own->contexts[card]--;
}
