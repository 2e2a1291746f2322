/*
 * A group's file. No fuzzer could guess a checksum, so the input is a list of steps: write a count
 * and a record of any bytes as a member would, damage a byte of either, or cut the file short.
 */
#include "group/roster.h"
#include "fuzz.h"

#include <fcntl.h>

#define SLOTS 8

struct written {
    struct gs_member members[SLOTS];
    bool is_live[SLOTS];
    bool is_visited[SLOTS];
};

static void visit(const struct gs_member *member, int slot, void *context)
{
    struct written *written = context;
    HOLDS(slot >= 0 && slot < SLOTS && written->is_live[slot] && !written->is_visited[slot]);
    const size_t after_count = offsetof(struct gs_member, limit);
    HOLDS(memcmp((const char *)member + after_count,
                 (const char *)&written->members[slot] + after_count,
                 sizeof *member - after_count) == 0);
    HOLDS(member->held <= GS_LARGEST_COUNT);
    HOLDS(strlen(member->program) < sizeof member->program);
    HOLDS(strlen(member->group) < sizeof member->group);
    written->is_visited[slot] = true;
}

static void take_step(struct input *input, const struct gs_roster *roster, struct written *written)
{
    uint8_t step = next_byte(input) % 7, slot = next_byte(input) % SLOTS, byte = next_byte(input);
    off_t count = slot * (off_t)sizeof(uint64_t);
    off_t record = (off_t)(GS_COUNTS_BYTES + slot * sizeof(struct gs_member));
    off_t offset = step % 2 ? record + byte : count + byte % 8;
    if (step < 2) {
        HOLDS(pwrite(roster->descriptor, &(uint8_t){next_byte(input)}, 1, offset) == 1);
    } else if (step < 4) {
        HOLDS(ftruncate(roster->descriptor, offset) == 0);
    } else if (step == 4) {
        uint64_t word = GS_COUNT_WORD((uint64_t)byte << next_byte(input) % 36);
        HOLDS(pwrite(roster->descriptor, &word, sizeof word, count) == sizeof word);
    } else {
        uint8_t *bytes = (uint8_t *)&written->members[slot];
        memset(bytes + byte, next_byte(input), step == 5 ? 1 : sizeof(struct gs_member) - byte);
        HOLDS(gs_roster_write(roster, slot, &written->members[slot]));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    struct written written = {0};
    /* No slot is given in a file that has no name. */
    char path[] = P_tmpdir "/gpushim-fuzz-XXXXXX";
    struct gs_roster roster = {.descriptor = mkstemp(path)};
    struct gs_slot slots[SLOTS] = {0};
    for (int live = next_byte(&input) % (SLOTS + 1), i = 0; i < live; i++) {
        struct gs_roster member = {.descriptor = open(path, O_RDWR)};
        HOLDS(gs_roster_take_slot(&member, &slots[i]) && slots[i].number == i);
        written.is_live[i] = true;
        gs_roster_close(&member);
    }
    unlink(path);
    while (input.size)
        take_step(&input, &roster, &written);

    bool is_whole = gs_roster_read(&roster, visit, &written);
    HOLDS(is_whole == (memcmp(written.is_live, written.is_visited, sizeof written.is_live) == 0));
    for (int i = 0; i < SLOTS; i++)
        gs_slot_leave(&slots[i]);
    gs_roster_close(&roster);
    return 0;
}
