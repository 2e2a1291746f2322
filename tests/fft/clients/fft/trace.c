#include "trace.h"

#include <stdlib.h>
#include <string.h>

#define MOST_WORDS 32

FILE *trace_open(void)
{
    const char *path = getenv("GPUSIM_TRACE");
    FILE *trace = path ? fopen(path, "a+") : NULL;
    EXPECT(trace);
    EXPECT_EQUAL(fseek(trace, 0, SEEK_END), 0);
    return trace;
}

static long long number(char *const *words, const char *prefix)
{
    return (long long)client_size(word_value(words, prefix));
}

static void read_embedding(char *const *words, enum side side, struct embedding *embedding)
{
    static const char *const names[2][3] = {{"inembed=", "istride=", "idist="},
                                            {"onembed=", "ostride=", "odist="}};
    embedding->given = word_list(words, names[side][0], embedding->embed) > 0;
    if (embedding->given) {
        embedding->stride = number(words, names[side][1]);
        embedding->dist = number(words, names[side][2]);
    }
}

static struct traced_exec read_exec(char *line)
{
    char *words[MOST_WORDS + 1] = {0};
    for (int i = 0; line && i < MOST_WORDS; i++)
        words[i] = strsep(&line, " \n");
    /* The simulator's name for SINGLE is "float". */
    char *type[] = {(char *)word_value(words, "kind="), (char *)word_value(words, "precision="),
                    NULL};
    struct traced_exec exec = {
        .problem = {.kind = word_choice(type, kind_names, KINDS, C2C),
                    .precision = word_choice(type, precision_names, PRECISIONS, SINGLE),
                    .batch = number(words, "batch=")},
        .start = {(size_t)number(words, "in_offset="), (size_t)number(words, "out_offset=")},
    };
    exec.problem.rank = word_list(words, "n=", exec.problem.n);
    read_embedding(words, IN, &exec.problem.sides[IN]);
    read_embedding(words, OUT, &exec.problem.sides[OUT]);
    return exec;
}

bool trace_next_exec(FILE *trace, struct traced_exec *exec, int *plans)
{
    char line[1024];
    for (clearerr(trace); fgets(line, sizeof line, trace);) {
        *plans += strstr(line, "MakePlan") != NULL;
        if (strstr(line, " in_offset=")) {
            *exec = read_exec(line);
            return true;
        }
    }
    return false;
}
