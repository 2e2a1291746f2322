/* gpushim report: a page or a trace, which appears whole or not at all. */
#include "../commands.h"
#include "page.h"
#include "trace.h"

#include <string.h>
#include <unistd.h>

#define EXIT_CANNOT_WRITE 1

static int complain(int status, char *message)
{
    fprintf(stderr, "gpushim: %s\n", make_printable(message));
    return status;
}

static bool has_suffix(const char *path, const char *suffix)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, suffix) == 0;
}

static bool write_report(FILE *out, bool as_trace, struct log_reader *reader)
{
    static struct digest digest;
    static struct diagnosis diagnosis;
    digest.keeps_timelines = !as_trace;
    if (!(as_trace ? trace_write(out, reader, &digest) : log_reader_digest(reader, &digest)))
        return false;
    if (*reader->skipped)
        complain(0, reader->skipped);
    if (!as_trace) {
        diagnose(&diagnosis, &digest);
        page_write(out, &digest, &diagnosis, reader->skipped);
    }
    digest_free(&digest);
    return true;
}

/* The draft is renamed once it is whole. It gets the mode of an ordinary new file. */
static FILE *create_draft(char *template)
{
    int descriptor = mkstemp(template);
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
        return complain(EXIT_USAGE,
                        FORMAT("%s is one of the logs, and would be overwritten", path));
    char *draft = FORMAT("%s.XXXXXX", path);
    FILE *out = create_draft(draft);
    if (!out)
        return complain(EXIT_CANNOT_WRITE, FORMAT("cannot write %s: %m", path));
    bool is_read = write_report(out, has_suffix(path, ".json"), reader);
    bool is_whole = !ferror(out);
    if (fclose(out) == 0 && is_whole && is_read && rename(draft, path) == 0)
        return 0;
    int status = is_read ? complain(EXIT_CANNOT_WRITE, FORMAT("cannot write %s: %m", path))
                         : complain(EXIT_USAGE, reader->problem);
    unlink(draft);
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
        return complain(EXIT_USAGE, FORMAT("report needs -o FILE.html for a page, or -o FILE.json "
                                           "for a trace that Perfetto opens"));

    struct log_reader reader = {0};
    int status = log_reader_open(&reader, argv + 1, count) ? write_file(path, &reader)
                                                           : complain(EXIT_USAGE, reader.problem);
    log_files_free(&reader.files);
    return status;
}
