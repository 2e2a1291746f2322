#include "logformat/origin.h"

#include "base/clock.h"
#include "logformat/job.h"
#include "logformat/json.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define FORMAT_VERSION 1

static bool is_leap(int year)
{
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

/* gmtime_r reads the time zone under a lock, which another thread may have held at a fork. */
struct gs_time gs_time_at(int64_t seconds, long microseconds)
{
    int day = (int)(seconds / 86400), second = (int)(seconds % 86400), year = 1970, month = 0;
    for (; day >= 365 + is_leap(year); year++)
        day -= 365 + is_leap(year);
    const int lengths[] = {31, 28 + is_leap(year), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    for (; month < 11 && day >= lengths[month]; month++)
        day -= lengths[month];

    struct gs_time time;
    gs_text_add(&(struct gs_text){.data = time.text, .capacity = sizeof time.text},
                "%04d-%02d-%02dT%02d:%02d:%02d.%06ldZ", year, month + 1, day + 1, second / 3600,
                second / 60 % 60, second % 60, microseconds);
    return time;
}

struct gs_time gs_time_of(uint64_t epoch_nanoseconds)
{
    uint64_t microseconds = epoch_nanoseconds / 1000;
    return gs_time_at((int64_t)(microseconds / 1000000), (long)(microseconds % 1000000));
}

struct gs_time gs_time_now(void)
{
    return gs_time_of(gs_nanoseconds(CLOCK_REALTIME));
}

struct gs_host gs_host_name(void)
{
    struct gs_host host = {"unknown"};
    gethostname(host.text, sizeof host.text - 1);
    return host;
}

void gs_origin_add(struct gs_text *json)
{
    gs_json_integer(json, "v", FORMAT_VERSION);
    gs_json_string(json, "time", gs_time_now().text);
    gs_json_string(json, "host", gs_host_name().text);
    gs_json_integer(json, "pid", getpid());
    gs_json_integer(json, "tid", syscall(SYS_gettid));
    gs_json_string(json, "run", gs_job_id().text);
    if (gs_job_rank() >= 0)
        gs_json_integer(json, "rank", gs_job_rank());
}
