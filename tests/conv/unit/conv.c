/* The pure arithmetic of convolutions, against brute force where there is one. */
#include "client.h"
#include "cudnn/ranking.h"

#include <limits.h>

#define ARENA 4096

/* The notes of cuDNN 9.29's engines that make up each float from several TF32 operations. */
#define SPLIT_FLOATS (GS_NOTE(TENSOR_CORE) | 1U << 10)

static long long between(uint64_t *seed, long long least, long long most)
{
    return least + (long long)(client_random(seed) % (uint64_t)(most - least + 1));
}

static struct gs_tensor random_tensor(uint64_t *seed, long long batch)
{
    struct gs_tensor tensor = {CUDNN_DATA_HALF, 3,
                               .dims = {batch, between(seed, 1, 3), between(seed, 1, 3)}};
    tensor.strides[0] = between(seed, 0, 1) ? 12 : between(seed, 0, 20);
    tensor.strides[1] = between(seed, 0, 4);
    tensor.strides[2] = between(seed, 0, 2);
    return tensor;
}

/* Whether a sample of `a` and a later one of `b` share a byte; with `any`, whichever samples. */
static bool share_a_byte(struct gs_placed_tensor a, struct gs_placed_tensor b, bool any)
{
    const long long *p = a.tensor->dims, *q = b.tensor->dims, *s = a.tensor->strides,
                    *t = b.tensor->strides;
    for (long long i = 0; i < p[0] * p[1] * p[2]; i++)
        for (long long j = 0; j < q[0] * q[1] * q[2]; j++) {
            long long m = i / (p[1] * p[2]), n = j / (q[1] * q[2]);
            const int16_t *x =
                (const int16_t *)a.data + m * s[0] + i / p[2] % p[1] * s[1] + i % p[2] * s[2];
            const int16_t *y =
                (const int16_t *)b.data + n * t[0] + j / q[2] % q[1] * t[1] + j % q[2] * t[2];
            if (x == y && (any || m < n))
                return true;
        }
    return false;
}

static void overlaps(char **arguments)
{
    (void)arguments;
    static int16_t arena[ARENA];
    uint64_t seed = 1;
    int shared_safely = 0;
    for (int round = 0; round < 20000; round++) {
        long long batch = between(&seed, 2, 4);
        struct gs_tensor out = random_tensor(&seed, batch), in = random_tensor(&seed, batch);
        struct gs_placed_tensor output = {&out, arena + between(&seed, 0, 60)};
        struct gs_placed_tensor input = {&in, arena + between(&seed, 0, 60)};
        EXPECT(!gs_tensor_has_outer_batch(&out) || !share_a_byte(output, output, false));
        EXPECT(gs_tensors_overlap(output, input) || !share_a_byte(output, input, true));
        EXPECT(gs_slices_collide(output, input) || !share_a_byte(output, input, false));
        shared_safely += gs_tensors_overlap(output, input) && !gs_slices_collide(output, input);
    }
    EXPECT(shared_safely > 100);
}

static void steps(char **arguments)
{
    (void)arguments;
    static _Alignas(64) char arena[ARENA * 8];
    for (long long stride = 1; stride < 100; stride++)
        for (uint64_t alignment = 1; alignment <= 64; alignment *= 2) {
            struct gs_tensor tensor = {CUDNN_DATA_FLOAT, 3, {64, 1, 1}, {stride, 1, 1}};
            uint64_t least = 1;
            while ((uintptr_t)gs_tensor_sample(&tensor, arena, least) % alignment)
                least++;
            EXPECT_EQUAL(gs_tensor_slice_step(&tensor, alignment), least);
        }
}

static struct gs_conv_geometry geometry_of(long long type, long long pass)
{
    struct gs_tensor tensor = {type, 4, .dims = {8, 4, 6, 6}};
    gs_tensor_pack(&tensor);
    return (struct gs_conv_geometry){tensor, tensor, tensor, .pass = pass};
}

