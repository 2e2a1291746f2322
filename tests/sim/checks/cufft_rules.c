/* The simulated cuFFT's memory model and rules. */
#include "client/checks.h"

#include <cufftXt.h>
#include <dlfcn.h>
#include <math.h>

enum {
    N = 256,
    BATCH = 4,
    BYTES = sizeof(cufftComplex[BATCH][N])
};

static cufftHandle manual_handle(void)
{
    cufftHandle plan;
    OK(cufftCreate(&plan));
    OK(cufftSetAutoAllocation(plan, 0));
    return plan;
}

static cufftHandle manual_plan(void)
{
    cufftHandle plan = manual_handle();
    size_t work;
    OK(cufftMakePlan1d(plan, N, CUFFT_C2C, BATCH, &work));
    EXPECT(work, BYTES);
    return plan;
}

static size_t planned_size(int n, cufftType type, int batch)
{
    cufftHandle plan = manual_handle();
    size_t work, again;
    OK(cufftMakePlan1d(plan, n, type, batch, &work));
    OK(cufftGetSize(plan, &again));
    EXPECT(again, work);
    OK(cufftDestroy(plan));
    return work;
}

static cufftComplex *impulse(void)
{
    static const cufftComplex signal[N * BATCH] = {{1, 0}};
    return upload(signal, BYTES);
}

static float second_value(const cufftComplex *device)
{
    cufftComplex value;
    download(&value, device + 1, sizeof value);
    return value.x;
}

static void sizes(void)
{
    EXPECT(planned_size(64, CUFFT_C2C, 1000), 0);
    EXPECT(planned_size(2048, CUFFT_R2C, 480), 480 * 1025 * 8);
    EXPECT(planned_size(100000000, CUFFT_D2Z, 10), 8000000160);
    EXPECT(planned_size(127 * 2, CUFFT_C2C, 1), 127 * 2 * 8);
    EXPECT(planned_size(131, CUFFT_C2C, 1), 2 * 512 * 8);

    setenv("GPUSIM_FFT_GROWTH", "erratic", 1);
    CHECK(planned_size(N, CUFFT_C2C, 7) > planned_size(N, CUFFT_C2C, 8));
    setenv("GPUSIM_FFT_GROWTH", "stepped", 1);
    EXPECT(planned_size(N, CUFFT_C2C, 5), planned_size(N, CUFFT_C2C, 8));

    size_t rough, close;
    setenv("GPUSIM_FFT_ESTIMATES", "low", 1);
    OK(cufftEstimate1d(N, CUFFT_C2C, BATCH, &rough));
    OK(cufftGetSize1d(manual_handle(), N, CUFFT_C2C, BATCH, &close));
    CHECK(rough < close && close < planned_size(N, CUFFT_C2C, BATCH));
}

static void handles(void)
{
    size_t work;
    cufftHandle first = manual_plan(), second = manual_handle(), unwritten = -7;
    EXPECT(cufftMakePlan1d(first, N, CUFFT_C2C, 1, &work), CUFFT_INVALID_PLAN);
    EXPECT(cufftGetSize(second, &work), CUFFT_INVALID_PLAN);
    EXPECT(cufftPlan1d(&unwritten, 0, CUFFT_C2C, 1), CUFFT_INVALID_SIZE);
    EXPECT(cufftPlan1d(&unwritten, 1 << 20, CUFFT_C2C, 1 << 13), CUFFT_INVALID_SIZE);
    EXPECT(cufftPlanMany(&unwritten, 4, (int[]){2, 2, 2, 2}, NULL, 1, 1, NULL, 1, 1, CUFFT_C2C, 1),
           CUFFT_INVALID_VALUE);
    EXPECT(unwritten, -7);

    long long value;
    OK(cufftSetPlanPropertyInt64(second, NVFFT_PLAN_PROPERTY_INT64_PATIENT_JIT, 1));
    OK(cufftGetPlanPropertyInt64(second, NVFFT_PLAN_PROPERTY_INT64_PATIENT_JIT, &value));
    EXPECT(value, 1);

    OK(cufftDestroy(first));
    EXPECT(cufftDestroy(first), CUFFT_INVALID_PLAN);
    EXPECT(manual_handle(), first);
}

static cufftResult plan_stft(cufftHandle plan)
{
    size_t work;
    return cufftMakePlanMany(plan, 1, (int[]){2048}, (int[]){2048}, 1, 2048, (int[]){1025}, 1, 1025,
                             CUFFT_R2C, 480, &work);
}

