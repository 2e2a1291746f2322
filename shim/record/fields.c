#include "record/fields.h"

#include "group/runs.h"
#include "logformat/json.h"
#include "memory/account.h"
#include "memory/memory.h"
#include "vendor/driver.h"
#include "vendor/nvml.h"

#include <sys/stat.h>

static atomic_int latest_device = -1;

void gs_fields_call(struct gs_text *json, const struct gs_call *call,
                    const struct gs_details *details)
{
    gs_json_string(json, "api", call->library->api->name);
    gs_json_string(json, "call", gs_call_name(call));
    if (details->args) {
        gs_json_raw(json, "args", "{");
        gs_text_add(json, "%s}", details->args);
    }
}

void gs_fields_status(struct gs_text *json, const struct gs_library *library, int status)
{
    gs_json_integer(json, "status", status);
    gs_json_string(json, "status_name", gs_api_status_name(library->api, status));
}

void gs_fields_refuser(struct gs_text *json, enum gs_refuser refuser)
{
    if (refuser != GS_REFUSED_BY_NONE)
        gs_json_string(json, "refused_by", refuser == GS_REFUSED_BY_LIMIT ? "limit" : "device");
}

bool gs_fields_find_memory(struct gs_memory *memory, const struct gs_allocation *allocation)
{
    int device;
    if (allocation && allocation->has_device)
        device = allocation->block.device;
    else if (!gs_cuda_is_in_use || !gs_current_device(&device))
        return false;
    *memory = gs_memory_on(device);
    return true;
}

void gs_fields_memory(struct gs_text *json, const struct gs_allocation *allocation)
{
    struct gs_memory memory;
    if (!gs_fields_find_memory(&memory, allocation))
        return;
    gs_json_integer(json, "device", memory.device);
    gs_json_raw(json, "memory", "{");
    gs_json_size(json, "used", memory.used);
    if (gs_own_run->devices[memory.device].peak > memory.used)
        gs_json_size(json, "peak", gs_own_run->devices[memory.device].peak);
    if (memory.others)
        gs_json_size(json, "group_used", gs_group_used(&memory));
    if (memory.limit != GS_UNLIMITED)
        gs_json_size(json, "limit", memory.limit);
    if (memory.total) {
        gs_json_size(json, "reserve", memory.reserve);
        gs_json_size(json, "free", memory.free);
        gs_json_size(json, "total", memory.total);
    }
    gs_text_add(json, "}");
}

static void add_callers(struct gs_text *json)
{
    const char *names[8];
    size_t count = gs_callers(names, GS_COUNT(names));
    gs_json_raw(json, "caller", "[");
    for (size_t i = 0; i < count; i++)
        gs_json_string(json, NULL, names[i]);
    gs_text_add(json, "]");
}

static void add_nested(struct gs_text *json, const struct gs_call *call)
{
    gs_json_raw(json, "nested", "[");
    for (unsigned i = 0; i < call->attempt.nested_count && i < GS_NESTED_CAPACITY; i++) {
        const struct gs_nested_failure *nested = &call->attempt.nested[i];
        gs_json_raw(json, NULL, "{");
        gs_json_string(json, "api", gs_driver_api.name);
        gs_json_string(json, "call", nested->name);
        gs_fields_status(json, GS_DRIVER, nested->status);
        if (nested->bytes) {
            gs_json_raw(json, "args", "{");
            gs_json_size(json, "bytes", nested->bytes);
            gs_text_add(json, "}");
        }
        gs_fields_refuser(json, nested->refused_by);
        gs_text_add(json, "}");
    }
    gs_text_add(json, "]");
}

void gs_fields_circumstances(struct gs_text *json, const struct gs_call *call,
                             const struct gs_details *details)
{
    gs_fields_memory(json, details->allocation);
    add_callers(json);
    if (call->attempt.nested_count)
        add_nested(json, call);
}

static void add_holder(struct gs_text *json, const struct gs_holder *holder)
{
    int rank;
    struct stat status;
    struct gs_text path = GS_TEXT(32);
    gs_text_add(&path, "/proc/%ld", holder->pid);
    gs_json_raw(json, NULL, "{");
    gs_json_integer(json, "pid", holder->pid);
    gs_json_string(json, "program", holder->program);
    if (stat(path.data, &status) == 0)
        gs_json_size(json, "uid", status.st_uid);
    gs_json_size(json, "bytes", holder->bytes);
    if (holder->promised)
        gs_json_size(json, "promised", holder->promised);
    gs_json_string(json, "relation", gs_relation_to(gs_job_id().text, holder->pid, &rank));
    if (rank >= 0)
        gs_json_integer(json, "rank", rank);
    gs_text_add(json, "}");
}

/* Without a context there are no figures, and whatever is on the card is another's. */
void gs_fields_holders(struct gs_text *json, int device)
{
    struct gs_memory memory = gs_memory_on(device);
    if (memory.total && !memory.others &&
        gs_sub_saturating(memory.total, memory.free + memory.used) <= gs_overhead(memory.total))
        return;
    struct gs_holder holders[GS_MOST_LISTED_HOLDERS];
    struct gs_holders_query query = gs_account_neighbours(device);
    query.memory = memory.total ? &memory : NULL;
    query.has_nvml = gs_nvml_open();
    unsigned count = gs_list_holders(&query, holders);
    if (query.has_nvml)
        gs_nvml_close();
    gs_json_raw(json, "holders", "[");
    for (unsigned i = 0; i < count; i++)
        add_holder(json, &holders[i]);
    gs_text_add(json, "]");
}

int gs_fields_latest_device(void)
{
    return latest_device;
}

void gs_fields_shortage(struct gs_text *json, const struct gs_call *call, int status,
                        const struct gs_details *details)
{
    const struct gs_allocation *allocation = details->allocation;
    int device;
    if (details->wanted_device) {
        gs_json_integer(json, "wanted_device", device = *details->wanted_device);
    } else if (allocation) {
        if (!allocation->refused_by)
            return;
        device = allocation->block.device;
    } else if (!(call->attempt.lacked_memory ||
                 (call->library == GS_DRIVER && status == CUDA_ERROR_OUT_OF_MEMORY)) ||
               !gs_current_device(&device)) {
        return;
    }
    latest_device = device;
    const struct gs_framework *framework = gs_likely_framework();
    if (framework)
        gs_json_string(json, "framework", framework->name);
    struct gs_block_sizes sizes = gs_blocks_sizes(device);
    gs_json_raw(json, "requests", "{");
    gs_json_size(json, "largest", sizes.largest);
    gs_json_size(json, "rises", sizes.rises);
    gs_json_size(json, "queries", gs_memory_queries);
    gs_text_add(json, "}");
    /* A failure that the caller may get over is part of a healthy job, which must not load NVML. */
    if (!allocation || allocation->outlook == GS_MAY_BE_FATAL)
        gs_fields_holders(json, device);
}

void gs_fields_place(struct gs_text *json, const char *key, const struct gs_place *place)
{
    if (!*place->file)
        return;
    gs_json_raw(json, key, "{");
    gs_json_string(json, "file", place->file);
    gs_json_integer(json, "line", place->line);
    gs_json_string(json, "function", place->function);
    gs_text_add(json, "}");
}
