/* gpushim explain: the cause, the evidence and the next step. diagnosis.h says how to add a cause.
 */
#include "../commands.h"
#include "../logs/reader.h"
#include "diagnosis.h"

#include <string.h>

static void print_text(const struct diagnosis *diagnosis, const struct log_reader *reader)
{
    if (diagnosis->cause == CAUSE_none)
        printf("%s.\n", diagnosis->meaning);
    else
        printf("%s (%s).\n", diagnosis->meaning, diagnosis->name);
    if (diagnosis->pattern_name)
        printf("%s (%s).\n", diagnosis->pattern_meaning, diagnosis->pattern_name);
    print_sentences(stdout, "Evidence", &diagnosis->evidence);
    print_sentences(stdout, "Rescued", &diagnosis->rescued);
    print_sentences(stdout, "Next", &diagnosis->advice);
    if (*reader->skipped)
        printf("\n%s\n", reader->skipped);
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

static json_t *place_as_json(const struct place *place)
{
    return *place->file ? json_pack("{ss si ss}", "file", place->file, "line", place->line,
                                    "function", place->function)
                        : json_null();
}

static json_t *size_if(bool is_known, uint64_t bytes)
{
    return is_known ? json_integer((json_int_t)gs_min(bytes, INT64_MAX)) : json_null();
}

static json_t *memory_as_json(const struct diagnosis *diagnosis)
{
    const struct circumstances *seen = &diagnosis->circumstances;
    return json_pack("{so so so so}", "live", size_if(seen->has_figures, seen->live), "cached",
                     size_if(seen->has_figures, seen->cached), "outside",
                     size_if(seen->has_figures, diagnosis->outside), "peak",
                     size_if(true, diagnosis->peak));
}

static json_t *holders_as_json(const struct circumstances *seen)
{
    json_t *array = json_array();
    for (const struct holder *each = seen->holders; each < seen->holders + seen->holder_count;
         each++)
        json_array_append_new(
            array, json_pack("{si ss ss? so ss}", "pid", each->pid, "program", each->program,
                             "user", holder_user(each, &GS_TEXT(64)), "bytes",
                             size_if(true, each->bytes), "relation", each->relation));
    return array;
}

static json_t *suggestions_as_json(const struct diagnosis *diagnosis)
{
    json_t *array = json_array();
    for (size_t i = 0; i < diagnosis->suggestion_count; i++) {
        struct suggestion each = diagnosis->suggestions[i];
        json_t *flags = json_array(), *variables = json_object();
        for (char *rest, *word = strtok_r(each.flags, " ", &rest); word;
             word = strtok_r(NULL, " ", &rest))
            json_array_append_new(flags, json_string(word));
        if (each.variable)
            json_object_set_new(variables, each.variable, json_string(each.value));
        json_array_append_new(array, json_pack("{so so}", "flags", flags, "env", variables));
    }
    return array;
}

static void print_json(const struct diagnosis *diagnosis, const struct log_reader *reader)
{
    print_json_line(json_pack(
        "{ss ss? so so so so so so so so sI sI}", "cause", diagnosis->name, "pattern",
        diagnosis->pattern_name, "where", place_as_json(&diagnosis->circumstances.place), "memory",
        memory_as_json(diagnosis), "holders", holders_as_json(&diagnosis->circumstances), "try",
        suggestions_as_json(diagnosis), "evidence", as_array(&diagnosis->evidence), "advice",
        as_array(&diagnosis->advice), "rescued", as_array(&diagnosis->rescued), "failure",
        failure_as_json(diagnosis->process, diagnosis->failure), "records",
        (json_int_t)reader->records, "skipped_lines", (json_int_t)reader->skipped_lines));
}

/* With nothing to read, --json still prints an object, which holds the problem. */
static void complain(struct diagnosis *diagnosis, const struct log_reader *reader)
{
    *diagnosis = (struct diagnosis){.cause = CAUSE_unknown, .name = "unknown"};
    say(&diagnosis->evidence, "%s", reader->problem);
    if (!reader->files.count) {
        say(&diagnosis->advice,
            "No job has started CUDA under gpushim here, as far as its accounts go back.");
        say(&diagnosis->advice,
            "To see whether gpushim reached the job at all: gpushim doctor -- COMMAND");
    }
    fprintf(stderr, "gpushim: %s\n", reader->problem);
    print_sentences(stderr, "Next", &diagnosis->advice);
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

    static struct digest digest;
    static struct diagnosis diagnosis;
    struct log_reader reader = {0};
    bool is_read = log_reader_open(&reader, argv + 1, count) && log_reader_digest(&reader, &digest);
    if (is_read)
        diagnose(&diagnosis, &digest);
    else
        complain(&diagnosis, &reader);
    if (as_json)
        print_json(&diagnosis, &reader);
    else if (is_read)
        print_text(&diagnosis, &reader);
    digest_free(&digest);
    log_files_free(&reader.files);
    return is_read ? 0 : EXIT_USAGE;
}
