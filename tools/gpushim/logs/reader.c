#include "reader.h"

#include "../printable.h"
#include "base/clock.h"
#include "lines.h"
#include "record.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define FORMAT_VERSION 1
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MOST_FALSE_STARTS 8
#define TAIL_BYTES (256 << 10)
#define PROGRESS_PAUSE_US 250000

struct pass {
    struct log_reader *reader;
    uint64_t total_bytes, done_bytes;
    uint64_t progress_due; /* 0 if there is no terminal */
    bool shows_progress;
};

static bool fail(struct log_reader *reader, const char *format, ...) GS_PRINTF(2);
static bool fail(struct log_reader *reader, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reader->problem, sizeof reader->problem, format, arguments);
    va_end(arguments);
    make_printable(reader->problem);
    return false;
}

/* Parses the value at `text`, and sets its length. */
static json_t *parse(char *text, size_t *length)
{
    size_t flags = JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL;
    json_error_t error;
    json_t *json = json_loadb(text, *length, flags, &error);
    /* A size can pass Jansson's integers, and an editor may have changed the encoding. */
    if (!json && (json_error_code(&error) == json_error_numeric_overflow ||
                  json_error_code(&error) == json_error_invalid_utf8))
        json = json_loadb(make_printable(text), *length, flags | JSON_DECODE_INT_AS_REAL, &error);
    *length = json ? (size_t)error.position : 1;
    return json;
}

/* False if it is no record that we can use. */
static bool take_value(struct log_reader *reader, const json_t *json)
{
    int version = json_is_string(json_object_get(json, "event")) ? member_int(json, "v", 0) : 0;
    reader->newer_records += version > FORMAT_VERSION;
    if (version != FORMAT_VERSION)
        return false;
    char run[sizeof reader->run];
    MEMBER_TEXT(run, json, "run");
    if (!*reader->run || strcmp(run, reader->run) == 0) {
        reader->records++;
        reader->take_record(json, reader->context);
    }
    return true;
}

/* A launcher may have put a prefix before a record, or a cut record may run into the next. */
static bool take_records_in(struct log_reader *reader, char *line, size_t length)
{
    bool has_record = false;
    char *next = strchr(line, '{');
    for (int false_starts = 0; next && false_starts < MOST_FALSE_STARTS;) {
        size_t used = length - (size_t)(next - line);
        json_t *json = parse(next, &used);
        bool is_record = json && take_value(reader, json);
        json_decref(json);
        has_record |= is_record;
        false_starts += !is_record;
        char *likely = is_record ? NULL : strstr(next + 1, "{\"v\":");
        next = likely ? likely : strchr(next + (is_record ? used : 1), '{');
    }
    return has_record;
}

