#include "review.h"

#include <ctype.h>
#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

extern const struct gs_api gs_cufft_api, gs_cudnn_api, gs_cublas_api, gs_cusolver_api, gs_nvml_api;

const struct watched watched[WATCHED_COUNT] = {
    {&gs_driver_api, "the driver", "libcuda.", {NULL}},
    {&gs_cufft_api, "cuFFT", "libcufft", {"cufftCreate", "cufftPlanMany", "cufftPlan1d"}},
    {&gs_cudnn_api, "cuDNN", "libcudnn", {"cudnnCreate"}},
    {&gs_cublas_api, "cuBLAS", "libcublas", {NULL}},
    {&gs_cusolver_api, "cuSOLVER", "libcusolver", {NULL}},
    {&gs_nvml_api, "NVML", "libnvidia-ml", {NULL}},
};

int watched_index(const char *api)
{
    for (size_t i = 0; i < GS_COUNT(watched); i++)
        if (strcmp(watched[i].api->name, api) == 0)
            return (int)i;
    return -1;
}

/* An ELF file, mapped whole. */
struct image {
    const char *data;
    size_t size;
};

typedef void visitor(const char *name, void *context);

/* NULL if a damaged file puts it out of bounds. */
static const void *part(struct image image, uint64_t offset, uint64_t bytes, size_t alignment)
{
    bool fits = offset <= image.size && bytes <= image.size - offset && offset % alignment == 0;
    return fits ? image.data + offset : NULL;
}

static void visit_table(struct image image, const Elf64_Shdr *table, const Elf64_Shdr *strings,
                        visitor *visit, void *context)
{
    const Elf64_Sym *symbols = part(image, table->sh_offset, table->sh_size, _Alignof(Elf64_Sym));
    const char *names = part(image, strings->sh_offset, strings->sh_size, 1);
    if (!symbols || !names || !strings->sh_size || names[strings->sh_size - 1])
        return;
    for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++)
        if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC && symbols[i].st_shndx != SHN_UNDEF &&
            symbols[i].st_name < strings->sh_size)
            visit(names + symbols[i].st_name, context);
}

static void visit_image(struct image image, bool only_exports, visitor *visit, void *context)
{
    const Elf64_Ehdr *file = part(image, 0, sizeof *file, 1);
    if (!file || memcmp(file->e_ident, ELFMAG, SELFMAG) != 0 ||
        file->e_ident[EI_CLASS] != ELFCLASS64)
        return;
    const Elf64_Shdr *sections =
        part(image, file->e_shoff, file->e_shnum * sizeof *sections, _Alignof(Elf64_Shdr));
    for (size_t i = 0; sections && i < file->e_shnum; i++) {
        Elf64_Word type = sections[i].sh_type;
        if ((type == SHT_DYNSYM || (type == SHT_SYMTAB && !only_exports)) &&
            sections[i].sh_link < file->e_shnum)
            visit_table(image, &sections[i], &sections[sections[i].sh_link], visit, context);
    }
}

/* Visits the functions that a file exports, and if asked its others too, if it is 64-bit ELF. */
static void visit_functions(const char *path, bool only_exports, visitor *visit, void *context)
{
    struct stat status;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return;
    size_t size = fstat(descriptor, &status) == 0 ? (size_t)status.st_size : 0;
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (data == MAP_FAILED)
        return;
    visit_image((struct image){data, size}, only_exports, visit, context);
    munmap(data, size);
}

struct unwatched {
    const struct gs_api *api;
    size_t count;
    struct gs_text names;
};

/* A public name has a capital after its prefix. The two that are excepted return no status. */
static void note_if_unwatched(const char *name, void *context)
{
    struct unwatched *unwatched = context;
    const char *prefix = unwatched->api->prefix;
    if (gs_starts_with(name, prefix) && isupper((unsigned char)name[strlen(prefix)]) &&
        gs_api_function(unwatched->api, name) < 0 && strcmp(name, "cudnnGetErrorString") != 0 &&
        strcmp(name, "cudnnGetMaxDeviceVersion") != 0)
        gs_text_add(&unwatched->names, "%s%s", unwatched->count++ ? " " : "", name);
}

