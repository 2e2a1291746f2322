/*
 * A log reaches us as people pass it on: mixed with a job's own output, cut by a crash, or saved
 * again by an editor. So a file is split into lines, each line is searched for JSON objects, and
 * whatever is not a record is counted and skipped. Damage never costs more than its own line.
 *
 * Memory stays bounded, however long the log is. The exception is a file in UTF-16, which gpushim
 * never writes and which is converted whole.
 */
#include "reader.h"

#include "../output.h"
#include "accounts.h"
#include "base/clock.h"
#include "record.h"
#include "settings/encoding.h"

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define FORMAT_VERSION 1
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MOST_FALSE_STARTS 8
#define LONGEST_LINE (1 << 20)
#define TAIL_BYTES (256 << 10)
#define PROGRESS_PAUSE_US 250000

static bool fail(struct log_reader *reader, char *problem)
{
    gs_text_add(&TEXT_OVER(reader->problem), "%s", make_printable(problem));
    return false;
}

/* Parses the value at `text`, and sets its length. */
static json_t *parse(char *text, size_t *length)
{
    size_t flags = JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL;
    json_error_t error;
    json_t *json = json_loadb(text, *length, flags, &error);
    /* A size can be too large for Jansson's integers, and one bad byte must not lose a record. */
    if (!json && (json_error_code(&error) == json_error_numeric_overflow ||
                  json_error_code(&error) == json_error_invalid_utf8))
        json = json_loadb(make_printable(text), *length, flags | JSON_DECODE_INT_AS_REAL, &error);
    *length = json ? (size_t)error.position : 1;
    return json;
}

/* Passes the value on if it is a record of the wanted run. False if it is no record that we know.
 */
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

/* Looks at the text alone, which saves parsing a whole folder for the sake of one run. */
static bool is_of_another_run(const struct log_reader *reader, const char *line)
{
    static const char key[] = "\"run\":\"";
    const char *run = *reader->run ? strstr(line, key) : NULL;
    if (!run || strstr(run, reader->run))
        return false;
    run += strlen(key);
    return run[strspn(run, "abcdefghijklmnopqrstuvwxyz0123456789-")] == '"';
}

static bool may_have_been_failure(const char *line)
{
    static const char *const signs[] = {"{\"v\":1,", "\"event\":\"failure",
                                        "\"status_name\":", NULL};
    static const char *const others[] = {"\"event\":\"start\"", "\"event\":\"summary\"",
                                         "\"event\":\"call\"",  "\"event\":\"rescue\"",
                                         "\"probe\":true",      NULL};
    return has_any(line, signs) && !has_any(line, others);
}

/* `line` has room for one more byte than LONGEST_LINE. A longer line was cut, and is skipped. */
static void take_line(struct log_reader *reader, char *line, size_t length)
{
    line[gs_min(length, LONGEST_LINE)] = '\0';
    if (is_blank(line) || (length <= LONGEST_LINE && (is_of_another_run(reader, line) ||
                                                      take_records_in(reader, line, length))))
        return;
    reader->skipped_lines++;
    reader->damaged += may_have_been_failure(line) && (!*reader->run || strstr(line, reader->run));
}

static void show_progress(struct log_reader *reader)
{
    if (!reader->progress_due || gs_microseconds() < reader->progress_due)
        return;
    reader->progress_due = gs_microseconds() + PROGRESS_PAUSE_US;
    reader->shows_progress = true;
    fprintf(stderr, "\r\033[Kgpushim: read %s", SIZE(reader->done_bytes));
    if (reader->done_bytes <= reader->total_bytes)
        fprintf(stderr, " of %s (%" PRIu64 "%%)", SIZE(reader->total_bytes),
                reader->done_bytes * 100 / reader->total_bytes);
}

/*
 * Not getline, whose buffer would grow with the longest line. A line ends in LF or CR, or in a NUL,
 * since a crash on a network file system leaves runs of them.
 */
static const char *read_lines(struct log_reader *reader, FILE *file)
{
    static char line[LONGEST_LINE + 1];
    size_t length = 0;
    for (int byte; (byte = getc_unlocked(file)) != EOF;) {
        if (byte && byte != '\n' && byte != '\r') {
            line[gs_min(length++, LONGEST_LINE)] = (char)byte;
        } else {
            take_line(reader, line, length);
            length = 0;
        }
        if (++reader->done_bytes % GS_KIB == 0)
            show_progress(reader);
    }
    const char *problem = ferror(file) ? strerror(errno) : NULL;
    take_line(reader, line, length);
    return problem;
}

/* The whole file is converted in memory. Half a character at its end is part of a torn line. */
static const char *read_utf16(struct log_reader *reader, FILE *file)
{
    char *bytes = NULL, block[BUFSIZ];
    size_t count = 0;
    FILE *copy = open_memstream(&bytes, &count);
    for (size_t got; copy && (got = fread(block, 1, sizeof block, file));)
        fwrite(block, 1, got, copy);
    if (!copy || fclose(copy) != 0)
        err(2, "cannot read the log");
    const char *problem = ferror(file) ? strerror(errno) : NULL;
    char *text = problem ? NULL : gs_to_utf8(bytes, &count, true, &problem);
    free(bytes);
    FILE *converted = text && count ? fmemopen(text, count, "r") : NULL;
    if (converted) {
        problem = read_lines(reader, converted);
        fclose(converted);
    }
    free(text);
    return problem;
}

