/* What takes a kernel to find out. They are PTX, which the driver compiles, so no toolkit is
 * needed. */
#include "facts.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define THREADS 256

/* Each thread adds %r0 to its own word, after `preparation`. */
#define ADDING_KERNEL(name, preparation)                                                           \
    ".visible .entry " name "(.param .u64 words, .param .u64 count) {\n"                           \
    ".reg .pred %p; .reg .u32 %r<4>; .reg .u64 %d<6>;\n"                                           \
    "ld.param.u64 %d0, [words]; ld.param.u64 %d1, [count];\n"                                      \
    "mov.u32 %r1, %ctaid.x; mov.u32 %r2, %ntid.x; mov.u32 %r3, %tid.x;\n"                          \
    "mad.lo.u32 %r1, %r1, %r2, %r3; cvt.u64.u32 %d2, %r1;\n"                                       \
    "setp.ge.u64 %p, %d2, %d1; @%p ret;\n"                                                         \
    "mov.u32 %r0, 1;\n" preparation                                                                \
    "mad.lo.u64 %d3, %d2, 4, %d0; ld.u32 %r1, [%d3]; add.u32 %r1, %r1, %r0; st.u32 [%d3], %r1;\n"  \
    "ret; }\n"

/*
 * The first launch of a kernel with a large stack needs memory for every thread that the card can
 * run. The two places in the stack are one, which the compiler cannot know.
 */
#define THROUGH_A_STACK                                                                            \
    ".local .align 4 .b8 stack[8192]; mov.u64 %d3, stack;\n"                                       \
    "and.b64 %d4, %d2, 2047; mad.lo.u64 %d4, %d4, 4, %d3; st.local.u32 [%d4], %r0;\n"              \
    "shr.u64 %d5, %d1, 40; add.u64 %d4, %d4, %d5; ld.local.u32 %r0, [%d4];\n"

static const char ptx[] =
    ".version 6.0\n.target sm_50\n.address_size 64\n" ADDING_KERNEL("add_one", "")
        ADDING_KERNEL("add_one_with_stack", THROUGH_A_STACK);

void ask_ptx(char **arguments)
{
    (void)arguments;
    fputs(ptx, stdout);
}

struct addition {
    CUfunction kernel;
    CUdeviceptr words;
    uint64_t count;
};

static struct addition prepare(const char *name, size_t bytes, bool is_managed)
{
    CUmodule module;
    struct addition addition = {.count = bytes / sizeof(uint32_t)};
    client_start(0);
    MUST(cuModuleLoadData, &module, ptx);
    MUST(cuModuleGetFunction, &addition.kernel, module, name);
    if (is_managed && bytes > card_free() / 2)
        errx(1, "that is too much managed memory for this card");
    if (is_managed)
        MUST(cuMemAllocManaged, &addition.words, bytes, CU_MEM_ATTACH_GLOBAL);
    else
        MUST(cuMemAlloc, &addition.words, bytes);
    MUST(cuMemsetD8, addition.words, 0, bytes);
    MUST(cuCtxSynchronize);
    return addition;
}

static int launch(struct addition *addition)
{
    unsigned blocks = (unsigned)((addition->count + THREADS - 1) / THREADS);
    return (int)CUDA(cuLaunchKernel)(addition->kernel, blocks, 1, 1, THREADS, 1, 1, 0, NULL,
                                     (void *[]){&addition->words, &addition->count}, NULL);
}

/* Word i must be `first + i * step`. */
static void expect_words(const struct addition *addition, uint32_t first, uint32_t step,
                         const char *after)
{
    uint32_t *words = client_host(addition->count, sizeof *words);
    client_download(words, (void *)(uintptr_t)addition->words, addition->count * sizeof *words);
    for (uint32_t i = 0; i < addition->count; i++)
        if (words[i] != first + i * step)
            errx(3, "wrong: after %s, word %u is %u and not %u", after, i, words[i],
                 first + i * step);
    free(words);
}

/* SIZE. Under a smaller limit and `spill`, the block has a seam. */
void ask_seam(char **arguments)
{
    struct addition addition = prepare("add_one", client_size(arguments[0]), false);
    expect_words(&addition, 0, 0, "a fill");
    uint32_t *words = client_host(addition.count, sizeof *words);
    for (uint32_t i = 0; i < addition.count; i++)
        words[i] = i;
    client_upload((void *)(uintptr_t)addition.words, words, addition.count * sizeof *words);
    free(words);
    expect_words(&addition, 0, 1, "a copy");
    client_must("cuLaunchKernel", launch(&addition));
    MUST(cuCtxSynchronize);
    expect_words(&addition, 1, 1, "a kernel");
    puts("right after a fill, a copy and a kernel");
}

/* Reclaim repeats a launch that gave status 2. If that had queued anything, it would run twice. */
void ask_refused_launch(char **arguments)
{
    (void)arguments;
    struct addition addition = prepare("add_one_with_stack", 4 * MIB, false);
    struct ballast ballast = card_leave_only(0);
    int status = launch(&addition), later = (int)CUDA(cuCtxSynchronize)();
    if (status != CUDA_ERROR_OUT_OF_MEMORY)
        errx(1, "on a full card the launch gives %d and then %d, which is never repeated", status,
             later);
    if (later)
        errx(3, "the launch was refused, and a synchronise then gives %d", later);
    card_give_back(&ballast);
    expect_words(&addition, 0, 0, "a refused launch");
    status = launch(&addition);
    if (status)
        errx(3, "the refused launch gives %d when it is repeated", status);
    MUST(cuCtxSynchronize);
    expect_words(&addition, 1, 0, "its repeat");
    puts("it was refused with status 2, changed nothing, and ran once when repeated");
}

static void launch_or_end(void *addition)
{
    client_must("cuLaunchKernel", launch(addition));
}

/* SIZE RUNS [managed]: times a kernel that reads and writes every word. */
void ask_pass(char **arguments)
{
    struct addition addition = prepare("add_one", client_size(arguments[0]), arguments[2]);
    card_time(launch_or_end, &addition, (long)client_size(arguments[1]));
    uint32_t passes;
    client_download(&passes, (void *)(uintptr_t)addition.words, sizeof passes);
    EXPECT(passes > 0);
    expect_words(&addition, passes, 0, "the passes");
}