static bool is_blank(const char *line)
{
    line += gs_starts_with(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    return !line[strspn(line, " \t")];
}

/* It saves parsing a whole folder for the sake of one run. */
static bool is_of_another_run(const struct log_reader *reader, const char *line)
{
    static const char key[] = "\"run\":\"";
    const char *run = *reader->run ? strstr(line, key) : NULL;
    if (!run || strstr(run, reader->run))
        return false;
    run += strlen(key);
    return run[strspn(run, "abcdefghijklmnopqrstuvwxyz0123456789-")] == '"';
}

static void take_line(char *line, size_t length, void *context)
{
    struct log_reader *reader = ((struct pass *)context)->reader;
    if (line && (is_blank(line) || is_of_another_run(reader, line)))
        return;
    reader->skipped_lines += !line || !take_records_in(reader, line, length);
}

static void note_progress(size_t bytes, void *context)
{
    struct pass *pass = context;
    pass->done_bytes += bytes;
    if (!pass->progress_due || gs_microseconds() < pass->progress_due)
        return;
    pass->progress_due = gs_microseconds() + PROGRESS_PAUSE_US;
    pass->shows_progress = true;
    fprintf(stderr, "\r\033[Kgpushim: read %s", gs_readable_size(pass->done_bytes).text);
    if (pass->done_bytes <= pass->total_bytes)
        fprintf(stderr, " of %s (%" PRIu64 "%%)", gs_readable_size(pass->total_bytes).text,
                pass->done_bytes * 100 / pass->total_bytes);
}

static const char *read_file(struct pass *pass, const char *path, uint64_t offset)
{
    FILE *file = strcmp(path, STANDARD_INPUT) == 0 ? stdin : fopen(path, "re");
    if (!file)
        return strerror(errno);
    if (offset)
        fseeko(file, (off_t)offset, SEEK_SET);
    const char *problem = read_lines(file, &(struct line_handler){take_line, note_progress, pass});
    if (file != stdin)
        fclose(file);
    return problem;
}

struct latest {
    int64_t time;
    char run[sizeof((struct log_reader *)0)->run];
};

static void note_run(const json_t *record, void *context)
{
    struct latest *latest = context;
    if (member_time(record, "time") < latest->time)
        return;
    latest->time = member_time(record, "time");
    MEMBER_TEXT(latest->run, record, "run");
}

/* Files that were changed within one tick of the clock are told apart by their records. */
static void choose_latest_run(struct log_reader *reader)
{
    struct latest latest = {0};
    struct log_reader scout = {.take_record = note_run, .context = &latest};
    for (size_t i = reader->files.count; i-- > 0;) {
        const struct log_file *file = &reader->files.files[i];
        if (file->changed.tv_sec + 2 < latest.time / 1000000)
            break;
        read_file(&(struct pass){.reader = &scout}, file->path,
                  gs_sub_saturating(file->bytes, TAIL_BYTES));
    }
    memcpy(reader->run, latest.run, sizeof reader->run);
}

bool log_reader_open(struct log_reader *reader, char *const *paths, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!log_files_add(&reader->files, paths[i]))
            return fail(reader, "cannot read %s: %s", paths[i], strerror(errno));
    struct gs_text place = GS_TEXT(PATH_MAX);
    reader->is_default = count == 0;
    if (reader->is_default)
        log_files_add_default(&reader->files, &place);
    log_files_sort(&reader->files);
    if (!reader->files.count)
        return fail(reader, "there is no log in %s", count ? paths[0] : place.data);
    if (reader->is_default)
        choose_latest_run(reader);
    return true;
}

static bool fail_for_no_record(struct log_reader *reader)
{
    const char *path = reader->files.files[0].path;
    const char *others = reader->files.count > 1 ? ", like the other files," : "";
    if (reader->newer_records)
        return fail(reader, "%s%s is in a newer format; read it with a newer gpushim", path,
                    others);
    if (!reader->skipped_lines)
        return fail(reader, "%s%s is empty", path, others);
    return fail(reader,
                "%s%s is not a gpushim log: no line is a JSON record with \"v\" and \"event\" "
                "(%" PRIu64 " skipped). If a log was reformatted, `jq -c .` restores it, or "
                "`jq -c '.[]'` if it is now an array",
                path, others, reader->skipped_lines);
}

bool log_reader_read(struct log_reader *reader)
{
    struct pass pass = {
        reader, .progress_due = isatty(STDERR_FILENO) ? gs_microseconds() + PROGRESS_PAUSE_US : 0};
    const struct log_file *files = reader->files.files, *end = files + reader->files.count;
    for (const struct log_file *file = files; file < end; file++)
        pass.total_bytes += file->bytes;
    for (const struct log_file *file = files; file < end && !*reader->problem; file++) {
        const char *problem = read_file(&pass, file->path, 0);
        if (problem && (file->is_named || reader->files.count == 1))
            fail(reader, "cannot read %s: %s", file->path, problem);
        reader->unread_files += problem != NULL;
    }
    if (pass.shows_progress)
        fputs("\r\033[K", stderr);
    return !*reader->problem && (reader->records || fail_for_no_record(reader));
}

void log_reader_describe_skipped(const struct log_reader *reader, struct gs_text *text)
{
    if (reader->skipped_lines)
        gs_text_add(text, "Skipped %" PRIu64 " %s with no whole record%s.", reader->skipped_lines,
                    reader->skipped_lines == 1 ? "line" : "lines",
                    reader->newer_records ? " of this format" : "");
    if (reader->unread_files)
        gs_text_add(text, "%sCould not read %" PRIu64 " of the files.", text->length ? " " : "",
                    reader->unread_files);
}
