#include "logformat/trim.h"

#include "base/files.h"
#include "base/numbers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHUNK (256 << 10)
#define BYTES_OF_A_KIND (8 * GS_MIB)

/* Each has its own share, so that a trace cannot push the failures out. */
enum kind {
    LANDMARK,
    FAILURE,
    CALL,
    OTHER,
    KIND_COUNT
};

struct trim {
    int descriptor;
    char *chunk;
    uint64_t total[KIND_COUNT]; /* found by the first pass */
    uint64_t passed[KIND_COUNT];
    uint64_t dropped;
    off_t kept;
};

/* Quotes inside a JSON string are escaped, so no name or message can imitate these. */
static bool has(const char *line, size_t length, const char *member)
{
    return memmem(line, length, member, strlen(member)) != NULL;
}

/* A recovery stays with the failures, or an old one would look fatal. */
static enum kind kind_of(const struct trim *trim, const char *line, size_t length)
{
    bool starts = has(line, length, "\"event\":\"start\"");
    bool kills = has(line, length, "\"sticky\":true") && !has(line, length, "\"echo\":true");
    bool is_landmark = starts || kills || has(line, length, "\"first\":true") ||
                       has(line, length, "\"libraries\":[");
    if (is_landmark && trim->passed[LANDMARK] < BYTES_OF_A_KIND)
        return LANDMARK;
    if (has(line, length, "\"event\":\"call\""))
        return CALL;
    bool fails = has(line, length, "\"event\":\"failure\"") && !has(line, length, "\"probe\":true");
    return starts || fails || has(line, length, "\"reason\":\"recovered\"") ? FAILURE : OTHER;
}

/* A full disk may have cut it anywhere. */
static bool is_record(const char *line, size_t length)
{
    static const char opening[] = "{\"v\"";
    return memcmp(line, opening, gs_min(length - (line[length - 1] == '\n'), strlen(opening))) == 0;
}

static bool stays(struct trim *trim, const char *line, size_t length)
{
    enum kind kind = kind_of(trim, line, length);
    uint64_t from_end = gs_sub_saturating(trim->total[kind], trim->passed[kind]);
    trim->passed[kind] += length;
    return kind == LANDMARK || from_end <= BYTES_OF_A_KIND;
}

/* Moves the whole lines that stay to the chunk's start. Gives the bytes used up, or 0 if foreign.
 */
static size_t sift(struct trim *trim, size_t size, size_t *staying)
{
    size_t at = 0;
    for (*staying = 0; at < size;) {
        const char *line = trim->chunk + at, *end = memchr(line, '\n', size - at);
        if (!end && size == CHUNK)
            break;
        size_t length = end ? (size_t)(end - line) + 1 : size - at;
        if (!is_record(line, length))
            return 0;
        if (stays(trim, line, length)) {
            memmove(trim->chunk + *staying, line, length);
            *staying += length;
        } else {
            trim->dropped++;
        }
        at += length;
    }
    return at;
}

/* Writing trails reading, so a process that is killed here leaves lines twice but loses none. */
static bool pass_over(struct trim *trim, bool rewrites)
{
    for (off_t offset = 0;;) {
        ssize_t size = pread(trim->descriptor, trim->chunk, CHUNK, offset);
        if (size <= 0)
            return size == 0;
        size_t staying, used = sift(trim, (size_t)size, &staying);
        errno = EFBIG;
        if (!used ||
            (rewrites && !gs_write_all(trim->descriptor, trim->chunk, staying, trim->kept)))
            return false;
        trim->kept += (off_t)staying;
        offset += (off_t)used;
    }
}

bool gs_log_trim(int descriptor, uint64_t *dropped)
{
    struct trim survey = {descriptor, .chunk = malloc(CHUNK)}, trim = survey;
    bool done = survey.chunk && pass_over(&survey, false);
    memcpy(trim.total, survey.passed, sizeof trim.total);
    done = done && pass_over(&trim, true) && ftruncate(descriptor, trim.kept) == 0;
    *dropped = trim.dropped;
    free(survey.chunk);
    return done;
}
