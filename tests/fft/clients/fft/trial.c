#include "trial.h"

#include "coverage.h"

#include <stdlib.h>
#include <string.h>

struct trial trial_begin(struct problem problem)
{
    struct trial trial = {problem, .direction = CUFFT_FORWARD, .random = 1};
    if (!problem.one_step)
        MUST(cufftCreate, &trial.handle);
    if (problem.caller_area)
        MUST(cufftSetAutoAllocation, trial.handle, 0);
    return trial;
}

cufftResult trial_plan(struct trial *trial)
{
    enum verb verb = trial->problem.one_step ? PLAN : MAKE_PLAN;
    cufftResult status = problem_call(&trial->problem, verb, &trial->handle, &trial->told);
    if (status != CUFFT_SUCCESS)
        return status;
    size_t size = 0;
    MUST(cufftGetSize, trial->handle, &size);
    EXPECT(verb == PLAN || size == trial->told);
    trial->told = size;
    return status;
}

void trial_use_stream(struct trial *trial)
{
    MUST(cuStreamCreate, &trial->stream, CU_STREAM_NON_BLOCKING);
    MUST(cufftSetStream, trial->handle, trial->stream);
}

static char *give_area(const struct trial *trial, const unsigned char *guard)
{
    char *block = client_allocate(GUARD_BYTES + trial->told + GUARD_BYTES);
    client_upload(block, guard, GUARD_BYTES);
    client_upload(block + GUARD_BYTES + trial->told, guard, GUARD_BYTES);
    MUST(cufftSetWorkArea, trial->handle, trial->told ? block + GUARD_BYTES : NULL);
    return block;
}

static void take_area_back(const struct trial *trial, char *block, const unsigned char *guard)
{
    unsigned char seen[2][GUARD_BYTES];
    client_download(seen[0], block, GUARD_BYTES);
    client_download(seen[1], block + GUARD_BYTES + trial->told, GUARD_BYTES);
    EXPECT(trial->unchecked || memcmp(seen[0], guard, GUARD_BYTES) == 0);
    EXPECT(trial->unchecked || memcmp(seen[1], guard, GUARD_BYTES) == 0);
    MUST(cuMemFree, (uintptr_t)block);
}

static void exec(const struct trial *trial, const struct data *data, int direction)
{
    client_must("cufft exec",
                problem_exec(&trial->problem, trial->handle, data->device + data->start[IN],
                             data->device + data->start[OUT], direction));
}

/* The input arrives after the capture, so a slice that missed the graph gives wrong numbers. */
static void run_as_graph(struct trial *trial, struct data *data, int direction)
{
    CUgraph graph;
    CUgraphExec runnable;
    MUST(cuStreamBeginCapture, trial->stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    exec(trial, data, direction);
    MUST(cuStreamEndCapture, trial->stream, &graph);
    MUST(cuGraphInstantiate, &runnable, graph, 0);
    MUST(cuCtxSynchronize);
    data_fill(data, direction, &trial->random);
    MUST(cuCtxSynchronize);
    MUST(cuGraphLaunch, runnable, trial->stream);
    MUST(cuStreamSynchronize, trial->stream);
    MUST(cuGraphExecDestroy, runnable);
    MUST(cuGraphDestroy, graph);
}

static void run_for_coverage(const struct trial *trial, const struct data *data, int direction)
{
    FILE *trace = trace_open();
    exec(trial, data, direction);
    MUST(cuStreamSynchronize, trial->stream);
    coverage_check(trace, data);
    fclose(trace);
}

static void run_directly(struct trial *trial, struct data *data, int direction)
{
    data_fill(data, direction, &trial->random);
    MUST(cuCtxSynchronize);
    exec(trial, data, direction);
    MUST(cuStreamSynchronize, trial->stream);
}

void trial_run(struct trial *trial, struct data *data)
{
    unsigned char guard[GUARD_BYTES];
    memset(guard, GUARD_VALUE, sizeof guard);
    char *area = trial->problem.caller_area ? give_area(trial, guard) : NULL;
    enum kind kind = trial->problem.kind;
    int direction = kind == C2C ? trial->direction : kind == R2C ? CUFFT_FORWARD : CUFFT_INVERSE;
    if (trial->unchecked) {
        run_for_coverage(trial, data, direction);
    } else {
        (trial->captured ? run_as_graph : run_directly)(trial, data, direction);
        data_check(data);
    }
    if (area)
        take_area_back(trial, area, guard);
}

void trial_run_placed(struct trial *trial, enum placement placement)
{
    struct data data = data_allocate(&trial->problem, placement);
    trial_run(trial, &data);
    data_free(&data);
}

void trial_end(struct trial *trial)
{
    MUST(cufftDestroy, trial->handle);
    if (trial->stream)
        MUST(cuStreamDestroy, trial->stream);
}

size_t free_memory(void)
{
    size_t free, total;
    MUST(cuMemGetInfo, &free, &total);
    return free;
}

#define BALLAST_PIECE (4 * MIB)

static CUdeviceptr *ballast;
static size_t ballast_count;

/* In small pieces, since one large block would look like a pool that work areas come from. */
void leave_only(size_t bytes)
{
    size_t free = free_memory();
    EXPECT(free > bytes);
    ballast = client_host(free / BALLAST_PIECE + 1, sizeof *ballast);
    for (size_t left = free - bytes, piece; left > 0; left -= piece) {
        piece = left < 2 * BALLAST_PIECE ? left : BALLAST_PIECE;
        ballast[ballast_count++] = (uintptr_t)client_allocate(piece);
    }
}

void give_back(void)
{
    while (ballast_count > 0)
        MUST(cuMemFree, ballast[--ballast_count]);
    free(ballast);
    ballast = NULL;
}
