/*
 * A group's file. No fuzzer could guess a checksum, so the input is a list of steps: write a
 * record of any bytes as a member would, damage a byte, or cut the file short.
 */
#include "group/roster.h"
#include "fuzz.h"

#include <fcntl.h>

#define SLOTS 40

struct written {
    struct gs_member members[SLOTS];
    bool is_visited[SLOTS];
};

static void visit(const struct gs_member *member, int slot, void *context)
{
    struct written *written = context;
    HOLDS(slot >= 0 && slot < SLOTS && !written->is_visited[slot]);
    HOLDS(memcmp(member, &written->members[slot], sizeof *member) == 0);
    HOLDS(strlen(member->program) < sizeof member->program);
    HOLDS(strlen(member->group) < sizeof member->group);
    written->is_visited[slot] = true;
}

static void take_step(struct input *input, const struct gs_roster *roster, struct written *written)
{
    uint8_t step = next_byte(input) % 4, slot = next_byte(input) % SLOTS, byte = next_byte(input);
    off_t offset = (off_t)slot * (off_t)sizeof(struct gs_member) + byte;
    if (step == 0) {
        HOLDS(pwrite(roster->descriptor, &(uint8_t){next_byte(input)}, 1, offset) == 1);
    } else if (step == 1) {
        HOLDS(ftruncate(roster->descriptor, offset) == 0);
    } else {
        uint8_t *record = (uint8_t *)&written->members[slot];
        memset(record + byte, next_byte(input), step == 2 ? 1 : sizeof(struct gs_member) - byte);
        HOLDS(gs_roster_write(roster, slot, &written->members[slot]));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    struct written written = {0};
    const char *path = file_holding("", 0);
    struct gs_roster member = {.descriptor = open(path, O_RDWR)};
    struct gs_roster reader = {.descriptor = open(path, O_RDWR)};
    struct gs_slot slot = {0};
    bool is_live = next_byte(&input) % 2;
    HOLDS(!is_live || gs_roster_take_slot(&member, &slot));
    while (input.size)
        take_step(&input, &member, &written);

    bool is_whole = gs_roster_read(&reader, visit, &written);
    HOLDS(is_whole == (!is_live || written.is_visited[slot.number]));
    gs_slot_leave(&slot);
    gs_roster_close(&member);
    gs_roster_close(&reader);
    return 0;
}
