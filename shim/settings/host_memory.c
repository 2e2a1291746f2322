#include "settings/host_memory.h"

#include "process/files.h"
#include "settings/values.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static uint64_t number_at(const char *text)
{
    char *end;
    uint64_t number = strtoull(text, &end, 10);
    return end == text ? GS_UNLIMITED : number;
}

static uint64_t in_meminfo(const char *label)
{
    char text[512];
    gs_read_file("/proc/meminfo", text, sizeof text);
    const char *line = strstr(text, label);
    return line ? gs_product(number_at(line + strlen(label)), GS_KIB) : GS_UNLIMITED;
}

/* A limit can be set at any level above ours. In a container, only the top one may be there. */
static uint64_t least_limit(const char *mount, const char *cgroup, const char *file)
{
    uint64_t least = GS_UNLIMITED;
    for (int length = (int)strcspn(cgroup, "\n"); length >= 0; length--) {
        if (length && cgroup[length] != '/' && cgroup[length] != '\n')
            continue;
        struct gs_text path = GS_TEXT(PATH_MAX);
        char text[32];
        gs_text_add(&path, "%s%.*s/%s", mount, length, cgroup, file);
        gs_read_file(path.data, text, sizeof text);
        least = gs_min(least, number_at(text));
    }
    return least;
}

static uint64_t cgroup_limit(void)
{
    char lines[4096] = "\n";
    gs_read_file("/proc/self/cgroup", lines + 1, sizeof lines - 1);
    const char *first_version = strstr(lines, ":memory:"), *second = strstr(lines, "\n0::");
    if (first_version)
        return least_limit("/sys/fs/cgroup/memory", first_version + strlen(":memory:"),
                           "memory.limit_in_bytes");
    return second ? least_limit("/sys/fs/cgroup", second + strlen("\n0::"), "memory.max")
                  : GS_UNLIMITED;
}

uint64_t gs_host_memory_total(bool *is_cgroup_limit)
{
    uint64_t machine = in_meminfo("MemTotal:"), cgroup = cgroup_limit();
    *is_cgroup_limit = cgroup < machine;
    return gs_min(machine, cgroup);
}

uint64_t gs_host_memory_available(void)
{
    return in_meminfo("MemAvailable:");
}
