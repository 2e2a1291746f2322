#include "record/start.h"

#include "gpushim.h"
#include "logformat/json.h"
#include "settings/settings.h"
#include "vendor/driver.h"

#include <errno.h>

static void add_settings(struct gs_text *json)
{
    gs_json_raw(json, "settings", "{");
    for (int id = 0; id < GS_SETTING_COUNT; id++)
        if (*gs_settings()->spelled[id])
            gs_json_string(json, gs_setting_table[id].name, gs_settings()->spelled[id]);
    gs_text_add(json, "}");
}

static void add_device(struct gs_text *json, int device)
{
    struct gs_card card = gs_card_of(device);
    struct gs_text capability = GS_TEXT(16);
    gs_text_add(&capability, "%d.%d", card.capability / 10, card.capability % 10);

    gs_json_raw(json, NULL, "{");
    gs_json_integer(json, "device", device);
    gs_json_string(json, "name", card.name);
    gs_json_string(json, "capability", capability.data);
    gs_json_size(json, "total", card.total);
    if (card.is_integrated)
        gs_json_raw(json, "integrated", "true");
    if (card.is_exclusive || card.is_prohibited)
        gs_json_string(json, "compute_mode", card.is_prohibited ? "prohibited" : "exclusive");
    gs_text_add(json, "}");
}

static void add_devices(struct gs_text *json)
{
    int count = gs_cuda_is_in_use ? gs_device_count() : 0;
    gs_json_raw(json, "devices", "[");
    for (int device = 0; device < count; device++)
        add_device(json, device);
    gs_text_add(json, "]");
}

static void add_library(struct gs_text *json, struct gs_library *library)
{
    const struct gs_object *object = gs_library_object(library);
    if (!object)
        return;
    struct gs_release release = gs_cuda_is_in_use ? gs_release_of(library) : (struct gs_release){0};
    gs_json_raw(json, NULL, "{");
    gs_json_string(json, "api", library->api->name);
    gs_json_string(json, "path", object->path);
    if (release.version)
        gs_json_integer(json, "version", release.version);
    if (release.cuda)
        gs_json_integer(json, "cuda", release.cuda);
    gs_text_add(json, "}");
}

void gs_start_add(struct gs_text *json)
{
    gs_json_string(json, "program", program_invocation_short_name);
    gs_json_string(json, "gpushim", GPUSHIM_VERSION);
    add_settings(json);
    gs_inventory_add(json);
}

unsigned gs_inventory_size(void)
{
    static atomic_bool has_devices;
    if (!has_devices && gs_cuda_is_in_use && gs_device_count())
        has_devices = true;
    unsigned size = has_devices + gs_cuda_is_in_use;
    for (int i = 0; i < gs_api_count; i++)
        for (int j = 0; j < gs_apis[i]->library_count; j++)
            size += gs_apis[i]->libraries[j].found;
    return size;
}

void gs_inventory_add(struct gs_text *json)
{
    add_devices(json);
    gs_json_raw(json, "libraries", "[");
    for (int i = 0; i < gs_api_count; i++)
        for (int j = 0; j < gs_apis[i]->library_count; j++)
            add_library(json, &gs_apis[i]->libraries[j]);
    gs_text_add(json, "]");
}