static void starved_plan(void)
{
    void *pool = take_all_but(10 * MIB);
    cufftHandle spoiled = manual_handle(), survivor = manual_handle();
    EXPECT(plan_stft(spoiled), CUFFT_INTERNAL_ERROR);
    setenv("GPUSIM_FFT_MEMORY_STATUS", "2", 1);
    setenv("GPUSIM_FFT_FAILED_PLAN", "harmless", 1);
    EXPECT(plan_stft(survivor), CUFFT_ALLOC_FAILED);

    device_free(pool);
    EXPECT(plan_stft(spoiled), CUFFT_INTERNAL_ERROR);
    OK(plan_stft(survivor));
    take_all_but(10 * MIB);
    OK(plan_stft(manual_handle()));
}

static void unseen_code(void)
{
    setenv("GPUSIM_FFT_CODE", "unseen", 1);
    size_t before = free_bytes();
    void *pool = take_all_but(10 * MIB);
    EXPECT(plan_stft(manual_handle()), CUFFT_INTERNAL_ERROR);
    EXPECT(free_bytes(), 10 * MIB);

    device_free(pool);
    for (int plans = 0; plans < 2; plans++) {
        OK(cufftDestroy(manual_plan()));
        EXPECT(free_bytes(), before - 24 * MIB);
    }

    CUcontext context;
    OK(cuDevicePrimaryCtxReset(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    EXPECT(free_bytes(), before);
}

static void own_work_area(void)
{
    cufftHandle plan;
    OK(cufftDestroy(manual_plan()));
    size_t before = free_bytes();
    EXPECT(cufftPlan1d(&plan, 1 << 20, CUFFT_C2C, 1024), CUFFT_ALLOC_FAILED);
    EXPECT(free_bytes(), before);

    OK(cufftPlan1d(&plan, 4096, CUFFT_C2C, 1024));
    size_t planned = free_bytes();
    OK(cufftSetWorkArea(plan, NULL));
    EXPECT(free_bytes(), planned + 32 * MIB);

    size_t work;
    OK(cufftXtSetWorkAreaPolicy(plan, CUFFT_WORKAREA_MINIMAL, NULL));
    OK(cufftGetSize(plan, &work));
    EXPECT(work, 0);
    EXPECT(cufftXtSetWorkAreaPolicy(plan, CUFFT_WORKAREA_MINIMAL, NULL), CUFFT_INVALID_PLAN);
    OK(cufftDestroy(plan));
    EXPECT(free_bytes(), before);

    OK(cufftPlan1d(&plan, 8192, CUFFT_C2C, 1));
    EXPECT(cufftXtSetWorkAreaPolicy(plan, CUFFT_WORKAREA_MINIMAL, NULL), CUFFT_INVALID_SIZE);
}

static void context_reset(void)
{
    CUcontext context;
    cufftHandle old = manual_plan();
    size_t with_plan = free_bytes();
    OK(cuDevicePrimaryCtxReset(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    manual_plan();
    OK(cufftDestroy(old));
    EXPECT(free_bytes(), with_plan);
}

static void refused_execs(void)
{
    cufftHandle plan = manual_plan(), real;
    cufftComplex *data = impulse(), *area = device_memory(BYTES);
    EXPECT(cufftExecC2C(plan, data, data, CUFFT_FORWARD), CUFFT_NO_WORKSPACE);
    OK(cufftSetWorkArea(plan, area));
    EXPECT(cufftExecC2C(plan, data, data, 0), CUFFT_INVALID_VALUE);
    EXPECT(cufftExecR2C(plan, (float *)data, data), CUFFT_INVALID_VALUE);

    OK(cufftPlan1d(&real, 35, CUFFT_R2C, 1));
    EXPECT(cufftExecR2C(real, (float *)data + 35, area), CUFFT_INVALID_VALUE);
    OK(cufftExecR2C(real, (float *)data + 70, area));
}

static void work_area_is_scribbled(void)
{
    cufftHandle plan = manual_plan();
    cufftComplex *data = impulse(), *area = impulse();
    OK(cufftSetWorkArea(plan, area));
    OK(cufftExecC2C(plan, data, data, CUFFT_FORWARD));
    CHECK(isnan(second_value(area)) && isnan(second_value(area + (N * BATCH - 2))));
}

static void streams_and_capture(void)
{
    CUstream stream;
    CUgraph graph;
    CUgraphExec launchable;
    cufftHandle plan, late = manual_handle();
    cufftComplex *data = impulse();
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cufftPlan1d(&plan, N, CUFFT_C2C, BATCH));
    OK(cufftSetStream(plan, stream));
    OK(cufftSetStream(late, stream));

    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(cufftExecC2C(plan, data, data, CUFFT_FORWARD));
    EXPECT(plan_stft(late), CUFFT_INTERNAL_ERROR);
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiateWithFlags(&launchable, graph, 0));
    OK(cuCtxSynchronize());
    OK(cuGraphLaunch(launchable, stream));
    CHECK(second_value(data) == 0);
    OK(cuStreamSynchronize(stream));
    CHECK(second_value(data) == 1);
}

static bool second_exec_runs(int n)
{
    cufftHandle plan;
    cufftComplex *first = impulse(), *second = impulse();
    OK(cufftPlan1d(&plan, n, CUFFT_C2C, 1));
    OK(cufftExecC2C(plan, first, first, CUFFT_FORWARD));
    OK(cufftExecC2C(plan, second, second, CUFFT_FORWARD));
    CHECK(second_value(first) > 0.99);
    return second_value(second) > 0.99;
}

static void release_faults(void)
{
    CHECK(second_exec_runs(131));
    setenv("GPUSIM_FFT_VERSION", "10300", 1);
    CHECK(second_exec_runs(128) && !second_exec_runs(131));
    setenv("GPUSIM_FFT_NEWEST_ARCH", "75", 1);
    EXPECT(plan_stft(manual_handle()), CUFFT_INTERNAL_ERROR);
}

/* With a stride of 2 and one embed, tells where the impulse's second output went. */
static int lone_embed_stride(const char *behaviour)
{
    cufftHandle plan;
    setenv("GPUSIM_FFT_LONE_EMBED", behaviour, 1);
    if (cufftPlanMany(&plan, 1, (int[]){8}, NULL, 1, 8, (int[]){8}, 2, 16, CUFFT_C2C, 1))
        return 0;
    cufftComplex *output = impulse();
    OK(cufftExecC2C(plan, impulse(), output, CUFFT_FORWARD));
    return second_value(output) == 1 ? 1 : 2;
}

static void lone_embed(void)
{
    EXPECT(lone_embed_stride("ignored"), 1);
    EXPECT(lone_embed_stride("used"), 2);
    EXPECT(lone_embed_stride("refused"), 0);
}

static void three_majors(void)
{
    static const char *const names[] = {"libcufft.so.10", "libcufft.so.11", "libcufft.so.12"};
    static const int versions[] = {10900, 11401, 12400};
    for (size_t i = 0; i < COUNT(names); i++) {
        void *library = dlopen(names[i], RTLD_NOW);
        __typeof__(cufftGetVersion) *get_version = dlvsym(library, "cufftGetVersion", names[i]);
        __typeof__(cufftPlan1d) *plan_1d = dlvsym(library, "cufftPlan1d", names[i]);
        int version = 0;
        cufftHandle plan = 0;
        CHECK(get_version && plan_1d && !get_version(&version) && !plan_1d(&plan, N, CUFFT_C2C, 1));
        EXPECT(version, versions[i]);
        EXPECT(plan, 1);
    }
}

static void full_size(void)
{
    const size_t n = 100000000;
    cufftHandle plan;
    double *input = device_memory(10 * n * sizeof *input);
    cufftDoubleComplex *output = device_memory(10 * (n / 2 + 1) * sizeof *output);
    OK(cufftPlan1d(&plan, (int)n, CUFFT_D2Z, 1));
    OK(cufftExecD2Z(plan, input + 9 * n, output + 9 * (n / 2 + 1)));
}

/* The cases from here on end in a violation. */

static void exec_in(cufftComplex *data, void *area)
{
    cufftHandle plan = manual_plan();
    OK(cufftSetWorkArea(plan, area));
    OK(cufftExecC2C(plan, data, data, CUFFT_FORWARD));
}

static void short_area(void)
{
    exec_in(impulse(), device_memory(BYTES - 8));
}

static void freed_area(void)
{
    cufftHandle plan = manual_plan();
    cufftComplex *data = impulse();
    void *area = device_memory(BYTES);
    OK(cufftSetWorkArea(plan, area));
    device_free(area);
    OK(cufftExecC2C(plan, data, data, CUFFT_FORWARD));
}

static void overlapping_area(void)
{
    char *both = device_memory((size_t)2 * BYTES);
    exec_in((cufftComplex *)both, both + BYTES - 8);
}

static void short_data(void)
{
    exec_in(impulse() + 1, device_memory(BYTES));
}

static void other_context(void)
{
    CUcontext context;
    cufftHandle plan = manual_plan();
    OK(cuCtxCreate(&context, 0, 0));
    cufftExecC2C(plan, impulse(), impulse(), CUFFT_FORWARD);
}

int main(int argc, char **argv)
{
    static const struct check_case cases[] = {
        CASE(sizes),
        CASE(handles),
        CASE(starved_plan),
        CASE(unseen_code),
        CASE(own_work_area),
        CASE(context_reset),
        CASE(refused_execs),
        CASE(work_area_is_scribbled),
        CASE(streams_and_capture),
        CASE(release_faults),
        CASE(lone_embed),
        CASE(three_majors),
        CASE(full_size),
        CASE(short_area),
        CASE(freed_area),
        CASE(overlapping_area),
        CASE(short_data),
        CASE(other_context),
    };
    return run_case(argc, argv, cases, COUNT(cases));
}
