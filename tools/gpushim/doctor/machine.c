/* Asks the real libraries. No context is made, so a card in exclusive mode stays free. */
#include "doctor.h"

#include "cudnn_api.h"
#include "cufft_api.h"
#include "driver_api.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

/* The function's result, or `missing` if the library lacks it. */
#define ASK(handle, missing, name, ...)                                                            \
    (dlsym(handle, #name) ? ((gs_type_##name *)dlsym(handle, #name))(__VA_ARGS__) : (missing))

/* Gives its handle, or NULL with dlerror set. */
static void *add_library(struct inventory *inventory, const char *api, const char *soname)
{
    struct link_map *map = NULL;
    void *handle = inventory->library_count < GS_COUNT(inventory->libraries)
                       ? dlopen(soname, RTLD_LAZY | RTLD_LOCAL)
                       : NULL;
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &map) != 0)
        return NULL;
    struct library *library = &inventory->libraries[inventory->library_count++];
    snprintf(library->api, sizeof library->api, "%s", api);
    snprintf(library->path, sizeof library->path, "%s", map->l_name);
    if (strcmp(api, "driver") == 0) {
        (void)ASK(handle, 0, cuDriverGetVersion, &library->version);
    } else if (strcmp(api, "cufft") == 0) {
        (void)ASK(handle, 0, cufftGetVersion, &library->version);
    } else if (strcmp(api, "cudnn") == 0) {
        library->version = (int)ASK(handle, 0, cudnnGetVersion);
        library->cuda = (int)ASK(handle, 0, cudnnGetCudartVersion);
    } else if (strcmp(api, "runtime") == 0) {
        library->cuda = gs_runtime_cuda(soname);
    }
    return handle;
}

static int attribute(void *driver, int which, int device)
{
    int value = 0;
    (void)ASK(driver, 0, cuDeviceGetAttribute, &value, which, device);
    return value;
}

static void add_card(struct inventory *inventory, struct findings *findings, void *driver)
{
    int device = (int)inventory->card_count++;
    int mode = attribute(driver, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, device);
    struct card *card = &inventory->cards[device];
    size_t total = 0;
    (void)ASK(driver, 0, cuDeviceGetName, card->name, sizeof card->name - 1, device);
    (void)ASK(driver, 0, cuDeviceTotalMem_v2, &total, device);
    card->device = device;
    card->total = total;
    card->capability =
        10 * attribute(driver, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device) +
        attribute(driver, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    card->is_exclusive = mode && mode != CU_COMPUTEMODE_PROHIBITED;
    if (mode == CU_COMPUTEMODE_PROHIBITED)
        say(&findings->problems, "Card %d is in prohibited mode, so no job can use it.", device);
}

static void explain_failed_start(struct findings *findings, int status)
{
    const char *name = gs_api_status_name(&gs_driver_api, status);
    say(&findings->problems, "The driver does not start: cuInit gives %s (%d). %s", name, status,
        advice_for_driver_status(name));
}

void find_driver(struct inventory *inventory, struct findings *findings)
{
    void *driver = add_library(inventory, "driver", gs_driver_libraries[0].soname);
    if (!driver) {
        show_row("driver", "none");
        say(&findings->problems, "There is no driver: %s. %s", dlerror(),
            advice_for_driver_status(""));
        return;
    }
    int count = 0, status = ASK(driver, gs_driver_libraries[0].missing_status, cuInit, 0);
    if (status != CUDA_SUCCESS)
        explain_failed_start(findings, status);
    else
        (void)ASK(driver, 0, cuDeviceGetCount, &count);
    while (inventory->card_count < gs_min((size_t)count, GS_COUNT(inventory->cards)))
        add_card(inventory, findings, driver);
}

void find_libraries(struct inventory *inventory)
{
    static const char *const runtimes[] = {"libcudart.so.13", "libcudart.so.12",
                                           "libcudart.so.11.0", "libcudart.so.10.2",
                                           "libcudart.so.10.1"};
    static const char *const names[] = {"cufft", "cudnn", "cublas", "cusolver"};
    for (size_t i = 0; i < GS_COUNT(names); i++) {
        const struct gs_api *api = api_named(names[i]);
        for (int j = 0; j < api->library_count; j++)
            add_library(inventory, api->name, api->libraries[j].soname);
    }
    for (size_t i = 0; i < GS_COUNT(runtimes); i++)
        add_library(inventory, "runtime", runtimes[i]);
}
