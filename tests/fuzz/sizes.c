/* Sizes, durations and limits: a refusal has a reason, and what is taken means what it says. */
#include "fuzz.h"
#include "settings/values.h"

#define SPACE " \t\r\n\v\f"

/* Rough on purpose: it is there to catch a wrapped or dropped digit. */
static void check_size(const char *text, uint64_t bytes)
{
    static const char units[] = "kmgtpe";
    char digits[256];
    text += strspn(text, SPACE);
    size_t length = strspn(text, "0123456789.");
    if (!length || length >= sizeof digits)
        return;
    snprintf(digits, sizeof digits, "%.*s", (int)length, text);
    const char *unit = strchr(units, text[length + strspn(text + length, SPACE)] | 0x20);
    double wanted = strtod(digits, NULL) * (double)(1ULL << (unit ? 10 * (unit - units + 1) : 0));
    HOLDS((double)bytes <= wanted * 1.001 + 1 && (double)bytes >= wanted * 0.999 - 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    uint64_t value;
    struct gs_limit limit;
    struct gs_text errors[] = {GS_TEXT(192), GS_TEXT(192), GS_TEXT(8)};
    if (gs_parse_size(text, &value, &errors[0]))
        check_size(text, value);
    else
        HOLDS(errors[0].length);
    HOLDS(gs_parse_duration(text, &value, &errors[1]) || errors[1].length);
    if (gs_parse_limit(text, &limit, &errors[2])) {
        HOLDS(gs_limit_is_within(&limit, &limit));
        for (int device = 0; device < GS_MAX_DEVICES; device++)
            HOLDS(limit.of_device[device].millionths <= 1000000);
    } else {
        HOLDS(errors[2].length);
    }
    free(text);
    return 0;
}