/* Of NVML, cuBLAS and cuSOLVER only a few calls are meant to be watched. */
static void show_unwatched(const struct library *library)
{
    int index = watched_index(library->api);
    if (index < 0 || watched[index].api == &gs_nvml_api || watched[index].api->function_count == 1)
        return;
    struct unwatched unwatched = {watched[index].api, .names = GS_TEXT(16 << 10)};
    visit_functions(library->path, true, note_if_unwatched, &unwatched);
    if (unwatched.count)
        printf("%-9s %zu not in gpushim's tables, and passed through unwatched: %s\n", "",
               unwatched.count, make_printable(unwatched.names.data));
}

static void check_against_cards(struct findings *findings, const struct inventory *inventory,
                                const struct gs_release *release)
{
    for (size_t i = 0; i < inventory->card_count; i++) {
        int capability = inventory->cards[i].capability;
        struct gs_judgement verdict = gs_judge(release, capability);
        if (verdict.fit == GS_COMPATIBLE || (i && capability == inventory->cards[i - 1].capability))
            continue;
        struct gs_text text = GS_TEXT(400);
        gs_describe_verdict(&text, release, capability);
        gs_text_add(&text, verdict.is_known_to_fail ? ". " : ", and may stall or fail on it. ");
        gs_describe_cure(&text, release, capability);
        say(verdict.is_known_to_fail ? &findings->problems : &findings->notes, "%s.", text.data);
    }
}

void review_library(struct findings *findings, const struct inventory *inventory,
                    const struct library *library, const char *remark)
{
    const struct library *driver = inventory_library(inventory, "driver");
    struct gs_release release = library_release(library);
    int cuda = gs_release_cuda(&release);
    struct gs_text version = GS_TEXT(64);
    if (library->version && strcmp(library->api, "driver") == 0)
        gs_text_add(&version, "for CUDA %s, ", gs_cuda_name(library->version).text);
    else if (library->version)
        gs_text_add(&version, "%s, ", gs_release_name(&release).text);
    SHOW_ROW(library->api, "%s%s%s", version.data, library->path, remark);
    show_unwatched(library);
    check_against_cards(findings, inventory, &release);
    if (driver && gs_driver_is_too_old(driver->version, cuda))
        say(&findings->problems,
            "The driver supports CUDA %s, which is too old for %s, of CUDA %d. Update the driver, "
            "or install an older build.",
            gs_cuda_name(driver->version).text, gs_file_name(library->path), cuda / 1000);
}

static void note_signs(const char *name, void *context)
{
    bool *has_copy = context;
    for (size_t i = 0; name[0] == 'c' && i < GS_COUNT(watched); i++)
        for (size_t j = 0; watched[i].signs[j]; j++)
            has_copy[i] |= strcmp(name, watched[i].signs[j]) == 0;
}

/* TensorFlow and JAX define these names too, as stubs that load the library when first called. */
void review_static_copies(struct findings *findings, const char *path, const uint64_t *calls)
{
    bool has_copy[GS_COUNT(watched)] = {false};
    bool has_stubs = strstr(path, "tensorflow") || strstr(path, "jax") || strstr(path, "xla");
    if (!has_stubs)
        visit_functions(path, false, note_signs, has_copy);
    for (size_t i = 0; i < GS_COUNT(watched); i++)
        if (has_copy[i] && !gs_starts_with(gs_file_name(path), watched[i].own_files))
            say(calls[i] ? &findings->notes : &findings->problems,
                "%s links %s statically. That copy is out of gpushim's reach: its calls are "
                "neither logged nor split, though the memory that they take is counted.",
                path, watched[i].title);
}
