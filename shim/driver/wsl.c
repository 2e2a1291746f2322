#include "driver/wsl.h"

#include "memory/account.h"
#include "memory/memory.h"
#include "record/record.h"
#include "settings/settings.h"
#include "vendor/driver.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

enum wsl_warning {
    UNDECIDED,
    DUE,
    NOT_DUE
};

static _Atomic enum wsl_warning wsl_warning;

/* A custom kernel has another name, and a container lacks the variable. */
static bool is_wsl(void)
{
    struct utsname system;
    return (uname(&system) == 0 && strcasestr(system.release, "microsoft")) ||
           getenv("WSL_DISTRO_NAME") || gs_starts_with(gs_driver()->object.path, "/usr/lib/wsl/");
}

static bool has_filled_card(struct gs_memory *memory)
{
    int device;
    return gs_current_device(&device) && gs_account_limit(device) >= gs_device_total(device) &&
           gs_memory_now(memory) &&
           (memory->used > memory->total || memory->free < memory->total / 64);
}

void gs_warn_under_wsl(struct gs_call *call)
{
    if (wsl_warning == NOT_DUE)
        return;
    enum wsl_warning undecided = UNDECIDED;
    if (wsl_warning == UNDECIDED)
        atomic_compare_exchange_strong(&wsl_warning, &undecided, is_wsl() ? DUE : NOT_DUE);
    struct gs_memory memory;
    if (wsl_warning != DUE || !has_filled_card(&memory) ||
        atomic_exchange(&wsl_warning, NOT_DUE) != DUE)
        return;
    struct gs_text advice = GS_TEXT(256);
    gs_text_add(&advice,
                "the %s card is full. Under WSL2 a job that passes its size does not fail, but "
                "crawls; set a limit such as %s=90%% to have the framework free its cache instead",
                gs_readable_size(memory.total).text, gs_setting_variable(GS_SETTING_limit).text);
    gs_say(GS_NORMAL, "%s", advice.data);
    gs_record_notice(call, "wsl", advice.data, &(struct gs_details){0});
}
