/* gpushim explain: the cause, the evidence and the next step. */
#include "../commands.h"
#include "../logs/reader.h"
#include "diagnosis.h"

#include <stdio.h>
#include <string.h>

static void print_section(FILE *out, const char *title, const struct sentences *sentences)
{
    if (sentences->count)
        fprintf(out, "\n%s\n", title);
    for (size_t i = 0; i < sentences->count; i++)
        fprintf(out, "  %s\n", sentences->text[i]);
}

static void print_text(const struct diagnosis *diagnosis, const struct log_reader *reader)
{
    printf("%s (%s).\n", cause_meaning(diagnosis->cause), cause_name(diagnosis->cause));
    print_section(stdout, "Evidence", &diagnosis->evidence);
    print_section(stdout, "Rescued", &diagnosis->rescued);
    print_section(stdout, "Next", &diagnosis->advice);
    struct gs_text skipped = GS_TEXT(160);
    log_reader_describe_skipped(reader, &skipped);
    if (skipped.length)
        printf("\n%s\n", skipped.data);
}

static json_t *as_array(const struct sentences *sentences)
{
    json_t *array = json_array();
    for (size_t i = 0; i < sentences->count; i++)
        json_array_append_new(array, json_string(sentences->text[i]));
    return array;
}

static json_t *failure_as_json(const struct process *process, const struct record *failure)
{
    if (!failure)
        return json_null();
    return json_pack("{ss ss si so ss ss ss si ss}", "run", process->identity.run, "host",
                     process->identity.host, "pid", process->identity.pid, "rank",
                     process->rank == NO_RANK ? json_null() : json_integer(process->rank),
                     "program", process->program, "api", failure->api, "call", failure->own.call,
                     "status", failure->own.status, "status_name", failure->own.status_name);
}

static void print_json(const struct diagnosis *diagnosis, const struct log_reader *reader)
{
    json_t *json =
        json_pack("{ss so so so so sI sI}", "cause", cause_name(diagnosis->cause), "evidence",
                  as_array(&diagnosis->evidence), "advice", as_array(&diagnosis->advice), "rescued",
                  as_array(&diagnosis->rescued), "failure",
                  failure_as_json(diagnosis->process, diagnosis->failure), "records",
                  (json_int_t)reader->records, "skipped_lines", (json_int_t)reader->skipped_lines);
    json_dumpf(json, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(json);
}

static void complain(struct diagnosis *diagnosis, const struct log_reader *reader)
{
    *diagnosis = (struct diagnosis){.cause = CAUSE_unknown};
    say(&diagnosis->evidence, "%s", reader->problem);
    if (!reader->files.count)
        advise_without_log(&diagnosis->advice);
    fprintf(stderr, "gpushim: %s\n", reader->problem);
    print_section(stderr, "Next", &diagnosis->advice);
}

int command_explain(int argc, char **argv)
{
    bool as_json = false, takes_flags = true;
    size_t count = 0;
    for (int i = 1; i < argc; i++)
        if (!takes_flags || argv[i][0] != '-' || strcmp(argv[i], STANDARD_INPUT) == 0)
            argv[++count] = argv[i];
        else if (strcmp(argv[i], "--json") == 0)
            as_json = true;
        else if (strcmp(argv[i], "--") == 0)
            takes_flags = false;
        else
            return usage_of(argv[0], argv[i]);

    static struct story story;
    static struct diagnosis diagnosis;
    struct log_reader reader = {.take_record = story_take, .context = &story};
    bool is_read = log_reader_open(&reader, argv + 1, count) && log_reader_read(&reader);
    if (is_read)
        diagnose(&diagnosis, &story);
    else
        complain(&diagnosis, &reader);
    if (as_json)
        print_json(&diagnosis, &reader);
    else if (is_read)
        print_text(&diagnosis, &reader);
    story_free(&story);
    log_files_free(&reader.files);
    return is_read ? 0 : EXIT_USAGE;
}
