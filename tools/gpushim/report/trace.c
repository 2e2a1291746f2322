#include "trace.h"

#include "../logs/accounts.h"
struct trace {
    FILE *out;
    struct digest *digest;
    bool has_events;
    int pid; /* the number of the process whose record is being written */
};

static void add_event(struct trace *trace, json_t *event)
{
    if (!event)
        return;
    fputs(trace->has_events ? ",\n" : "\n", trace->out);
    trace->has_events = true;
    /* Jansson writes to a stream one token at a time, which is several times slower. */
    char *text = json_dumps(event, JSON_COMPACT | JSON_REAL_PRECISION(15));
    fputs(text ? text : "{}", trace->out);
    free(text);
    json_decref(event);
}

static void add_counter(struct trace *trace, int device, int64_t time, const char *what,
                        uint64_t bytes)
{
    const char *name = format_into(&GS_TEXT(32), "device %d", device);
    add_event(trace,
              json_pack("{ss ss si sI s{sI}}", "ph", "C", "name", name, "pid", trace->pid, "ts",
                        (json_int_t)time, "args", what, (json_int_t)gs_min(bytes, INT64_MAX)));
}

static void add_history(struct trace *trace, const json_t *history)
{
    for (size_t i = 0; i < json_array_size(history); i++) {
        struct sample sample;
        if (!sample_read(&sample, json_array_get(history, i)))
            continue;
        add_counter(trace, sample.device, sample.time, "used", sample.peak);
        if (sample.peak > sample.used)
            add_counter(trace, sample.device, sample.time + 1, "used", sample.used);
    }
}

static void add_figures(struct trace *trace, const struct record *record)
{
    const struct gs_memory *memory = &record->memory;
    add_counter(trace, memory->device, record->time, "used", memory->used);
    if (memory->limit != GS_UNLIMITED)
        add_counter(trace, memory->device, record->time, "limit", memory->limit);
    if (memory->total)
        add_counter(trace, memory->device, record->time, "free", memory->free);
}

static void add_call(struct trace *trace, const struct record *record, const json_t *json)
{
    double duration = (double)member_size(json, "duration_ns") / 1000;
    int64_t began = member_time(json, "began");
    json_t *args = json_pack("{si}", "status", record->own.status);
    if (record->own.bytes)
        json_object_set_new(args, "bytes",
                            json_integer((json_int_t)gs_min(record->own.bytes, INT64_MAX)));
    add_event(trace,
              json_pack("{ss ss ss si sI sI sf so}", "ph", "X", "name", record->own.call, "cat",
                        record->api, "pid", trace->pid, "tid", (json_int_t)record->tid, "ts",
                        (json_int_t)(began ? began : record->time), "dur", duration, "args", args));
}

static void add_instant(struct trace *trace, const struct record *record)
{
    struct gs_text name = GS_TEXT(640);
    record_describe(record, &name);
    add_event(trace,
              json_pack("{ss ss ss ss si sI sI s{sI ss}}", "ph", "i", "s", "t", "name", name.data,
                        "cat", record->is_probe ? "probe" : record->event, "pid", trace->pid, "tid",
                        (json_int_t)record->tid, "ts", (json_int_t)record->time, "args", "count",
                        (json_int_t)gs_min(record->count, INT64_MAX), "caller", record->caller));
}

static void take_record(const json_t *json, void *context)
{
    struct trace *trace = context;
    struct record record;
    int known = trace->digest->process_count;
    const struct process *process = digest_add(trace->digest, json, &record);
    /* Real pids repeat from host to host, so a process goes by its number and is named by its pid.
     */
    trace->pid = process->number;
    if (process->number > known)
        add_event(trace, json_pack("{ss ss si s{ss}}", "ph", "M", "name", "process_name", "pid",
                                   trace->pid, "args", "name", PROCESS_NAME(process)));
    add_history(trace, json_object_get(json, "history"));
    if (record.has_used && record.memory.device >= 0)
        add_figures(trace, &record);
    if (record_is(&record, "call"))
        add_call(trace, &record, json);
    else if (record_is(&record, "failure") || record_is(&record, "rescue") ||
             record_is(&record, "notice"))
        add_instant(trace, &record);
}

bool trace_write(FILE *out, struct log_reader *reader, struct digest *digest)
{
    static struct diagnosis diagnosis;
    struct trace trace = {.out = out, .digest = digest};
    fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[", out);
    if (!log_reader_read(reader, take_record, &trace))
        return false;
    accounts_add(digest, reader->run);
    digest->damaged = reader->damaged;
    diagnose(&diagnosis, digest);
    fprintf(out, "\n],\"otherData\":{\"cause\":\"%s\"}}\n", diagnosis.name);
    return true;
}
