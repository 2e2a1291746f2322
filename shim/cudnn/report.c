#include "cudnn/report.h"

#include "record/json.h"
#include "record/record.h"
#include "settings/values.h"

#include <inttypes.h>

struct description {
    char args[768];
    char brief[192];
};

static const char *pass_name(const struct gs_conv_geometry *geometry)
{
    static const char names[][16] = {"forward", "backward_data", "backward_filter"};
    return names[geometry->pass];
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
    int rank = (int)geometry->x.rank;
    gs_json_string(json, "pass", pass_name(geometry));
    gs_json_string(json, "type", type_name(&geometry->x));
    gs_json_integers(json, "x", geometry->x.dims, rank);
    gs_json_integers(json, "w", geometry->w.dims, rank);
    gs_json_integers(json, "y", geometry->y.dims, rank);
    gs_json_integers(json, "x_strides", geometry->x.strides, rank);
    gs_json_integers(json, "padding", geometry->padding, rank - 2);
    gs_json_integers(json, "stride", geometry->stride, rank - 2);
    gs_json_integers(json, "dilation", geometry->dilation, rank - 2);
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
    if (facts->algorithm >= 0) {
        gs_json_integer(&json, "algorithm", facts->algorithm);
        gs_text_add(&brief, "%salgorithm=%d", brief.length ? " " : "", facts->algorithm);
    }
    if (facts->workspace != GS_UNLIMITED)
        gs_json_size(&json, "workspace", facts->workspace);
    return (struct gs_details){.args = json.cut ? NULL : json.data,
                               .brief = brief.length ? brief.data : NULL};
}

void gs_conv_report_failure(struct gs_call *call, int status, const struct gs_conv_facts *facts)
{
    struct description description;
    struct gs_details details = describe(&description, facts);
    gs_record_failure(call, status, &details);
}

void gs_conv_report_slices(struct gs_call *call, const struct gs_conv_facts *facts, uint64_t whole,
                           struct gs_slicing slicing)
{
    struct description description;
    struct gs_details details = describe(&description, facts);
    uint64_t count = gs_divide_up((uint64_t)facts->geometry->x.dims[0], slicing.items);
    struct gs_text outcome = GS_TEXT(160), message = GS_TEXT(384);
    gs_json_size(&outcome, "workspace", whole);
    gs_json_size(&outcome, "new_workspace", slicing.workspace);
    gs_json_size(&outcome, "slices", count);
    gs_json_size(&outcome, "slice_batch", slicing.items);
    details.outcome = outcome.data;
    gs_text_add(&message,
                "convolution %s %s needs %s of workspace; running %" PRIu64 " slices of %" PRIu64,
                pass_name(facts->geometry), details.brief, gs_readable_size(whole).text, count,
                slicing.items);
    gs_record_rescue(call, GS_CONV_SLICE, message.data, &details);
}

void gs_conv_report_unsliced(struct gs_call *call, const struct gs_conv_facts *facts,
                             const char *why)
{
    struct description description;
    struct gs_details details = describe(&description, facts);
    gs_record_notice(call, "not_sliced", why, &details);
}
