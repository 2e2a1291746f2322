/* strtod and tolower follow the program's locale, so numbers and words are read by hand. */
#include "settings/values.h"

#include <string.h>

#define MILLION UINT64_C(1000000)
#define LARGEST_VALUE (UINT64_C(1) << 62)

struct number {
    const char *digits;
    int length;
    unsigned __int128 numerator;
    uint64_t denominator;
    const char *unit;
};

struct unit {
    const char *spellings[6];
    uint64_t factor;
};

static const struct unit size_units[] = {
    {{"", "b"}, 1},
    {{"k", "kb", "ki", "kib"}, GS_KIB},
    {{"m", "mb", "mi", "mib"}, GS_MIB},
    {{"g", "gb", "gi", "gib"}, GS_GIB},
    {{"t", "tb", "ti", "tib"}, GS_GIB << 10},
};

static const struct unit time_units[] = {
    {{"ms"}, 1},
    {{"", "s", "sec", "second", "seconds"}, 1000},
    {{"m", "min", "minute", "minutes"}, UINT64_C(1000) * 60},
    {{"h", "hour", "hours"}, UINT64_C(1000) * 60 * 60},
    {{"d", "day", "days"}, UINT64_C(1000) * 60 * 60 * 24},
};

static const char *skip_space(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

bool gs_is_word(const char *text, const char *word)
{
    for (text = skip_space(text); *word; text++, word++)
        if (*text != *word && !(*word >= 'a' && *word <= 'z' && *text == *word - 'a' + 'A'))
            return false;
    return *skip_space(text) == '\0';
}

bool gs_fail(struct gs_text *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    gs_text_add_list(error, format, arguments);
    va_end(arguments);
    return false;
}

/* Digits past the sixth decimal are dropped, and a huge number saturates. */
static bool scan_number(const char *text, struct number *number)
{
    const char *next = skip_space(text);
    *number = (struct number){.digits = next, .denominator = 1};
    for (; is_digit(*next); next++)
        if (number->numerator <= LARGEST_VALUE)
            number->numerator = number->numerator * 10 + (unsigned)(*next - '0');
    if (*next == '.' && is_digit(next[1]))
        for (next++; is_digit(*next); next++)
            if (number->denominator < MILLION) {
                number->numerator = number->numerator * 10 + (unsigned)(*next - '0');
                number->denominator *= 10;
            }
    number->length = (int)(next - number->digits);
    number->unit = next;
    return number->length > 0;
}

static uint64_t find_factor(const char *text, const struct unit *units, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (const char *const *spelling = units[i].spellings; *spelling; spelling++)
            if (gs_is_word(text, *spelling))
                return units[i].factor;
    return 0;
}

static bool scale(const struct number *number, uint64_t factor, uint64_t *value,
                  struct gs_text *error)
{
    unsigned __int128 scaled = number->numerator * factor / number->denominator;
    if (scaled > LARGEST_VALUE)
        return gs_fail(error, "it is too large");
    *value = (uint64_t)scaled;
    return true;
}

static bool has_decimal_comma(const char *text)
{
    struct number number;
    return scan_number(text, &number) && number.unit[0] == ',' && is_digit(number.unit[1]);
}

bool gs_parse_size(const char *text, uint64_t *bytes, struct gs_text *error)
{
    if (has_decimal_comma(text))
        return gs_fail(error, "a comma in a number is ambiguous; write 1.5G or 1500M");
    struct number number;
    uint64_t factor =
        scan_number(text, &number) ? find_factor(number.unit, size_units, GS_COUNT(size_units)) : 0;
    if (!factor)
        return gs_fail(error, "it is not a size such as 512M, 1.5G or 4GiB");
    if (!scale(&number, factor, bytes, error))
        return false;
    if (gs_is_word(number.unit, "") && number.numerator > 0 && *bytes < GS_MIB)
        return gs_fail(error, "a small number with no unit is ambiguous; write %.*sM or %.*sG",
                       number.length, number.digits, number.length, number.digits);
    return true;
}

bool gs_parse_duration(const char *text, uint64_t *milliseconds, struct gs_text *error)
{
    if (gs_is_word(text, "forever")) {
        *milliseconds = GS_UNLIMITED;
        return true;
    }
    struct number number;
    uint64_t factor =
        scan_number(text, &number) ? find_factor(number.unit, time_units, GS_COUNT(time_units)) : 0;
    if (!factor)
        return gs_fail(error, "it is not a duration such as 90s, 30m, 2h or forever");
    return scale(&number, factor, milliseconds, error);
}

static bool parse_percentage(const struct number *number, struct gs_cap *cap, struct gs_text *error)
{
    if (!scale(number, MILLION / 100, &cap->millionths, error))
        return false;
    return (cap->millionths > 0 && cap->millionths <= MILLION) ||
           gs_fail(error, "a percentage must be above 0 and at most 100");
}

static bool parse_cap(const char *text, struct gs_cap *cap, struct gs_text *error)
{
    *cap = (struct gs_cap){0};
    if (gs_is_word(text, "none") || gs_is_word(text, "unlimited"))
        return true;
    struct number number;
    bool is_number = scan_number(text, &number);
    if (is_number && gs_is_word(number.unit, "%"))
        return parse_percentage(&number, cap, error);
    if (gs_parse_size(text, &cap->bytes, error))
        return cap->bytes > 0 || gs_fail(error, "0 would allow nothing; for no limit write none");

    if (is_number && gs_is_word(number.unit, "") && number.numerator < number.denominator)
        gs_text_add(error, ", or %u%%", (unsigned)(number.numerator * 100 / number.denominator));
    return false;
}

static uint64_t lower_cap(uint64_t a, uint64_t b)
{
    return a && b ? gs_min(a, b) : gs_max(a, b);
}

/* `devices` is a mask of ordinals. */
static void tighten(struct gs_limit *limit, uint64_t devices, struct gs_cap next)
{
    for (int device = 0; device < GS_MAX_DEVICES; device++) {
        struct gs_cap *cap = &limit->of_device[device];
        if (devices >> device & 1)
            *cap = (struct gs_cap){lower_cap(cap->bytes, next.bytes),
                                   lower_cap(cap->millionths, next.millionths)};
        limit->is_set |= cap->bytes || cap->millionths;
    }
}

/* One of the terms that `&` joins, as far as it has been read. */
struct term {
    uint64_t named;     /* the devices that have had their caps */
    struct gs_cap rest; /* for the others */
    bool has_rest;
};

static bool parse_device_cap(const char *item, struct gs_limit *limit, struct term *term,
                             struct gs_text *error)
{
    struct number ordinal;
    bool is_rest = *skip_space(item) == '*';
    bool is_ordinal = scan_number(item, &ordinal) && ordinal.denominator == 1;
    const char *sign = skip_space(ordinal.unit + is_rest);
    if (!(is_ordinal || is_rest) || *sign != '=')
        return gs_fail(error,
                       "each part must be a device's ordinal and its limit, as in 0=6G,1=2G");
    if (is_rest && term->has_rest)
        return gs_fail(error, "* is given twice");
    term->has_rest |= is_rest;
    if (is_rest)
        return parse_cap(sign + 1, &term->rest, error);
    if (ordinal.numerator >= GS_MAX_DEVICES)
        return gs_fail(error, "device ordinals end at %d", GS_MAX_DEVICES - 1);
    unsigned device = (unsigned)ordinal.numerator;
    if (term->named >> device & 1)
        return gs_fail(error, "device %u is named twice", device);
    term->named |= UINT64_C(1) << device;
    struct gs_cap cap;
    if (!parse_cap(sign + 1, &cap, error))
        return false;
    tighten(limit, UINT64_C(1) << device, cap);
    return true;
}

/* Reads up to the next `&` or the end, and leaves `*text` there. */
static bool parse_term(const char **text, struct gs_limit *limit, struct gs_text *error)
{
    struct term term = {0};
    bool by_device = (*text)[strcspn(*text, "=&")] == '=';
    for (;; ++*text) {
        int length = (int)strcspn(*text, by_device ? ",&" : "&");
        struct gs_text item = GS_TEXT(128);
        gs_text_add(&item, "%.*s", length, *text);
        if (item.cut)
            return gs_fail(error, by_device ? "one of its parts is too long" : "it is too long");
        if (!(by_device ? parse_device_cap(item.data, limit, &term, error)
                        : parse_cap(item.data, &term.rest, error)))
            return false;
        *text += length;
        if (**text != ',')
            break;
    }
    tighten(limit, ~term.named, term.rest);
    return true;
}

bool gs_parse_limit(const char *text, struct gs_limit *limit, struct gs_text *error)
{
    memset(limit, 0, sizeof *limit);
    while (parse_term(&text, limit, error))
        if (!*text++)
            return true;
    return false;
}

bool gs_limit_is_within(const struct gs_limit *limit, const struct gs_limit *other)
{
    for (int device = 0; device < GS_MAX_DEVICES; device++) {
        struct gs_cap a = limit->of_device[device], b = other->of_device[device];
        if (lower_cap(a.bytes, b.bytes) != a.bytes ||
            lower_cap(a.millionths, b.millionths) != a.millionths)
            return false;
    }
    return true;
}

uint64_t gs_cap_bytes(struct gs_cap cap, uint64_t total)
{
    uint64_t share = (uint64_t)((unsigned __int128)total * cap.millionths / MILLION);
    return gs_min(cap.millionths ? share : GS_UNLIMITED, cap.bytes ? cap.bytes : GS_UNLIMITED);
}
