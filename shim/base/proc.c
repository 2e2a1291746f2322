#include "base/proc.h"

#include "base/files.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEEPEST_TREE 256

size_t gs_read_about(long pid, const char *name, char *buffer, size_t capacity)
{
    struct gs_text path = GS_TEXT(48);
    gs_text_add(&path, "/proc/%ld/%s", pid, name);
    return gs_read_file(path.data, buffer, capacity);
}

/* The second field is the program's name, which may hold anything. */
long gs_stat_field(long pid, enum gs_stat_field field)
{
    char line[512];
    gs_read_about(pid, "stat", line, sizeof line);
    const char *space = strrchr(line, ')');
    for (unsigned i = 2; space && i < field; i++)
        space = strchr(space + 1, ' ');
    return space ? strtol(space, NULL, 10) : 0;
}

bool gs_process_is_stopped(long pid)
{
    char line[128];
    gs_read_about(pid, "stat", line, sizeof line);
    const char *state = strrchr(line, ')');
    return state && gs_starts_with(state, ") T");
}

bool gs_process_is_running(long pid, long start_ticks)
{
    char first[2];
    return gs_stat_field(pid, GS_STAT_START_TIME) == start_ticks &&
           gs_read_about(pid, "cmdline", first, sizeof first);
}

/* Pid 1 is left out: each container's first process has that number. */
bool gs_is_ancestor(long pid)
{
    long ancestor = getppid();
    for (int depth = 0; ancestor > 1 && ancestor != pid && depth < DEEPEST_TREE; depth++)
        ancestor = gs_stat_field(ancestor, GS_STAT_PARENT);
    return ancestor == pid && (pid > 1 || (pid == 1 && getppid() == 1));
}

void gs_describe_process(struct gs_text *text, long pid, const char *name)
{
    char found[32];
    if (pid <= 0) {
        gs_text_add(text, "a process in another container");
        return;
    }
    if (!name) {
        gs_read_about(pid, "comm", found, sizeof found);
        found[strcspn(found, "\n")] = '\0';
        name = gs_without_controls(found);
    }
    gs_text_add(text, *name ? "%s (pid %ld)" : "%spid %ld", name, pid);
}
