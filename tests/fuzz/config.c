/* A config file, from its bytes to the settings. Each value that is kept must be one that parses.
 */
#include "fuzz.h"
#include "settings/sources.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct gs_sources sources;
    static struct gs_settings again;
    memset(&sources, 0, sizeof sources);
    gs_sources_read(&sources, &(struct gs_flags){.config = file_holding(data, size)});
    HOLDS(sources.files[GS_FROM_NAMED_FILE].was_read || sources.errors.count);
    for (int id = 0; id < GS_SETTING_COUNT; id++)
        HOLDS(gs_settings_set(&again, id, sources.values[id], &GS_TEXT(64)));
    return 0;
}
