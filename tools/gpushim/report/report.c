/* gpushim report: a page or a trace, which appears whole or not at all. */
#include "report.h"

#include "../commands.h"
#include "../logs/reader.h"
#include "../printable.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define EXIT_CANNOT_WRITE 1

static int complain(int status, const char *format, ...) GS_PRINTF(2);
static int complain(int status, const char *format, ...)
{
    struct gs_text text = GS_TEXT((size_t)2 * PATH_MAX);
    va_list arguments;
    va_start(arguments, format);
    gs_text_add_list(&text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "gpushim: %s\n", make_printable(text.data));
    return status;
}

static bool has_suffix(const char *path, const char *suffix)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, suffix) == 0;
}

static bool write_report(FILE *out, bool as_trace, struct log_reader *reader)
{
    static struct story story;
    static struct diagnosis diagnosis;
    static struct trace trace;
    story.keeps_timelines = !as_trace;
    trace = (struct trace){.out = out, .story = &story};
    reader->take_record = as_trace ? trace_take : story_take;
    reader->context = as_trace ? (void *)&trace : &story;
    if (as_trace)
        trace_begin(&trace);
    if (!log_reader_read(reader))
        return false;

    struct gs_text skipped = GS_TEXT(160);
    log_reader_describe_skipped(reader, &skipped);
    if (skipped.length)
        complain(0, "%s", skipped.data);
    diagnose(&diagnosis, &story);
    if (as_trace)
        trace_end(&trace, &diagnosis);
    else
        page_write(out, &story, &diagnosis, skipped.data);
    story_free(&story);
    return true;
}

static FILE *create_draft(struct gs_text *draft, const char *path)
{
    gs_text_add(draft, "%s.XXXXXX", path);
    int descriptor = mkstemp(draft->data);
    if (descriptor < 0)
        return NULL;
    mode_t mask = umask(0);
    umask(mask);
    fchmod(descriptor, 0666 & ~mask);
    return fdopen(descriptor, "w");
}

static int write_file(const char *path, struct log_reader *reader)
{
    if (log_files_include(&reader->files, path))
        return complain(EXIT_USAGE, "%s is one of the logs, and would be overwritten", path);
    struct gs_text draft = GS_TEXT(PATH_MAX + 8);
    FILE *out = create_draft(&draft, path);
    if (!out)
        return complain(EXIT_CANNOT_WRITE, "cannot write %s: %s", path, strerror(errno));
    bool is_read = write_report(out, has_suffix(path, ".json"), reader);
    bool is_whole = !ferror(out);
    if (fclose(out) == 0 && is_whole && is_read && rename(draft.data, path) == 0)
        return 0;
    int status = is_read ? complain(EXIT_CANNOT_WRITE, "cannot write %s: %s", path, strerror(errno))
                         : complain(EXIT_USAGE, "%s", reader->problem);
    unlink(draft.data);
    return status;
}

int command_report(int argc, char **argv)
{
    const char *path = NULL;
    bool takes_flags = true;
    size_t count = 0;
    for (int i = 1; i < argc; i++)
        if (!takes_flags || argv[i][0] != '-' || strcmp(argv[i], STANDARD_INPUT) == 0)
            argv[++count] = argv[i];
        else if (strcmp(argv[i], "-o") == 0)
            path = argv[++i];
        else if (strcmp(argv[i], "--") == 0)
            takes_flags = false;
        else
            return usage_of(argv[0], argv[i]);
    if (!path || !(has_suffix(path, ".html") || has_suffix(path, ".json")))
        return complain(EXIT_USAGE, "report needs -o FILE.html for a page, or -o FILE.json for a "
                                    "trace that Perfetto opens");

    struct log_reader reader = {0};
    int status = log_reader_open(&reader, argv + 1, count)
                     ? write_file(path, &reader)
                     : complain(EXIT_USAGE, "%s", reader.problem);
    log_files_free(&reader.files);
    return status;
}
