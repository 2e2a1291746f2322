#include "settings.h"

#include "report.h"

#include <ctype.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static struct settings settings;

static const char *text_of(const char *name, const char *fallback)
{
    const char *text = getenv(name);
    return text && *text ? text : fallback;
}

static _Noreturn void refuse(const char *name)
{
    sim_abort("cannot understand %s=%s", name, text_of(name, ""));
}

static size_t parse_size(const char *name, const char *text)
{
    static const char units[] = "KMG";
    char *end;
    size_t count = strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    size_t scale = unit ? KIB << (10 * (unit - units)) : 1;
    if (!isdigit((unsigned char)*text) || end[unit != NULL] || count > SIZE_MAX / 4 / scale)
        refuse(name);
    return count * scale;
}

static size_t size_of(const char *name, const char *fallback)
{
    return parse_size(name, text_of(name, fallback));
}

static int number_of(const char *name, const char *fallback, size_t most)
{
    size_t number = size_of(name, fallback);
    if (number > most)
        refuse(name);
    return (int)number;
}

/* A switch with two positions: true when it is set to the second. */
static bool is_switched(const char *name, const char *usual, const char *other)
{
    const char *text = text_of(name, usual);
    if (strcmp(text, usual) != 0 && strcmp(text, other) != 0)
        refuse(name);
    return strcmp(text, other) == 0;
}

/* A card's entry in a comma list. The last entry stands for all later cards. */
static char *entry_of(const char *name, const char *fallback, int card)
{
    const char *text = text_of(name, fallback);
    for (; card > 0 && strchr(text, ','); card--)
        text = strchr(text, ',') + 1;
    size_t length = strcspn(text, ",");
    return memcpy(sim_calloc(length + 1, 1), text, length);
}

static enum compute_mode parse_mode(const char *text)
{
    if (strcmp(text, "exclusive") == 0)
        return MODE_EXCLUSIVE;
    if (strcmp(text, "prohibited") == 0)
        return MODE_PROHIBITED;
    if (strcmp(text, "default") != 0)
        refuse("GPUSIM_COMPUTE_MODE");
    return MODE_DEFAULT;
}

static void read_card(int card)
{
    char *memory = entry_of("GPUSIM_MEMORY", "1G", card);
    char *mode = entry_of("GPUSIM_COMPUTE_MODE", "default", card);
    settings.memory[card] = parse_size("GPUSIM_MEMORY", memory);
    settings.mode[card] = parse_mode(mode);
    free(memory);
    free(mode);
}

static void read_capability(void)
{
    char *end;
    settings.capability_major = (int)strtol(text_of("GPUSIM_CAPABILITY", "8.6"), &end, 10);
    if (settings.capability_major <= 0 || end[0] != '.' || !isdigit((unsigned char)end[1]) ||
        end[2])
        refuse("GPUSIM_CAPABILITY");
    settings.capability_minor = end[1] - '0';
}

static void read_settings(void)
{
    settings.cards = number_of("GPUSIM_DEVICES", "1", MAX_CARDS);
    for (int card = 0; card < settings.cards; card++)
        read_card(card);
    read_capability();
    settings.context_memory = size_of("GPUSIM_CONTEXT", "16M");
    settings.kernel_memory = size_of("GPUSIM_KERNEL_MEMORY", "2M");
    settings.module_memory = size_of("GPUSIM_MODULE_MEMORY", "0");
    settings.graph_memory = size_of("GPUSIM_GRAPH_MEMORY", "0");
    settings.handle_memory = size_of("GPUSIM_HANDLE_MEMORY", "8M");
    settings.host_memory = size_of("GPUSIM_HOST_MEMORY", "256G");
    settings.nvml_reserved = size_of("GPUSIM_NVML_RESERVED", "0");
    settings.driver_version = number_of("GPUSIM_DRIVER_VERSION", "12090", 99990);
    if (settings.driver_version >= 13040)
        settings.locality_domains = number_of("GPUSIM_LOCALITY_DOMAINS", "2", MAX_DOMAINS);
    settings.is_integrated = is_switched("GPUSIM_INTEGRATED", "off", "on");
    settings.page_cache = settings.is_integrated ? size_of("GPUSIM_PAGE_CACHE", "0") : 0;
    settings.busy_status = is_switched("GPUSIM_BUSY_STATUS", "46", "101") ? 101 : 46;
    settings.prohibited_status = is_switched("GPUSIM_PROHIBITED_STATUS", "999", "46") ? 46 : 999;
    settings.kernel_status = is_switched("GPUSIM_KERNEL_STATUS", "2", "719") ? 719 : 2;
    settings.fabric_status = is_switched("GPUSIM_FABRIC_STATUS", "800", "801") ? 801 : 800;
    settings.unknown_symbol_status = is_switched("GPUSIM_UNKNOWN_SYMBOL", "null", "500") ? 500 : 0;
    settings.computes = !is_switched("GPUSIM_COMPUTE", "on", "off");
    settings.private_addresses = is_switched("GPUSIM_PROC_ADDRESS", "exported", "private");
    settings.free_synchronizes = !is_switched("GPUSIM_FREE_SYNC", "on", "off");
    settings.host_functions_are_late = is_switched("GPUSIM_HOST_FUNCTIONS", "prompt", "late");
    settings.managed_is_resident = is_switched("GPUSIM_MANAGED", "paged", "resident");
    settings.pools_yield = is_switched("GPUSIM_POOL_YIELD", "off", "on");
    settings.nvml_reversed = is_switched("GPUSIM_NVML_ORDER", "same", "reversed");
    settings.nvml_knows_fabric = !is_switched("GPUSIM_NVML_FABRIC", "none", "unsupported");
    settings.handles_are_vague = is_switched("GPUSIM_HANDLE_STATUS", "alloc", "vague");
    settings.solver_uses_blas = is_switched("GPUSIM_SOLVER_HANDLE", "own", "cublas");
    settings.refuses_host_numa = is_switched("GPUSIM_HOST_NUMA", "allowed", "refused");
    settings.refuses_plain_host = is_switched("GPUSIM_PLAIN_HOST", "allowed", "refused");
    settings.runtime_holds_lock = is_switched("GPUSIM_RUNTIME_LOCK", "off", "on");
    if (strcmp(text_of("GPUSIM_SEAMS", ""), "truncate") == 0)
        settings.seams = SEAMS_TRUNCATE;
    else if (is_switched("GPUSIM_SEAMS", "work", "refused"))
        settings.seams = SEAMS_ARE_REFUSED;
}

const struct settings *sim_settings(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
    return &settings;
}