/* The first bytes are put back after a look, which glibc allows for a pipe too. */
static const char *read_stream(struct log_reader *reader, FILE *file)
{
    static const char *const compressed[] = {"\x1f\x8b", "\x28\xb5\x2f\xfd", "\3757zXZ", "BZh9",
                                             "PK\3\4"};
    char start[8] = "";
    for (size_t count = fread(start, 1, sizeof start - 1, file); count--;)
        ungetc((unsigned char)start[count], file);
    for (size_t i = 0; i < GS_COUNT(compressed); i++)
        if (gs_starts_with(start, compressed[i]))
            return "it is compressed. Unpack it, or pipe it in and name the log \"-\"";
    return gs_has_utf16_mark(start) ? read_utf16(reader, file) : read_lines(reader, file);
}

/* Like the three functions above, it returns NULL or the reason why the file cannot be read. */
static const char *read_file(struct log_reader *reader, const char *path, uint64_t offset)
{
    FILE *file = strcmp(path, STANDARD_INPUT) == 0 ? stdin : fopen(path, "re");
    if (!file)
        return strerror(errno);
    if (offset)
        fseeko(file, (off_t)offset, SEEK_SET);
    const char *problem = read_stream(reader, file);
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

/* The latest run is that of the latest record at the end of any file. The files' own times are too
 * coarse to decide, and only say when to stop looking. */
static void choose_latest_run(struct log_reader *reader)
{
    struct latest latest = {0};
    struct log_reader tails = {.take_record = note_run, .context = &latest};
    for (size_t i = reader->files.count; i-- > 0;) {
        const struct log_file *file = &reader->files.files[i];
        if (file->status.st_mtime + 2 < latest.time / 1000000)
            break;
        read_file(&tails, file->path,
                  gs_sub_saturating((uint64_t)file->status.st_size, TAIL_BYTES));
    }
    memcpy(reader->run, latest.run, sizeof reader->run);
    reader->has_accounts = accounts_choose_run(reader->run, latest.time, &reader->files);
    log_files_sort(&reader->files);
}

bool log_reader_open(struct log_reader *reader, char *const *paths, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!log_files_add(&reader->files, paths[i]))
            return fail(reader, FORMAT("cannot read %s: %m", paths[i]));
    struct gs_text place = GS_TEXT(PATH_MAX);
    if (!count)
        log_files_add_default(&reader->files, &place);
    log_files_sort(&reader->files);
    if (!count)
        choose_latest_run(reader);
    return reader->files.count || reader->has_accounts ||
           fail(reader, FORMAT("there is no log in %s", count ? paths[0] : place.data));
}

static bool fail_for_no_record(struct log_reader *reader)
{
    const char *files = FORMAT("%s%s", reader->files.files[0].path,
                               reader->files.count > 1 ? ", like the other files," : "");
    if (reader->newer_records)
        return fail(reader, FORMAT("%s is in a newer format; read it with a newer gpushim", files));
    if (!reader->skipped_lines)
        return fail(reader, FORMAT("%s is empty", files));
    return fail(
        reader,
        FORMAT(
            "%s is not a gpushim log: no line is a JSON record in UTF-8 with \"v\" and \"event\" "
            "(%" PRIu64 " skipped). If a log is in another encoding, save it as UTF-8. If it was "
            "reformatted, `jq -c .` restores it, or `jq -c '.[]'` if it is now an array",
            files, reader->skipped_lines));
}

static void describe_skipped(const struct log_reader *reader, struct gs_text *text)
{
    if (reader->skipped_lines)
        gs_text_add(text, "Skipped %" PRIu64 " line%s with no whole record%s.",
                    reader->skipped_lines, PLURAL(reader->skipped_lines),
                    reader->newer_records ? " of this format" : "");
    if (reader->unread_files)
        gs_text_add(text, "%sCould not read %" PRIu64 " of the files.", text->length ? " " : "",
                    reader->unread_files);
}

bool log_reader_read(struct log_reader *reader, record_handler *take_record, void *context)
{
    reader->take_record = take_record;
    reader->context = context;
    reader->progress_due = isatty(STDERR_FILENO) ? gs_microseconds() + PROGRESS_PAUSE_US : 0;
    const struct log_file *files = reader->files.files, *end = files + reader->files.count;
    for (const struct log_file *file = files; file < end; file++)
        reader->total_bytes += (uint64_t)file->status.st_size;
    for (const struct log_file *file = files; file < end && !*reader->problem; file++) {
        const char *problem = read_file(reader, file->path, 0);
        if (problem && (file->is_named || reader->files.count == 1))
            fail(reader, FORMAT("cannot read %s: %s", file->path, problem));
        reader->unread_files += problem != NULL;
    }
    if (reader->shows_progress)
        fputs("\r\033[K", stderr);
    describe_skipped(reader, &TEXT_OVER(reader->skipped));
    return !*reader->problem &&
           (reader->records || reader->has_accounts || fail_for_no_record(reader));
}

bool log_reader_digest(struct log_reader *reader, struct digest *digest)
{
    if (!log_reader_read(reader, digest_take, digest))
        return false;
    accounts_add(digest, reader->run);
    digest->damaged = reader->damaged;
    return true;
}
