#include "cudnn/log.h"

#include "logformat/json.h"
#include "record/record.h"
#include "vendor/cudnn.h"

#include <inttypes.h>

static const char pass_names[][16] = {"forward", "backward_data", "backward_filter"};

static const char *method_kind(const struct gs_conv_facts *facts)
{
    return facts->is_backend ? "engine" : "algorithm";
}

static void add_geometry(struct gs_text *json, const struct gs_conv_geometry *geometry)
{
    static const char type_names[][12] = {[CUDNN_DATA_FLOAT] = "float",
                                          [CUDNN_DATA_DOUBLE] = "double",
                                          [CUDNN_DATA_HALF] = "half",
                                          [CUDNN_DATA_BFLOAT16] = "bfloat16"};
    size_t type = (size_t)geometry->x.type;
    bool is_named = type < GS_COUNT(type_names) && type_names[type][0];
    int rank = (int)geometry->x.rank, spatial = (int)geometry->spatial;
    gs_json_string(json, "pass", pass_names[geometry->pass]);
    gs_json_string(json, "type", is_named ? type_names[type] : "other");
    gs_json_integers(json, "x", geometry->x.dims, rank);
    gs_json_integers(json, "w", geometry->w.dims, (int)geometry->w.rank);
    gs_json_integers(json, "y", geometry->y.dims, (int)geometry->y.rank);
    gs_json_integers(json, "x_strides", geometry->x.strides, rank);
    gs_json_integers(json, "padding", geometry->padding, spatial);
    gs_json_integers(json, "stride", geometry->stride, spatial);
    gs_json_integers(json, "dilation", geometry->dilation, spatial);
    gs_json_integer(json, "groups", geometry->groups);
}

static void add_dims(struct gs_text *brief, const char *label, const struct gs_tensor *tensor)
{
    for (int axis = 0; axis < tensor->rank; axis++)
        gs_text_add(brief, "%s%lld", axis ? "x" : label, tensor->dims[axis]);
}

/*
 * The details point into two buffers that live as long as the caller's block. They hold any shape
 * whose numbers fit in 32 bits.
 */
#define DESCRIBE(facts) describe(facts, GS_TEXT(624), GS_TEXT(160))

static struct gs_details describe(const struct gs_conv_facts *facts, struct gs_text json,
                                  struct gs_text brief)
{
    if (facts->geometry) {
        add_geometry(&json, facts->geometry);
        add_dims(&brief, "x=", &facts->geometry->x);
        add_dims(&brief, " w=", &facts->geometry->w);
    }
    if (facts->method != GS_NO_METHOD) {
        gs_json_integer(&json, method_kind(facts), facts->method);
        gs_text_add(&brief, "%s%s=%d", brief.length ? " " : "", method_kind(facts), facts->method);
    }
    if (facts->descriptor)
        gs_json_integer(&json, "descriptor", facts->descriptor);
    if (facts->attribute)
        gs_json_integer(&json, "attribute", facts->attribute);
    if (facts->workspace != GS_UNLIMITED)
        gs_json_size(&json, "workspace", facts->workspace);
    return (struct gs_details){.args = json.cut || !json.length ? NULL : json.data,
                               .brief = brief.length ? brief.data : NULL};
}

/*
 * Frameworks try graphs, engines and plans until one works, so those failures may be routine. A bad
 * parameter in a tensor, an operation or a variant pack is always the program's mistake.
 */
void gs_conv_log_failure(struct gs_call *call, int status, const struct gs_conv_facts *facts)
{
    bool is_tried = facts->descriptor == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR ||
                    (facts->descriptor >= CUDNN_BACKEND_ENGINE_DESCRIPTOR &&
                     facts->descriptor <= CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    struct gs_details details = DESCRIBE(facts);
    details.is_never_routine = facts->descriptor && !is_tried && gs_cudnn_is_bad_parameter(status);
    gs_record_failure(call, status, &details);
}

GS_OWN_FRAME static void log_change(struct gs_call *call, const struct gs_conv_facts *facts,
                                    const struct gs_conv_change *change, struct gs_details details)
{
    struct gs_text outcome = GS_TEXT(224), message = GS_TEXT(384);
    gs_json_size(&outcome, "workspace", change->whole);
    gs_json_size(&outcome, "new_workspace", change->slicing.workspace);
    gs_text_add(&message, "convolution %s %s ", pass_names[facts->geometry->pass], details.brief);
    if (change->was_refused) {
        gs_json_raw(&outcome, "retried", "true");
        gs_text_add(&message, "was refused for memory");
    } else {
        gs_text_add(&message, "needs %s of workspace", gs_readable_size(change->whole).text);
    }

    /* With no slices it is a substitution, though perhaps only of the math type or the knobs. */
    uint64_t samples = change->slicing.items;
    bool substitutes = change->method != facts->method || !samples;
    if (substitutes) {
        gs_json_integer(&outcome, facts->is_backend ? "new_engine" : "new_algorithm",
                        change->method);
        gs_text_add(&message, "; choosing %s %d", method_kind(facts), change->method);
    }
    if (change->is_less_exact) {
        gs_json_raw(&outcome, "less_exact", "true");
        gs_text_add(&message, ", which is less deterministic or precise");
    }
    if (change->loses_tensor_cores) {
        gs_json_raw(&outcome, "no_tensor_cores", "true");
        gs_text_add(&message, ", without tensor cores");
    }
    if (samples) {
        uint64_t count = gs_divide_up(gs_conv_batch(facts->geometry), samples);
        gs_json_size(&outcome, "slices", count);
        gs_json_size(&outcome, "slice_batch", samples);
        gs_text_add(&message, "; running %" PRIu64 " slices of %" PRIu64, count, samples);
    }
    details.outcome = outcome.data;
    gs_record_rescue(call, substitutes ? GS_CONV_ALGORITHM : GS_CONV_SLICE, message.data, &details);
}

void gs_conv_log_rescue(struct gs_call *call, const struct gs_conv_facts *facts,
                        const struct gs_conv_change *change)
{
    log_change(call, facts, change, DESCRIBE(facts));
}

void gs_conv_log_notice(struct gs_call *call, const struct gs_conv_facts *facts, const char *reason,
                        const char *why)
{
    struct gs_details details = DESCRIBE(facts);
    gs_record_notice(call, reason, why, &details);
}

struct gs_substitution gs_substitution_at(const struct gs_conv_geometry *geometry,
                                          const struct gs_ranking *ranking, const int *order,
                                          int place)
{
    int overtaken = gs_conv_overtaken(ranking, order, place);
    if (overtaken < 0)
        return (struct gs_substitution){0};
    const struct gs_candidate *was = &ranking->candidates[overtaken];
    const struct gs_candidate *is = &ranking->candidates[order[place]];
    struct gs_conv_change change = {
        was->workspace, is->method, .slicing.workspace = is->workspace,
        .is_less_exact = gs_conv_exactness(geometry, was->notes, is->notes) == GS_LESS_EXACT,
        .loses_tensor_cores = gs_loses_tensor_cores(was->notes, is->notes)};
    return (struct gs_substitution){true, was->method, change};
}

void gs_conv_log_substitution(struct gs_call *call, const struct gs_conv_geometry *geometry,
                              bool is_backend, const struct gs_substitution *substitution)
{
    struct gs_conv_facts facts = {geometry, substitution->replaced, GS_UNLIMITED,
                                  .is_backend = is_backend};
    if (substitution->is_set)
        gs_conv_log_rescue(call, &facts, &substitution->change);
}
