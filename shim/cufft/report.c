#include "cufft/report.h"

#include "cufft/split.h"
#include "logformat/json.h"

#include <inttypes.h>

static const char *type_name(const struct gs_fft_shape *shape)
{
    static const char names[2][3][4] = {{"C2C", "R2C", "C2R"}, {"Z2Z", "D2Z", "Z2D"}};
    return names[shape->precision == GS_FFT_DOUBLE][shape->kind];
}

static const char *precision_name(const struct gs_fft_shape *shape)
{
    static const char names[][9] = {"single", "double", "half", "bfloat16"};
    return names[shape->precision];
}

static void add_layouts(struct gs_text *json, const struct gs_fft_shape *shape)
{
    static const char keys[2][3][8] = {{"inembed", "istride", "idist"},
                                       {"onembed", "ostride", "odist"}};
    for (int side = GS_FFT_IN; side <= GS_FFT_OUT; side++) {
        gs_json_integers(json, keys[side][0], shape->layout[side].embed, shape->rank);
        gs_json_integer(json, keys[side][1], shape->layout[side].stride);
        gs_json_integer(json, keys[side][2], shape->layout[side].dist);
    }
}

static struct gs_details describe(struct gs_fft_text *text, const struct gs_fft_shape *shape,
                                  bool typed)
{
    struct gs_text json = {.data = text->args, .capacity = sizeof text->args};
    struct gs_text brief = {.data = text->brief, .capacity = sizeof text->brief};
    gs_json_integers(&json, "n", shape->n, shape->rank);
    gs_json_integer(&json, "batch", shape->batch);
    if (typed) {
        gs_json_string(&json, "type", type_name(shape));
        gs_json_string(&json, "precision", precision_name(shape));
        if (!gs_fft_type(shape))
            gs_text_add(&brief, "%s ", precision_name(shape));
        gs_text_add(&brief, "%s ", type_name(shape));
    }
    if (shape->advanced)
        add_layouts(&json, shape);
    for (int axis = 0; axis < shape->rank; axis++)
        gs_text_add(&brief, "%s%lld", axis ? "x" : "n=", shape->n[axis]);
    gs_text_add(&brief, "%sbatch=%lld", shape->rank ? " " : "", shape->batch);
    return (struct gs_details){.args = text->args, .brief = text->brief};
}

void gs_fft_report_request(struct gs_call *call, int status, const struct gs_fft_request *request,
                           bool missed_a_rescue)
{
    struct gs_fft_shape shape = {.batch = request->batch};
    if (request->n && request->rank > 0 && request->rank <= GS_FFT_MAX_RANK)
        shape.rank = request->rank;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.n[axis] = gs_fft_request_entry(request, request->n, axis);
    bool typed = gs_fft_read_type(request, &shape);
    struct gs_fft_text text;
    struct gs_details details = describe(&text, &shape, typed);
    if (missed_a_rescue)
        gs_record_notice(call, "not_split",
                         "its handle or its layout is not understood, as with a single NULL embed",
                         &details);
    if (status != CUFFT_SUCCESS)
        gs_record_failure(call, status, &details);
}

struct gs_details gs_fft_describe(const struct gs_fft_plan *plan, struct gs_fft_text *text)
{
    return plan && plan->has_shape ? describe(text, &plan->shape, true) : (struct gs_details){0};
}

void gs_fft_report_failure(struct gs_call *call, int status, const struct gs_fft_plan *plan)
{
    struct gs_fft_text text;
    struct gs_details details = gs_fft_describe(plan, &text);
    gs_record_failure(call, status, &details);
}

void gs_fft_report_success(const struct gs_call *call, const struct gs_fft_plan *plan)
{
    struct gs_fft_text text;
    struct gs_details details = gs_fft_describe(plan, &text);
    gs_record_success(call, &details);
}

static void explain_schedule(struct gs_text *message, const struct gs_fft_plan *plan)
{
    const struct gs_fft_schedule *schedule = &plan->split->schedule;
    uint64_t execs = gs_fft_exec_count(schedule);
    if (gs_fft_is_by_axis(plan, schedule))
        gs_text_add(message, "running it axis by axis, in %" PRIu64 " slices", execs);
    else
        gs_text_add(message, "running %" PRIu64 " slices of %" PRIu64, execs,
                    schedule->passes[0].slicing.items);
}

void gs_fft_report_split(struct gs_call *call, const struct gs_fft_plan *plan, uint64_t whole,
                         int after)
{
    const struct gs_fft_schedule *schedule = &plan->split->schedule;
    struct gs_fft_text text;
    struct gs_details details = gs_fft_describe(plan, &text);
    struct gs_text outcome = GS_TEXT(160), message = GS_TEXT(176);
    gs_text_add(&message, "FFT %s ", details.brief);
    if (whole != GS_UNLIMITED)
        gs_json_size(&outcome, "workspace", whole);
    if (after)
        gs_json_integer(&outcome, "after_status", after);
    if (after || whole == GS_UNLIMITED)
        gs_text_add(&message, "could not be planned for lack of memory; ");
    else
        gs_text_add(&message, "needs %s of work area; ", gs_readable_size(whole).text);
    explain_schedule(&message, plan);

    gs_json_size(&outcome, "new_workspace",
                 plan->split->own_area.serial ? plan->split->workspace : plan->split->told);
    gs_json_size(&outcome, "slices", gs_fft_exec_count(schedule));
    if (gs_fft_is_by_axis(plan, schedule))
        gs_json_raw(&outcome, "by_axis", "true");
    else
        gs_json_size(&outcome, "slice_batch", schedule->passes[0].slicing.items);
    details.outcome = outcome.data;
    gs_record_rescue(call, GS_FFT_SPLIT, message.data, &details);
}

void gs_fft_report_notice(struct gs_call *call, const struct gs_fft_plan *plan, const char *reason,
                          const char *message)
{
    struct gs_fft_text text;
    struct gs_details details = gs_fft_describe(plan, &text);
    gs_record_notice(call, reason, message, &details);
}
