/* The parts of a record that are written by hand. */
#include "client.h"
#include "logformat/json.h"
#include "logformat/origin.h"

#include <string.h>
#include <time.h>

static void expect_quoted(const char *text, const char *wanted)
{
    struct gs_text json = GS_TEXT(128);
    gs_json_string(&json, NULL, text);
    if (strcmp(json.data, wanted) != 0)
        client_wrong(wanted, __LINE__, json.data);
}

static void strings(char **arguments)
{
    (void)arguments;
    expect_quoted("a\"b\\c\n\x1b", "\"a\\\"b\\\\c\\u000a\\u001b\"");
    expect_quoted("\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80",
                  "\"\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80\"");
    expect_quoted("\xff\xc3", "\"\\ufffd\\ufffd\"");
    expect_quoted("\xc0\xaf", "\"\\ufffd\\ufffd\"");
    expect_quoted("\xed\xa0\x80", "\"\\ufffd\\ufffd\\ufffd\"");
}

static void times(char **arguments)
{
    (void)arguments;
    for (time_t seconds = 0; seconds < (time_t)1 << 33; seconds += 86400 - 17) {
        char wanted[32];
        strftime(wanted, sizeof wanted, "%Y-%m-%dT%H:%M:%S.000042Z", gmtime(&seconds));
        EXPECT(strcmp(gs_time_at(seconds, 42).text, wanted) == 0);
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct client_case cases[] = {{"strings", strings}, {"times", times}};
    return client_main(argv, cases, COUNT(cases));
}
