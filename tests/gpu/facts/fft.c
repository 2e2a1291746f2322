#include "facts.h"

#include <cufftXt.h>
#include <stdio.h>
#include <stdlib.h>

static cufftHandle create(bool allocates)
{
    cufftHandle plan;
    MUST(cufftCreate, &plan);
    MUST(cufftSetAutoAllocation, plan, allocates);
    return plan;
}

static void show_size(int n, int batch, cufftType type, const char *name)
{
    size_t estimate = 0, asked = 0, work = 0;
    cufftHandle plan = create(false);
    CUDA(cufftEstimate1d)(n, type, batch, &estimate);
    CUDA(cufftGetSize1d)(plan, n, type, batch, &asked);
    MUST(cufftDestroy, plan);
    plan = create(false);
    size_t before = card_free();
    int status = (int)CUDA(cufftMakePlan1d)(plan, n, type, batch, &work);
    printf("%-4s %9d %5d %6d %12zu %12zu %12zu %10lld\n", name, n, batch, status, estimate, asked,
           work, taken_since(before));
    CUDA(cufftDestroy)(plan);
}

/* The tables show only as a change in free memory, which moves in steps of the driver's blocks. */
void ask_fft_sizes(char **arguments)
{
    (void)arguments;
    static const int lengths[] = {127, 131, 2048, 8209, 65536, 100003, 1000000, 4194304, 4194301};
    static const int batches[] = {1, 2, 3, 100};
    client_start(0);
    puts("type         n batch status     Estimate      GetSize     MakePlan     tables");
    for (size_t i = 0; i < COUNT(lengths); i++) {
        for (size_t j = 0; j < COUNT(batches); j++)
            show_size(lengths[i], batches[j], CUFFT_C2C, "C2C");
        show_size(lengths[i], 100, CUFFT_R2C, "R2C");
        show_size(lengths[i], 100, CUFFT_D2Z, "D2Z");
    }
}

/* The input counts up from 0 and the output starts as -1, so the sum and its neighbour tell all. */
static void show_lone_embed(bool on_input)
{
    enum {
        POINTS = 8,
        ROOM = 64
    };
    float in[ROOM][2] = {{0}}, out[ROOM][2] = {{0}};
    for (int i = 0; i < ROOM; i++) {
        in[i][0] = (float)i;
        out[i][0] = -1;
    }
    void *from = client_allocate(sizeof in), *to = client_allocate(sizeof out);
    client_upload(from, in, sizeof in);
    client_upload(to, out, sizeof out);
    int n = POINTS;
    cufftHandle plan = create(true);
    int status = (int)CUDA(cufftMakePlanMany)(plan, 1, &n, on_input ? &n : NULL, 2, 2 * POINTS,
                                              on_input ? NULL : &n, 2, 2 * POINTS, CUFFT_C2C, 2,
                                              &(size_t){0});
    printf("only %s given: status %d\n", on_input ? "inembed" : "onembed", status);
    if (status)
        return;
    MUST(cufftExecC2C, plan, from, to, CUFFT_FORWARD);
    client_download(out, to, sizeof out);
    printf("  the input's stride is %s (sum %g), the output's %s\n",
           out[0][0] > 42 ? "used" : "ignored", out[0][0], out[1][0] == -1 ? "used" : "ignored");
}

void ask_fft_lone_embed(char **arguments)
{
    (void)arguments;
    client_start(0);
    show_lone_embed(true);
    show_lone_embed(false);
}

/* From the best alignment to the worst, since a misaligned kernel would end the context. */
void ask_fft_half_alignment(char **arguments)
{
    (void)arguments;
    client_start(0);
    long long n = 256;
    cufftHandle plan = create(true);
    char *in = client_allocate(MIB), *out = client_allocate(MIB);
    MUST(cuMemsetD8, (uintptr_t)in, 0, MIB);
    MUST(cufftXtMakePlanMany, plan, 1, &n, NULL, 1, 0, CUDA_R_16F, NULL, 1, 0, CUDA_C_16F, 4,
         &(size_t){0}, CUDA_C_16F);
    for (int offset = 16; offset >= 2; offset /= 2) {
        int status = (int)CUDA(cufftXtExec)(plan, in + offset, out + (offset < 4 ? 4 : offset),
                                            CUFFT_FORWARD);
        printf("half R2C, input aligned to %d: exec %d, then synchronise %d\n", offset, status,
               (int)CUDA(cuCtxSynchronize)());
    }
}

static int plan_prime(cufftHandle plan)
{
    return (int)CUDA(cufftMakePlan1d)(plan, 1000003, CUFFT_C2C, 4, &(size_t){0});
}

static void show_refusal(size_t left, bool allocates)
{
    cufftHandle plan = create(allocates);
    struct ballast ballast = card_leave_only(left);
    size_t available = card_free();
    int status = plan_prime(plan);
    card_give_back(&ballast);
    printf("%zu free, %s work area: status %d", available, allocates ? "its own" : "no", status);
    if (status) {
        cufftHandle fresh = create(allocates);
        int again = plan_prime(plan);
        printf("; with room again, the same handle %d and a fresh one %d", again,
               plan_prime(fresh));
        CUDA(cufftDestroy)(fresh);
    }
    puts("");
    CUDA(cufftDestroy)(plan);
}

/* The first plan also pays for cuFFT's start. Then the tables are refused, and then the area. */
void ask_fft_refusals(char **arguments)
{
    (void)arguments;
    client_start(0);
    show_refusal(0, false);
    for (size_t left = 0; left <= 64 * MIB; left = left ? 4 * left : 4 * MIB) {
        show_refusal(left, false);
        show_refusal(left, true);
    }
}
