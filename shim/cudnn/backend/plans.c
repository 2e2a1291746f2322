/*
 * Under a set size a plan is sliced when it is finalized. Under `auto` that waits until the program
 * asks for its size, so that a plan that stays whole costs no call of ours. It is announced only if
 * it runs, since programs build plans that they never use. A plan that runs without having been
 * asked has a workspace that was sized by another, and is sliced then if that one was.
 */
#include "cudnn/backend/plans.h"

#include "base/caller.h"
#include "cudnn/backend/table.h"
#include "cudnn/last_error.h"
#include "cudnn/sizing.h"

/* The program's own configuration is the second choice, as another thread could destroy it. */
static void *config_of(struct gs_build *build, const struct gs_descriptor *plan)
{
    struct gs_descriptor config;
    void *fetched =
        gs_build_fetch(build, plan->self.address, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG,
                       CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    if (fetched || !gs_table_read_reference(plan->work.config, &config))
        return fetched;
    build->status = CUDNN_STATUS_SUCCESS;
    return config.self.address;
}

static bool read_plan(struct gs_recipe *recipe, const struct gs_descriptor *plan)
{
    void *config = config_of(&recipe->fetched, plan);
    if (plan->work.plan_has_device)
        recipe->target.device = gs_build_fetch(&recipe->fetched, plan->self.address,
                                               CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP,
                                               CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
    return gs_recipe_read(recipe, config, plan->work.has_device);
}

/*
 * XLA stores an engine's size with its compiled code, perhaps on disk. It later builds the plan
 * again, perhaps without gpushim, and runs it in the stored size without asking.
 */
bool gs_backend_may_change_sizes(void)
{
    return !(gs_loaded_frameworks() & (GS_TENSORFLOW | GS_JAX) &&
             gs_presumed_framework() & (GS_TENSORFLOW | GS_JAX));
}

static struct gs_allowance allowance_of(const struct gs_recipe *recipe, uint64_t whole)
{
    struct gs_workspace workspace = gs_recipe_workspace(recipe);
    struct gs_allowance allowance = gs_allowance_for(&workspace, whole);
    if (whole > allowance.most && !allowance.is_threshold &&
        gs_caller_may_keep_sizes(workspace.use))
        allowance.aim =
            gs_max(allowance.aim, gs_table_largest_sharer(&recipe->operation.geometry, whole));
    return allowance;
}

struct rebuilt {
    struct gs_sliced_plan *slices; /* or NULL */
    bool is_too_large;             /* unsliced */
};

enum occasion {
    TO_TELL,
    TO_RUN_UNASKED
};

static struct rebuilt slice_recipe(struct gs_recipe *recipe, uint64_t whole, enum occasion occasion)
{
    struct gs_workspace workspace = gs_recipe_workspace(recipe);
    struct gs_allowance allowance = occasion == TO_TELL
                                        ? allowance_of(recipe, whole)
                                        : gs_threshold_of(gs_told_least(&workspace));
    struct rebuilt rebuilt = {gs_sliced_plan_build(recipe, whole, allowance),
                              whole > allowance.most};
    if (rebuilt.slices && occasion == TO_TELL) {
        gs_conv_note_told(&workspace, rebuilt.slices->slicing);
    } else if (rebuilt.slices && rebuilt.slices->slicing.workspace > allowance.most) {
        gs_sliced_plan_release(rebuilt.slices);
        rebuilt.slices = NULL;
    }
    return rebuilt;
}

/* Takes a plan or a configuration of one plain convolution. */
static struct rebuilt read_and_slice(struct gs_call *call, const struct gs_descriptor *from,
                                     uint64_t whole, enum occasion occasion)
{
    struct rebuilt rebuilt = {0};
    struct gs_recipe recipe;
    gs_cudnn_begin_probing(call->library);
    gs_recipe_begin(&recipe, call->library, &from->work);
    if (from->type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR
            ? read_plan(&recipe, from)
            : gs_recipe_read(&recipe, from->self.address, from->work.has_device))
        rebuilt = slice_recipe(&recipe, whole, occasion);
    else
        rebuilt.is_too_large = true;
    gs_build_release(&recipe.fetched);
    gs_cudnn_end_probing(call->library);
    gs_call_forget_nested(call);
    return rebuilt;
}

static struct gs_workspace workspace_of(const struct gs_call *call,
                                        const struct gs_descriptor *descriptor)
{
    return gs_conv_workspace_of(GS_FOR_BACKEND_CONVOLUTION, call->library->major,
                                &descriptor->work.operation.geometry);
}

static bool can_be_sliced(const struct gs_descriptor *descriptor)
{
    return gs_descriptor_is_plain(descriptor) &&
           !gs_conv_obstacle(&descriptor->work.operation.geometry) && gs_backend_may_change_sizes();
}

/* Its engine is read only if it may have to be sliced. */
static struct rebuilt rebuild(struct gs_call *call, const struct gs_descriptor *from,
                              uint64_t whole)
{
    if (whole == GS_UNLIMITED || !gs_descriptor_geometry(from) ||
        !gs_workspace_may_be_cut(GS_FOR_BACKEND_CONVOLUTION, whole))
        return (struct rebuilt){0};
    struct gs_workspace workspace = workspace_of(call, from);
    bool is_too_large = whole > gs_allowance_for(&workspace, whole).most;
    if ((is_too_large || gs_told_slices_of_shape(&workspace)) && can_be_sliced(from))
        return read_and_slice(call, from, whole, TO_TELL);
    return (struct rebuilt){NULL, is_too_large};
}

static void note_whole(const struct gs_call *call, const struct gs_descriptor *descriptor,
                       uint64_t whole)
{
    if (!gs_descriptor_geometry(descriptor) || whole <= GS_PAGE_BYTES)
        return;
    struct gs_workspace workspace = workspace_of(call, descriptor);
    gs_note_whole_size(&workspace, whole);
}

static struct gs_engine engine_of(struct gs_library *library, const struct gs_descriptor *plan)
{
    struct gs_engine engine = {.index = GS_NO_METHOD};
    if (plan->type != CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR || !plan->is_finalized)
        return engine;
    struct gs_build build = {.library = library};
    gs_cudnn_begin_probing(library);
    void *config = config_of(&build, plan);
    gs_build_read_engine(&build,
                         gs_build_fetch(&build, config, CUDNN_ATTR_ENGINECFG_ENGINE,
                                        CUDNN_BACKEND_ENGINE_DESCRIPTOR),
                         &engine);
    gs_build_release(&build);
    gs_cudnn_end_probing(library);
    return engine;
}

static struct gs_conv_facts facts_of(struct gs_library *library,
                                     const struct gs_descriptor *descriptor)
{
    return gs_backend_facts(gs_descriptor_geometry(descriptor),
                            (int)engine_of(library, descriptor).index);
}

static void report_whole(struct gs_call *call, const struct gs_descriptor *plan, uint64_t whole)
{
    struct gs_engine engine = engine_of(call->library, plan);
    struct gs_conv_geometry geometry = plan->work.operation.geometry;
    geometry.math_type = gs_engine_math_type(&engine);
    struct gs_conv_facts facts = gs_backend_facts(&geometry, (int)engine.index);
    facts.workspace = whole;
    const char *why = gs_conv_why_unsliced(&geometry);
    if (!gs_backend_may_change_sizes())
        why = "TensorFlow and JAX store a plan's size with their compiled code, and may later run "
              "the whole plan in it";
    else if (!gs_descriptor_is_plain(plan))
        why = "its graph is fused, dynamic or unfamiliar";
    gs_conv_report_unsliced(call, &facts, why);
}

void gs_plan_announce(struct gs_call *call, const struct gs_sliced_plan *slices)
{
    if (atomic_exchange((atomic_bool *)&slices->is_announced, true))
        return;
    struct gs_conv_facts facts = gs_backend_facts(&slices->operation.geometry, slices->engine);
    gs_conv_report_rescue(
        call, &facts,
        &(struct gs_conv_change){slices->whole, slices->engine, .slicing = slices->slicing});
}

static uint64_t promise_for(const struct gs_descriptor *plan)
{
    struct gs_descriptor config;
    return gs_table_read_reference(plan->work.config, &config) ? config.work.least_promised
                                                               : plan->work.least_promised;
}

/* Execute gets no size, so a plan that needs more than was told for it must not run. */
static int break_promise(struct gs_call *call, const struct gs_descriptor *plan)
{
    struct gs_conv_facts facts = facts_of(call->library, plan);
    gs_conv_report_refusal(call, &facts,
                           "the slices whose size was told for it could not be built again");
    return gs_backend_failed(call, gs_cudnn_not_supported(call->library), plan->self.address, 0);
}

static uint64_t whole_size(struct gs_library *library, void *plan)
{
    gs_cudnn_begin_probing(library);
    uint64_t whole = gs_backend_workspace(library, plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
    gs_cudnn_end_probing(library);
    return whole;
}

static void settle(struct gs_call *call, const struct gs_descriptor *plan, uint64_t whole,
                   struct rebuilt rebuilt)
{
    struct gs_sliced_plan *slices = rebuilt.slices;
    if (!gs_table_settle(plan->self, slices ? slices->slicing.workspace : whole, slices))
        gs_sliced_plan_release(slices);
    else if (slices && !gs_conv_is_auto())
        gs_plan_announce(call, slices);
    else if (!slices && rebuilt.is_too_large)
        report_whole(call, plan, whole);
    else if (!slices && whole != GS_UNLIMITED)
        note_whole(call, plan, whole);
}

static int settle_at_once(struct gs_call *call, const struct gs_descriptor *plan)
{
    uint64_t whole = whole_size(call->library, plan->self.address), promise = promise_for(plan);
    struct rebuilt rebuilt = rebuild(call, plan, whole);
    /* The configuration has built these slices once, so their failure may be a passing one. */
    if (!rebuilt.slices && whole > promise) {
        whole = whole_size(call->library, plan->self.address);
        rebuilt = rebuild(call, plan, whole);
    }
    if ((rebuilt.slices ? rebuilt.slices->slicing.workspace : whole) > promise) {
        gs_sliced_plan_release(rebuilt.slices);
        return break_promise(call, plan);
    }
    settle(call, plan, whole, rebuilt);
    return CUDNN_STATUS_SUCCESS;
}

int gs_plan_finalized(struct gs_call *call, void *address)
{
    struct gs_descriptor plan;
    int status = CUDNN_STATUS_SUCCESS;
    if (!gs_table_read(address, &plan))
        return status;
    if (gs_conv_is_auto() && promise_for(&plan) == GS_UNLIMITED)
        gs_table_defer(plan.self);
    else
        status = settle_at_once(call, &plan);
    if (status == CUDNN_STATUS_SUCCESS)
        gs_conv_report_promotion(call, gs_descriptor_geometry(&plan), true, &plan.work.promotion);
    return status;
}

uint64_t gs_plan_workspace(struct gs_call *call, void *address, uint64_t whole)
{
    struct gs_descriptor plan;
    if (gs_conv_is_auto() && gs_table_read(address, &plan) &&
        plan.type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR && !plan.work.is_settled)
        settle(call, &plan, whole, rebuild(call, &plan, whole));
    const struct gs_sliced_plan *slices = gs_table_slices(address);
    return slices ? slices->slicing.workspace : whole;
}

int gs_plan_check_unasked(struct gs_call *call, void *address)
{
    struct gs_descriptor plan;
    if (!gs_table_read(address, &plan) || plan.type != CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR ||
        plan.work.is_settled || !can_be_sliced(&plan))
        return CUDNN_STATUS_SUCCESS;
    struct gs_workspace workspace = workspace_of(call, &plan);
    if (!gs_told_slices_of_shape(&workspace))
        return CUDNN_STATUS_SUCCESS;
    uint64_t whole = whole_size(call->library, address);
    struct rebuilt rebuilt = read_and_slice(call, &plan, whole, TO_RUN_UNASKED);
    if (rebuilt.is_too_large && !rebuilt.slices)
        return break_promise(call, &plan);
    settle(call, &plan, whole, rebuilt);
    return CUDNN_STATUS_SUCCESS;
}

/* The slices are built only to prove the size. Each plan builds its own, with its own handle. */
uint64_t gs_config_workspace(struct gs_call *call, void *address, uint64_t whole)
{
    struct gs_descriptor config;
    if (!gs_conv_may_rescue() || !gs_table_read(address, &config) ||
        !gs_descriptor_has_work(&config) || config.work.largest_plan >= whole)
        return whole;
    struct rebuilt rebuilt = rebuild(call, &config, whole);
    if (!rebuilt.slices) {
        if (!rebuilt.is_too_large)
            note_whole(call, &config, whole);
        return whole;
    }
    uint64_t told = gs_max(rebuilt.slices->slicing.workspace, config.work.largest_plan);
    gs_sliced_plan_release(rebuilt.slices);
    gs_table_promise(config.self, told);
    return told;
}

int gs_backend_failed(struct gs_call *call, int status, void *address, int attribute)
{
    struct gs_descriptor descriptor;
    struct gs_conv_facts facts = gs_backend_facts(NULL, GS_NO_METHOD);
    if (gs_table_read(address, &descriptor)) {
        facts = facts_of(call->library, &descriptor);
        facts.descriptor = descriptor.type;
    }
    facts.attribute = attribute;
    gs_conv_report_failure(call, status, &facts);
    return status;
}

int gs_plan_refuse(struct gs_call *call, const struct gs_sliced_plan *plan, int status,
                   const char *why)
{
    struct gs_conv_facts facts = gs_backend_facts(&plan->operation.geometry, plan->engine);
    gs_conv_report_refusal(call, &facts, why);
    gs_conv_report_failure(call, status, &facts);
    return status;
}
