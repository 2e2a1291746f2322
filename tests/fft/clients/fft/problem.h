/* An FFT as a program asks for it, and the cuFFT calls that express it. */
#ifndef FFT_PROBLEM_H
#define FFT_PROBLEM_H

#include "client.h"

#include <cufftXt.h>

enum form {
    FORM_1D,
    FORM_2D,
    FORM_3D,
    FORM_MANY,
    FORM_MANY64,
    FORM_XT,
    FORMS
};
enum verb {
    PLAN,
    MAKE_PLAN,
    GET_SIZE,
    ESTIMATE
};
enum kind {
    C2C,
    R2C,
    C2R,
    KINDS
};
enum precision {
    SINGLE,
    DOUBLE,
    HALF,
    BFLOAT16,
    PRECISIONS
};
enum side {
    IN,
    OUT
};

enum layout {
    BASIC,       /* NULL embeds, with dummy strides and distances */
    PACKED,      /* the same addresses spelled out, as TensorFlow does */
    PADDED,      /* real rows padded to the complex ones, for use in place */
    GAPPED,      /* gaps between elements, rows and items */
    INTERLEAVED, /* a distance of 1 and a stride of the batch */
    TILED,       /* items side by side in one wide image */
    OVERLAPPING, /* input items that share elements, as in a short-time transform */
    LAYOUTS
};

extern const char *const form_names[FORMS],
    *const kind_names[KINDS], *const precision_names[PRECISIONS], *const layout_names[LAYOUTS];

struct embedding {
    bool given;
    long long embed[3], stride, dist;
};

struct problem {
    enum form form;
    enum kind kind;
    enum precision precision;
    enum layout layout;
    int rank;
    long long n[3], batch;
    struct embedding sides[2];
    bool one_step; /* cufftPlan*, and not cufftCreate and cufftMakePlan* */
    bool caller_area;
    bool xt_exec;
};

/* Sets the embeddings that `layout` stands for. */
void problem_lay_out(struct problem *problem, uint64_t *random);

/* From words such as "R2C n=35x35 batch=4 Many padded caller-area". Others are skipped. */
struct problem problem_parse(char *const *words);
void problem_print(const struct problem *problem);

/* What follows `prefix` in the first word that has it, or NULL. */
const char *word_value(char *const *words, const char *prefix);

/* Reads a word such as n=35x35 into three values at most, and returns their number. */
int word_list(char *const *words, const char *prefix, long long *values);

/* The index in `names` of the first word that is one of them. */
int word_choice(char *const *words, const char *const *names, int count, int fallback);

bool problem_is_real(const struct problem *problem, enum side side);
long long problem_extent(const struct problem *problem, enum side side, int axis);
size_t problem_element_bytes(const struct problem *problem, enum side side);

/* The byte offset of an element, by the formulas of cuFFT's manual. `index` has three entries. */
size_t problem_offset(const struct problem *problem, enum side side, bool in_place, long long item,
                      const long long *index);
size_t problem_span(const struct problem *problem, enum side side, bool in_place);

cufftResult problem_call(const struct problem *problem, enum verb verb, cufftHandle *handle,
                         size_t *size);
cufftResult problem_exec(const struct problem *problem, cufftHandle handle, void *in, void *out,
                         int direction);

#endif
