#include "cudnn/report.h"

#include "base/numbers.h"
#include "logformat/json.h"
#include "record/record.h"
#include "settings/settings.h"
#include "vendor/cudnn.h"

#include <inttypes.h>
#include <stdatomic.h>

struct description {
    char args[1024];
    char brief[192];
};

static const char *pass_name(const struct gs_conv_geometry *geometry)
{
    static const char names[][16] = {"forward", "backward_data", "backward_filter"};
    return names[geometry->pass];
}

static const char *method_kind(const struct gs_conv_facts *facts)
{
    return facts->is_backend ? "engine" : "algorithm";
}

static const char *type_name(const struct gs_tensor *tensor)
{
    switch (tensor->type) {
    case CUDNN_DATA_FLOAT:
        return "float";
    case CUDNN_DATA_DOUBLE:
        return "double";
    case CUDNN_DATA_HALF:
        return "half";
    case CUDNN_DATA_BFLOAT16:
        return "bfloat16";
    default:
        return "other";
    }
}

static void add_geometry(struct gs_text *json, const struct gs_conv_geometry *geometry)
{
    int rank = (int)geometry->x.rank, spatial = (int)geometry->spatial;
    gs_json_string(json, "pass", pass_name(geometry));
    gs_json_string(json, "type", type_name(&geometry->x));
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

static struct gs_details describe(struct description *description,
                                  const struct gs_conv_facts *facts)
{
    *description = (struct description){"", ""};
    struct gs_text json = {.data = description->args, .capacity = sizeof description->args};
    struct gs_text brief = {.data = description->brief, .capacity = sizeof description->brief};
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

/* A search tries graphs, engines and plans. A malformed tensor, operation or pack is no part of
 * one. */
static bool is_mistake(int status, int descriptor)
{
    bool is_searched = descriptor == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR ||
                       (descriptor >= CUDNN_BACKEND_ENGINE_DESCRIPTOR &&
                        descriptor <= CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    return descriptor && !is_searched && gs_cudnn_is_bad_parameter(status);
}

void gs_conv_report_failure(struct gs_call *call, int status, const struct gs_conv_facts *facts)
{
    struct description description;
    struct gs_details details = describe(&description, facts);
    details.is_never_routine = is_mistake(status, facts->descriptor);
    gs_record_failure(call, status, &details);
}

static void add_substitute(struct gs_text *outcome, struct gs_text *message,
                           const struct gs_conv_facts *facts, int method)
{
    gs_json_integer(outcome, facts->is_backend ? "new_engine" : "new_algorithm", method);
    gs_text_add(message, "; choosing %s %d", method_kind(facts), method);
}

static void add_slices(struct gs_text *outcome, struct gs_text *message, uint64_t batch,
                       uint64_t samples)
{
    uint64_t count = gs_divide_up(batch, samples);
    gs_json_size(outcome, "slices", count);
    gs_json_size(outcome, "slice_batch", samples);
    gs_text_add(message, "; running %" PRIu64 " slices of %" PRIu64, count, samples);
}

void gs_conv_report_rescue(struct gs_call *call, const struct gs_conv_facts *facts,
                           const struct gs_conv_change *change)
{
    struct description description;
    struct gs_details details = describe(&description, facts);
    struct gs_text outcome = GS_TEXT(224), message = GS_TEXT(384);
    gs_json_size(&outcome, "workspace", change->whole);
    gs_json_size(&outcome, "new_workspace", change->slicing.workspace);
    gs_text_add(&message, "convolution %s %s ", pass_name(facts->geometry), details.brief);
    if (change->was_refused) {
        gs_json_raw(&outcome, "retried", "true");
        gs_text_add(&message, "was refused for memory");
    } else {
        gs_text_add(&message, "needs %s of workspace", gs_readable_size(change->whole).text);
    }

    /* Two entries of a list can differ only in math type or knobs. */
    bool substitutes = change->method != facts->method || !change->slicing.items;
    if (substitutes)
        add_substitute(&outcome, &message, facts, change->method);
    if (change->is_less_exact) {
        gs_json_raw(&outcome, "less_exact", "true");
        gs_text_add(&message, ", which is less deterministic or precise");
    }
    if (change->loses_tensor_cores) {
        gs_json_raw(&outcome, "no_tensor_cores", "true");
        gs_text_add(&message, ", without tensor cores");
    }
    if (change->slicing.items)
        add_slices(&outcome, &message, gs_conv_batch(facts->geometry), change->slicing.items);
    details.outcome = outcome.data;
    gs_record_rescue(call, substitutes ? GS_CONV_ALGORITHM : GS_CONV_SLICE, message.data, &details);
}

void gs_conv_report_promotion(struct gs_call *call, const struct gs_conv_geometry *geometry,
                              bool is_backend, const struct gs_conv_promotion *promotion)
{
    struct gs_conv_facts facts = {geometry, promotion->overtaken, GS_UNLIMITED,
                                  .is_backend = is_backend};
    if (promotion->is_set)
        gs_conv_report_rescue(call, &facts, &promotion->change);
}

static void notice(struct gs_call *call, const struct gs_conv_facts *facts, const char *reason,
                   const char *why)
{
    struct description description;
    struct gs_details details = describe(&description, facts);
    gs_record_notice(call, reason, why, &details);
}

void gs_conv_report_unsliced(struct gs_call *call, const struct gs_conv_facts *facts,
                             const char *why)
{
    notice(call, facts, "not_sliced", why);
}

void gs_conv_report_unrepeated(struct gs_call *call, const struct gs_conv_facts *facts)
{
    notice(call, facts, "not_repeated", "its beta is not 0, or its output is one of its inputs");
}

/* We caused this failure, so it is explained even where its status would count as routine. */
void gs_conv_report_refusal(struct gs_call *call, const struct gs_conv_facts *facts,
                            const char *why)
{
    struct gs_text message = GS_TEXT(256);
    gs_text_add(&message, "%s; conv_workspace=unlimited keeps plans whole", why);
    notice(call, facts, "sliced_plan", message.data);
    static atomic_flag is_said = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&is_said))
        gs_say(GS_NORMAL, "a cuDNN call was refused: %s", message.data);
}
