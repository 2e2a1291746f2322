/* gpushim status: this user's live processes, from the rosters. everyone.c has every user's. */
#include "../commands.h"
#include "../output.h"
#include "base/lock.h"
#include "everyone.h"
#include "group/roster.h"

#include <err.h>
#include <jansson.h>
#include <string.h>
#include <unistd.h>

#define CLEAR_SCREEN "\033[H\033[2J"

struct listing {
    struct gs_member *members;
    size_t count;
};

static void add_member(const struct gs_member *member, int slot, void *context)
{
    struct listing *listing = context;
    (void)slot;
    if (!member->is_active && !member->held && !member->is_waiting)
        return;
    listing->members = realloc(listing->members, (listing->count + 1) * sizeof *member);
    if (!listing->members)
        err(1, "cannot list the processes");
    struct gs_member *copy = &listing->members[listing->count++];
    *copy = *member;
    make_printable(copy->program);
    make_printable(copy->group);
}

static void add_roster(const char *path, void *context)
{
    struct listing *listing = context;
    struct gs_roster roster;
    if (!gs_roster_open(&roster, path, false))
        return;
    gs_roster_lock(&roster, GS_WAIT_TO_READ_ROSTER_MS);
    bool is_whole = gs_roster_read(&roster, add_member, listing);
    gs_roster_close(&roster);
    if (!is_whole)
        warnx("%s is damaged, so a process is missing until it next allocates or frees", path);
}

static int compare_members(const void *first, const void *second)
{
    const struct gs_member *a = first, *b = second;
    int order = memcmp(&a->uuid, &b->uuid, sizeof a->uuid);
    if (!order)
        order = strcmp(a->group, b->group);
    return order ? order : (a->pid > b->pid) - (a->pid < b->pid);
}

static struct listing list_members(void)
{
    struct listing listing = {0};
    struct gs_text folder = GS_TEXT(PATH_MAX);
    if (!gs_runtime_dir(&folder) || !gs_rosters_list(folder.data, add_roster, &listing))
        err(1, "cannot use the runtime_dir %s", folder.data);
    if (listing.count)
        qsort(listing.members, listing.count, sizeof *listing.members, compare_members);
    return listing;
}

static uint64_t group_used(const struct listing *listing, const struct gs_member *member)
{
    uint64_t sum = 0;
    for (const struct gs_member *m = listing->members; m < listing->members + listing->count; m++)
        if (m == member || (*member->group && strcmp(m->group, member->group) == 0 &&
                            memcmp(&m->uuid, &member->uuid, sizeof m->uuid) == 0))
            sum += m->held;
    return sum;
}

static void print_json(const struct listing *listing)
{
    json_t *processes = json_array();
    for (const struct gs_member *m = listing->members; m < listing->members + listing->count; m++)
        json_array_append_new(
            processes,
            json_pack("{si ss so si ss so so so so sb}", "pid", m->pid, "program", m->program,
                      "group", *m->group ? json_string(m->group) : json_null(), "device", m->device,
                      "uuid", gs_uuid_text(&m->uuid).text, "used", size_or_null(m->held),
                      "group_used", size_or_null(group_used(listing, m)), "limit",
                      size_or_null(m->limit), "spilled", size_or_null(m->spilled), "waiting",
                      m->is_waiting));
    print_json_line(json_pack("{so}", "processes", processes));
}

static void print_table(const struct listing *listing)
{
    if (!listing->count) {
        puts("No process of yours is using a GPU under gpushim. To see every user's, add --all.");
        return;
    }
    printf("%7s  %-15s  %-15s  %9s  %10s  %9s  %9s  %-7s  %s\n", "PID", "PROGRAM", "DEVICE", "USED",
           "GROUP USED", "LIMIT", "SPILLED", "WAITING", "GROUP");
    for (const struct gs_member *m = listing->members; m < listing->members + listing->count; m++)
        printf("%7d  %-15.15s  %-2d %.12s  %9s  %10s  %9s  %9s  %-7s  %s\n", m->pid, m->program,
               m->device, gs_uuid_text(&m->uuid).text, SIZE(m->held),
               size_or_dash(group_used(listing, m), *m->group).text,
               size_or_dash(m->limit, m->limit != GS_UNLIMITED).text,
               size_or_dash(m->spilled, m->spilled).text, m->is_waiting ? "yes" : "no",
               *m->group ? m->group : "-");
}

static void print_own(enum status_format format)
{
    struct listing listing = list_members();
    (format == AS_JSON ? print_json : print_table)(&listing);
    free(listing.members);
}

int command_status(int argc, char **argv)
{
    enum status_format format = AS_TABLE;
    bool watches = false, shows_all = false;
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], "--json") == 0 && format != FOR_PROMETHEUS)
            format = AS_JSON;
        else if (strcmp(argv[i], "--prometheus") == 0 && format != AS_JSON)
            format = FOR_PROMETHEUS;
        else if (strcmp(argv[i], "--watch") == 0)
            watches = true;
        else if (strcmp(argv[i], "--all") == 0)
            shows_all = true;
        else
            return usage_of(argv[0], argv[i]);

    for (;;) {
        if (watches && format == AS_TABLE && isatty(STDOUT_FILENO))
            fputs(CLEAR_SCREEN, stdout);
        (shows_all || format == FOR_PROMETHEUS ? print_everyone : print_own)(format);
        if (!watches || fflush(stdout) != 0)
            return 0;
        sleep(1);
    }
}
