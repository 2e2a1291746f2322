#include "record/fields.h"

#include "logformat/json.h"
#include "memory/memory.h"
#include "vendor/driver.h"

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