static void obstacles(char **arguments)
{
    (void)arguments;
    struct gs_conv_geometry plain = geometry_of(CUDNN_DATA_FLOAT, GS_CONV_BACKWARD_FILTER);
    struct gs_conv_geometry odd[] = {plain, plain, plain, plain, plain, plain, plain};
    EXPECT(!gs_conv_obstacle(&plain));
    odd[0].x.dims[0] = odd[0].y.dims[0] = 1;
    odd[1].y.strides[0]--;
    odd[2].x.strides[2] = -6;
    odd[3].x.strides[0] = LLONG_MAX / 2;
    odd[4].w.type = CUDNN_DATA_BFLOAT16;
    odd[5].x.type = 3; /* 8-bit integers */
    odd[6].y.dims[3] = 0;
    for (size_t i = 0; i < COUNT(odd); i++)
        EXPECT(gs_conv_obstacle(&odd[i]));

    /* What matters is the type in which the slices are summed. */
    plain.x.type = plain.y.type = CUDNN_DATA_HALF;
    EXPECT(!gs_conv_obstacle(&plain));
}

static void exactness(char **arguments)
{
    (void)arguments;
    struct gs_conv_geometry single = geometry_of(CUDNN_DATA_FLOAT, GS_CONV_BACKWARD_FILTER);
    struct gs_conv_geometry half = geometry_of(CUDNN_DATA_HALF, GS_CONV_BACKWARD_FILTER);
    static const struct {
        unsigned original, substitute;
        enum gs_exactness single, half;
    } rows[] = {
        {0, 0, GS_AS_EXACT, GS_AS_EXACT},
        {0, GS_NOTE(NONDETERMINISTIC), GS_LESS_EXACT, GS_LESS_EXACT},
        {GS_NOTE(NONDETERMINISTIC), 0, GS_AS_EXACT, GS_AS_EXACT},
        {0, GS_NOTE(TENSOR_CORE), GS_LESS_EXACT, GS_AS_EXACT},
        {0, GS_NOTE(DOWN_CONVERT_INPUTS), GS_LESS_EXACT, GS_LESS_EXACT},
        {0, GS_NOTE(REDUCED_PRECISION_REDUCTION), GS_LESS_EXACT, GS_LESS_EXACT},
        {0, GS_NOTE(WINOGRAD) | GS_NOTE(WINOGRAD_TILE_4x4), GS_ADDS_TRANSFORM, GS_LESS_EXACT},
        {GS_NOTE(FFT), GS_NOTE(FFT), GS_AS_EXACT, GS_AS_EXACT},
        {0, GS_NOTE(STRICT_NAN_PROP), GS_AS_EXACT, GS_AS_EXACT},
        {GS_NOTE(STRICT_NAN_PROP), 0, GS_LESS_EXACT, GS_LESS_EXACT},
        {SPLIT_FLOATS, GS_NOTE(TENSOR_CORE), GS_LESS_EXACT, GS_AS_EXACT},
        {SPLIT_FLOATS, SPLIT_FLOATS, GS_AS_EXACT, GS_AS_EXACT},
        {SPLIT_FLOATS, 0, GS_AS_EXACT, GS_AS_EXACT},
        {GS_NOTE(TENSOR_CORE), SPLIT_FLOATS, GS_AS_EXACT, GS_AS_EXACT},
        {0, SPLIT_FLOATS, GS_LESS_EXACT, GS_AS_EXACT},
        {0, 1U << 20, GS_LESS_EXACT, GS_LESS_EXACT},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        EXPECT_EQUAL(gs_conv_exactness(&single, rows[i].original, rows[i].substitute),
                     rows[i].single);
        EXPECT_EQUAL(gs_conv_exactness(&half, rows[i].original, rows[i].substitute), rows[i].half);
    }

    unsigned exact = gs_conv_algorithm_notes(&single, 1, CUDNN_FMA_MATH);
    EXPECT_EQUAL(exact, 0);
    EXPECT(gs_conv_algorithm_notes(&single, 1, 0) & GS_NOTE(TENSOR_CORE));
    EXPECT(gs_conv_algorithm_notes(&single, 1, CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION) &
           GS_NOTE(DOWN_CONVERT_INPUTS));
    EXPECT(gs_conv_algorithm_notes(&half, 3, 0) & GS_NOTE(REDUCED_PRECISION_REDUCTION));
}

