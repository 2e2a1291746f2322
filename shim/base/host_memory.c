#include "base/proc.h"

#include "base/files.h"
#include "base/numbers.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_FILE 4096

static uint64_t number_at(const char *text)
{
    char *end;
    uint64_t number = strtoull(text, &end, 10);
    return end == text ? GS_UNLIMITED : number;
}

/* The start of a file after a newline, so that its first line is found like any other. */
static char *read_lines(const char *path)
{
    char *lines = malloc(LONGEST_FILE);
    if (lines) {
        *lines = '\n';
        gs_read_file(path, lines + 1, LONGEST_FILE - 1);
    }
    return lines;
}

static uint64_t number_in(const char *folder, const char *file, const char *label)
{
    GS_PATH_TEXT(path);
    gs_text_add(&path, "%s/%s", folder, file);
    char *lines = read_lines(path.data);
    const char *line = lines ? strstr(lines, label) : NULL;
    uint64_t number = line ? number_at(line + strlen(label)) : GS_UNLIMITED;
    free(lines);
    return number;
}

static uint64_t in_meminfo(const char *label)
{
    return gs_mul_saturating(number_in("/proc", "meminfo", label), GS_KIB);
}

static const struct cgroup_version {
    const char *mark, *mount, *limit, *usage, *events, *page_cache[2];
} versions[] = {
    {":memory:",
     "/sys/fs/cgroup/memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     "memory.oom_control",
     {"\ntotal_active_file ", "\ntotal_inactive_file "}},
    {"\n0::",
     "/sys/fs/cgroup",
     "memory.max",
     "memory.current",
     "memory.events",
     {"\nactive_file ", "\ninactive_file "}},
};

typedef uint64_t measure_of(const struct cgroup_version *version, const char *folder);

static uint64_t limit_in(const struct cgroup_version *version, const char *folder)
{
    return number_in(folder, version->limit, "");
}

/* The page cache counts as used, but the kernel would give it up. */
static uint64_t room_in(const struct cgroup_version *version, const char *folder)
{
    uint64_t limit = limit_in(version, folder), used = number_in(folder, version->usage, "");
    if (limit == GS_UNLIMITED || used == GS_UNLIMITED)
        return limit;
    for (size_t i = 0; i < GS_COUNT(version->page_cache); i++)
        used = gs_sub_saturating(used, number_in(folder, "memory.stat", version->page_cache[i]));
    return gs_sub_saturating(limit, used);
}

/* A limit can be set at any level above ours. In a container, only the top one may be there. */
static uint64_t least_above(const char *cgroup, const struct cgroup_version *version,
                            measure_of *measure)
{
    uint64_t least = GS_UNLIMITED;
    for (int length = (int)strcspn(cgroup, "\n"); length >= 0; length--) {
        if (length && cgroup[length] != '/' && cgroup[length] != '\n')
            continue;
        GS_PATH_TEXT(folder);
        gs_text_add(&folder, "%s%.*s", version->mount, length, cgroup);
        least = gs_min(least, measure(version, folder.data));
    }
    return least;
}

static uint64_t in_cgroup(measure_of *measure)
{
    char *lines = read_lines("/proc/self/cgroup");
    const char *line = NULL;
    uint64_t least = GS_UNLIMITED;
    for (size_t i = 0; lines && !line && i < GS_COUNT(versions); i++)
        if ((line = strstr(lines, versions[i].mark)))
            least = least_above(line + strlen(versions[i].mark), &versions[i], measure);
    free(lines);
    return least;
}

uint64_t gs_host_memory_total(bool *is_cgroup_limit)
{
    uint64_t machine = in_meminfo("MemTotal:"), cgroup = in_cgroup(limit_in);
    *is_cgroup_limit = cgroup < machine;
    return gs_min(machine, cgroup);
}

uint64_t gs_host_memory_available(void)
{
    return gs_min(in_meminfo("MemAvailable:"), in_cgroup(room_in));
}

uint64_t gs_oom_kills_in(const char *file)
{
    return number_in("", file + (*file == '/'), "\noom_kill ");
}

/* In a container the process's own cgroup is mounted as the top one. */
void gs_find_oom_kills(struct gs_oom_kills *kills)
{
    char *lines = read_lines("/proc/self/cgroup");
    struct gs_text file = {.data = kills->file, .capacity = sizeof kills->file};
    kills->count = GS_UNLIMITED;
    for (size_t i = 0; lines && i < 2 * GS_COUNT(versions) && kills->count == GS_UNLIMITED; i++) {
        const struct cgroup_version *version = &versions[i / 2];
        const char *line = strstr(lines, version->mark);
        const char *cgroup = line ? line + strlen(version->mark) : "";
        gs_text_cut_to(&file, 0);
        gs_text_add(&file, "%s%.*s/%s", version->mount, i % 2 ? 0 : (int)strcspn(cgroup, "\n"),
                    cgroup, version->events);
        if (line && !file.cut)
            kills->count = gs_oom_kills_in(file.data);
    }
    if (kills->count == GS_UNLIMITED)
        *kills->file = '\0';
    free(lines);
}

/* The kernel lists nodes as "0-1,3". */
int gs_host_node_with_memory(int node)
{
    char list[256];
    if (!gs_read_file("/sys/devices/system/node/has_memory", list, sizeof list))
        return node;
    for (char *rest = list; *rest >= '0' && *rest <= '9'; rest += *rest == ',') {
        long first = strtol(rest, &rest, 10);
        long last = *rest == '-' ? strtol(rest + 1, &rest, 10) : first;
        if (first <= node && node <= last)
            return node;
    }
    return (int)strtol(list, NULL, 10);
}

bool gs_host_has_one_node(void)
{
    char list[256];
    return !gs_read_file("/sys/devices/system/node/online", list, sizeof list) ||
           !strpbrk(list, ",-");
}
