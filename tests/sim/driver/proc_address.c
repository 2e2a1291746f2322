/* cuGetProcAddress: from a base name, a version and a kind of default stream, to a variant. */
#include "driver.h"

#if defined(__x86_64__)
#define JUMP_TO(symbol) "endbr64\njmp " symbol "@PLT\n"
#elif defined(__aarch64__)
#define JUMP_TO(symbol) "hint #34\nb " symbol "\n"
#else
#error "the simulator needs a jump instruction for this processor"
#endif

/*
 * Gives an entry point two names in C that cuda.h does not rename: one for the export, and one for
 * a second address of the same function, which GPUSIM_PROC_ADDRESS=private hands out.
 */
#define DECLARE(exported, private, symbol)                                                                        \
    void exported(void) __asm__(symbol);                                                                          \
    __attribute__((visibility("hidden"))) void private(void);                                                     \
    __asm__(".pushsection .text\n.balign 16\n.globl " #private "\n.hidden " #private "\n" #private ":\n" JUMP_TO( \
        symbol) ".popsection");

#define ENTRY(symbol, version) DECLARE(exported_##symbol, private_##symbol, #symbol)
#define STUB(symbol) DECLARE(exported_##symbol, private_##symbol, #symbol)
#include "entries.def"
#ifdef STUB_LIST
#include STUB_LIST
#endif
#undef ENTRY
#undef STUB

static const struct entry {
    const char *symbol;
    int version;
    void (*exported)(void);
    void (*private)(void);
} entries[] = {
#define ENTRY(symbol, version) {#symbol, version, exported_##symbol, private_##symbol},
#define STUB(symbol) {#symbol, 0, exported_##symbol, private_##symbol},
#include "entries.def"
#ifdef STUB_LIST
#include STUB_LIST
#endif
};

static bool is_variant_of(const struct entry *entry, const char *name)
{
    size_t length = strcspn(entry->symbol, "_");
    return strncmp(entry->symbol, name, length) == 0 && name[length] == '\0';
}

static bool is_per_thread(const struct entry *entry)
{
    return strstr(entry->symbol, "_pt") != NULL;
}

static bool is_better(const struct entry *entry, const struct entry *best)
{
    if (best && is_per_thread(entry) != is_per_thread(best))
        return is_per_thread(entry);
    return !best || entry->version > best->version;
}

static const struct entry *find(const char *name, int version, bool per_thread)
{
    const struct entry *best = NULL;
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++) {
        const struct entry *entry = &entries[i];
        if (is_variant_of(entry, name) && entry->version <= version &&
            (per_thread || !is_per_thread(entry)) && is_better(entry, best))
            best = entry;
    }
    return best;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *found)
{
    const struct settings *settings = sim_settings();
    REQUIRE_VALUE(name && function && version <= settings->driver_version);
    REQUIRE_VALUE(flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);

    const struct entry *entry =
        find(name, version, flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    if (found)
        *found = entry ? CU_GET_PROC_ADDRESS_SUCCESS
                 : find(name, settings->driver_version, false)
                     ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
                     : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    if (!entry) {
        *function = NULL;
        return settings->unknown_symbol_status;
    }
    *function = settings->private_addresses ? entry->private : entry->exported;
    return CUDA_SUCCESS;
}