static void expect_sound_order(const struct gs_ranking *ranking, const int *order)
{
    const struct gs_candidate *all = ranking->candidates;
    unsigned seen = 0;
    int place_of_first = 0;
    bool has_exact_substitute = false, has_oversized = false;
    for (int i = 0; i < ranking->count; i++) {
        seen |= 1U << order[i];
        place_of_first = order[i] == 0 ? i : place_of_first;
        has_exact_substitute |= all[i].fit == GS_FITS && all[i].exactness != GS_LESS_EXACT;
        EXPECT(!has_oversized || all[order[i]].fit != GS_FITS);
        has_oversized |= all[order[i]].fit == GS_OVERSIZED && i > 0;
    }
    EXPECT_EQUAL(seen, (1U << ranking->count) - 1);
    if (all[0].fit != GS_OVERSIZED)
        EXPECT_EQUAL(order[0], 0);
    else if (has_exact_substitute)
        EXPECT(all[order[0]].fit == GS_FITS && all[order[0]].exactness != GS_LESS_EXACT);
    else
        EXPECT(order[0] == 0 || (ranking->first_cannot_run && place_of_first < ranking->wanted));
}

static void ranking(char **arguments)
{
    (void)arguments;
    uint64_t seed = 2;
    for (int round = 0; round < 100000; round++) {
        struct gs_candidate candidates[8];
        int order[8], count = (int)between(&seed, 1, 8);
        for (int i = 0; i < count; i++)
            candidates[i] = (struct gs_candidate){
                between(&seed, GS_FITS, GS_UNUSABLE), between(&seed, GS_AS_EXACT, GS_LESS_EXACT),
                .notes = between(&seed, 0, 1) ? GS_NOTE(TENSOR_CORE) : 0};
        candidates[0].fit = between(&seed, GS_FITS, GS_OVERSIZED);
        struct gs_ranking drawn = {candidates, count, (int)between(&seed, 1, 8),
                                   round % 2,  0,     round % 3 == 0};
        gs_conv_rank(&drawn, order);
        expect_sound_order(&drawn, order);

        /* A list with nothing too large keeps the library's order. */
        for (int i = 0; i < count; i++)
            candidates[i].fit =
                between(&seed, 0, 2) == 0 ? GS_UNUSABLE : between(&seed, GS_FITS, GS_SIZE_UNKNOWN);
        gs_conv_rank(&drawn, order);
        for (int i = 0; i < count; i++)
            EXPECT_EQUAL(order[i], i);
    }
}

static void overtaking(char **arguments)
{
    (void)arguments;
    enum {
        CORES = GS_NOTE(TENSOR_CORE),
        RANDOM = GS_NOTE(NONDETERMINISTIC)
    };
    int order[4];

    /* A caller that refuses the first entry would have taken the second, and now takes the third.
     */
    struct gs_candidate skipped[] = {
        {GS_FITS, .notes = RANDOM}, {.fit = GS_OVERSIZED}, {.fit = GS_FITS}};
    struct gs_ranking ranking = {skipped, 3, .wanted = 3};
    gs_conv_rank(&ranking, order);
    EXPECT_EQUAL(order[1], 2);
    EXPECT_EQUAL(gs_conv_overtaken(&ranking, order, 0), -1);
    EXPECT_EQUAL(gs_conv_overtaken(&ranking, order, 1), 1);
    EXPECT_EQUAL(gs_conv_overtaken(&ranking, order, 2), -1);

    /* One that passes over tensor cores ends where it would have, whatever moved ahead of it. */
    struct gs_candidate refused[] = {
        {GS_OVERSIZED, .notes = CORES}, {GS_FITS, .notes = CORES}, {.fit = GS_FITS}};
    ranking.candidates = refused;
    gs_conv_rank(&ranking, order);
    EXPECT_EQUAL(gs_conv_overtaken(&ranking, order, 0), 0);
    EXPECT_EQUAL(gs_conv_overtaken(&ranking, order, 1), -1);

    /* Under auto, an engine with tensor cores comes before one that the library ranks higher. */
    struct gs_candidate slower[] = {
        {GS_OVERSIZED, .notes = CORES}, {.fit = GS_FITS}, {GS_FITS, .notes = CORES}};
    ranking.candidates = slower;
    gs_conv_rank(&ranking, order);
    EXPECT_EQUAL(order[0], 1);
    ranking.prefers_tensor_cores = true;
    gs_conv_rank(&ranking, order);
    EXPECT_EQUAL(order[0], 2);
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct client_case cases[] = {
        {"overlaps", overlaps},   {"steps", steps},     {"obstacles", obstacles},
        {"exactness", exactness}, {"ranking", ranking}, {"overtaking", overtaking}};
    return client_main(argv, cases, COUNT(cases));
}
