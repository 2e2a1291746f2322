/* Sizes, durations and limits as people write them. */
#include "settings/values.h"
#include "client.h"

#include <string.h>

static void expect_size(const char *text, uint64_t wanted)
{
    uint64_t bytes = 1;
    bool parsed = gs_parse_size(text, &bytes, &GS_TEXT(256));
    client_expect_equal(__FILE__, __LINE__, text, parsed ? (long long)bytes : -1,
                        (long long)wanted);
}

static void expect_bad_limit(const char *text, const char *reason)
{
    struct gs_limit limit;
    struct gs_text error = GS_TEXT(256);
    if (gs_parse_limit(text, &limit, &error) || !strstr(error.data, reason))
        client_wrong(text, __LINE__, error.data);
}

static void sizes(char **arguments)
{
    (void)arguments;
    static const char *const four_gibibytes[] = {"4G",        "4g",    "4GB",     "4GiB",
                                                 "4Gi",       "4096M", "4 GiB",   "4294967296",
                                                 " 4gib\r\n", "4.0G",  "4194304k"};
    for (size_t i = 0; i < COUNT(four_gibibytes); i++)
        expect_size(four_gibibytes[i], 4 * GS_GIB);
    expect_size("1.5G", 1536 * GS_MIB);
    expect_size("0.5g", 512 * GS_MIB);
    expect_size(".25T", 256 * GS_GIB);
    expect_size("0", 0);
    expect_size("1048576", GS_MIB);
    expect_size("4096B", 4096);
}

static void bad_limits(char **arguments)
{
    (void)arguments;
    expect_bad_limit("4096", "write 4096M or 4096G");
    expect_bad_limit("1048575", "ambiguous");
    expect_bad_limit("0.5", "write 0.5M or 0.5G, or 50%");
    expect_bad_limit("1,5G", "comma");
    expect_bad_limit("0", "for no limit write none");
    expect_bad_limit("0%", "percentage");
    expect_bad_limit("100.1%", "percentage");
    expect_bad_limit("99999999999999999999999999999999999999999999G", "too large");
    expect_bad_limit("16777216T", "too large");
    expect_bad_limit("*=6G,*=2G", "* is given twice");
    expect_bad_limit("*1=6G", "each part");
    expect_bad_limit("0=6G,0=2G", "device 0 is named twice");
    expect_bad_limit("64=1G", "end at 63");
    expect_bad_limit("0=6G,", "each part");
    expect_bad_limit("0=6G,2G", "each part");
    static const char *const not_sizes[] = {"G",   "-1G",   "4X",  "4GG", "4 G B",
                                            "1e9", "0x10M", "4.G", " ",   "0="};
    for (size_t i = 0; i < COUNT(not_sizes); i++)
        expect_bad_limit(not_sizes[i], "not a size");
}

static uint64_t limit_of(const char *text, int device)
{
    struct gs_limit limit;
    EXPECT(gs_parse_limit(text, &limit, &GS_TEXT(256)));
    return gs_cap_bytes(limit.of_device[device], 8 * GS_GIB);
}

static void limits(char **arguments)
{
    (void)arguments;
    EXPECT_EQUAL(limit_of("6G", 63), 6 * GS_GIB);
    EXPECT_EQUAL(limit_of("50%", 1), 4 * GS_GIB);
    EXPECT_EQUAL(limit_of("12.5 %", 0), GS_GIB);
    EXPECT_EQUAL(limit_of("0=6G,1=2G", 1), 2 * GS_GIB);
    EXPECT_EQUAL(limit_of("0 = 6G, 2 = 25%", 2), 2 * GS_GIB);
    EXPECT_EQUAL(limit_of("0=6G,2=2G", 1), GS_UNLIMITED);
    EXPECT_EQUAL(limit_of("None", 0), GS_UNLIMITED);
}

static long long duration(const char *text)
{
    uint64_t milliseconds;
    return gs_parse_duration(text, &milliseconds, &GS_TEXT(256)) ? (long long)milliseconds : -2;
}

static void durations(char **arguments)
{
    (void)arguments;
    EXPECT_EQUAL(duration("0"), 0);
    EXPECT_EQUAL(duration("90s"), 90000);
    EXPECT_EQUAL(duration("30m"), 1800000);
    EXPECT_EQUAL(duration("1.5 H"), 5400000);
    EXPECT_EQUAL(duration("forever"), GS_UNLIMITED);
    EXPECT_EQUAL(duration("soon"), -2);
}

static void readable_sizes(char **arguments)
{
    (void)arguments;
    EXPECT(strcmp(gs_readable_size(8000000160).text, "7.45 GiB") == 0);
    EXPECT(strcmp(gs_readable_size(24 * GS_MIB).text, "24 MiB") == 0);
    EXPECT(strcmp(gs_readable_size(11162 * GS_MIB).text, "10.9 GiB") == 0);
    EXPECT(strcmp(gs_readable_size(1023).text, "1023 B") == 0);
    EXPECT(strcmp(gs_readable_size(UINT64_MAX).text, "16 EiB") == 0);
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct client_case cases[] = {
        {"sizes", sizes},         {"limits", limits},           {"bad-limits", bad_limits},
        {"durations", durations}, {"readable", readable_sizes},
    };
    return client_main(argv, cases, COUNT(cases));
}
