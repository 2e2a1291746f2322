/*
 * cudnnBackendExecute is not given the size of its workspace. So once a smaller size has been
 * reported for a plan, the whole plan must never run: it runs in slices, or the call fails.
 *
 * Whether a plan is sliced is decided once, at the first of these moments:
 *
 *   finalized   under a set size, or if its configuration has already reported a sliced size
 *   asked       under `auto`, when the program asks for its size. A plan that stays whole then
 *               costs no call of ours
 *   run         if it was never asked, its workspace was sized for another plan. It is sliced if
 *               that one may have been
 *
 * Sizes that outlast a descriptor go to slicing/told. The two in a descriptor's record,
 * `least_reported` and `largest_plan`, only keep one configuration and its plans in agreement.
 *
 * The functions here work on a copy of that record, so that no lock is held while cuDNN is called.
 */
#include "cudnn/backend/plans.h"

#include "base/lock.h"
#include "cudnn/last_error.h"
#include "frameworks/frameworks.h"

/* By a hash of the address. Only a plan whose flag is set need be looked up, under the lock. */
static atomic_bool was_sliced[1024];
#define MAY_BE_SLICED(address)                                                                     \
    was_sliced[gs_hash_words(&(address), sizeof(address)) % GS_COUNT(was_sliced)]

/* Hold the lock. NULL if the descriptor has since been destroyed or filled again. */
static struct gs_descriptor *find_reference(struct gs_reference reference)
{
    struct gs_descriptor *descriptor = gs_descriptor_find(reference.address);
    return descriptor && descriptor->self.serial == reference.serial ? descriptor : NULL;
}

/* What a plan needs of its configuration's record. The address is NULL if that is gone. */
struct config {
    void *address;
    uint64_t least_reported;
};

static struct config read_config(const struct gs_descriptor *plan)
{
    struct config config = {NULL, plan->work.least_reported};
    gs_lock(GS_LOCK_DESCRIPTORS);
    const struct gs_descriptor *live = find_reference(plan->work.config);
    if (live)
        config = (struct config){live->self.address, live->work.least_reported};
    gs_unlock(GS_LOCK_DESCRIPTORS);
    return config;
}

static bool read_undecided_plan(void *address, struct gs_descriptor *plan)
{
    return gs_descriptor_read(address, plan) && plan->type == GS_DESCRIPTOR(EXECUTION_PLAN) &&
           !plan->work.is_decided;
}

/* A copy from cuDNN is preferred, since another thread could destroy the program's own. */
static void *config_of(struct gs_build *build, const struct gs_descriptor *plan)
{
    void *fetched = gs_build_fetch(build, plan->self.address, GS_ATTR(EXECUTION_PLAN_ENGINE_CONFIG),
                                   GS_DESCRIPTOR(ENGINECFG));
    void *own = fetched ? NULL : read_config(plan).address;
    if (own)
        build->status = CUDNN_STATUS_SUCCESS;
    return fetched ? fetched : own;
}

/*
 * XLA stores an engine's size with its compiled code, perhaps on disk. It later builds the plan
 * again, perhaps without gpushim, and runs it in the stored size without asking.
 */
bool gs_backend_may_change_sizes(void)
{
    return !(gs_loaded_pool_framework() && gs_has_pool(gs_presumed_framework()));
}

struct gs_workspace gs_backend_workspace_of(const struct gs_call *call,
                                            const struct gs_descriptor *descriptor)
{
    return gs_conv_workspace_of(GS_FOR_BACKEND_CONVOLUTION, call->library->major,
                                &descriptor->work.operation.geometry);
}

/* The log. */

static struct gs_conv_facts facts_of(const struct gs_conv_geometry *geometry,
                                     struct gs_engine engine)
{
    return (struct gs_conv_facts){geometry, (int)engine.index, GS_UNLIMITED, .is_backend = true};
}

/* Its index is GS_NO_METHOD unless the descriptor is a finalized plan. */
static struct gs_engine engine_of(struct gs_call *call, const struct gs_descriptor *plan)
{
    struct gs_engine engine = {.index = GS_NO_METHOD};
    if (plan->type != GS_DESCRIPTOR(EXECUTION_PLAN) || !plan->is_finalized)
        return engine;
    struct gs_build build = {.library = call->library};
    gs_cudnn_save_error_text(call->library);
    gs_build_read_engine(&build, config_of(&build, plan), &engine);
    gs_build_release(&build);
    gs_cudnn_restore_error_text(call->library);
    return engine;
}

/* `descriptor` is NULL if it has no record. */
GS_OWN_FRAME static void log_failure(struct gs_call *call, int status,
                                     const struct gs_descriptor *descriptor, int attribute)
{
    struct gs_conv_facts facts = {NULL, GS_NO_METHOD, GS_UNLIMITED, .is_backend = true};
    if (descriptor) {
        facts = facts_of(gs_descriptor_geometry(descriptor), engine_of(call, descriptor));
        facts.descriptor = descriptor->type;
    }
    facts.attribute = attribute;
    gs_conv_log_failure(call, status, &facts);
}

int gs_backend_failed(struct gs_call *call, int status, void *address, int attribute)
{
    struct gs_descriptor descriptor;
    bool is_read = gs_descriptor_read(address, &descriptor);
    log_failure(call, status, is_read ? &descriptor : NULL, attribute);
    return status;
}

/* gpushim causes this failure, so it is explained even though its status counts as routine. */
static int refuse(struct gs_call *call, struct gs_conv_facts facts, int descriptor, const char *why)
{
    struct gs_text message = GS_TEXT(256);
    gs_text_add(&message, "%s; conv_workspace=unlimited keeps plans whole", why);
    gs_conv_log_notice(call, &facts, "sliced_plan", message.data);
    static atomic_flag is_said = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&is_said))
        gs_say(GS_NORMAL, "a cuDNN call was refused: %s", message.data);
    facts.descriptor = descriptor;
    gs_conv_log_failure(call, gs_cudnn_not_supported(call->library), &facts);
    return gs_cudnn_not_supported(call->library);
}

int gs_plan_refuse(struct gs_call *call, const struct gs_sliced_plan *slices, const char *why)
{
    const struct gs_recipe *recipe = &slices->recipe;
    return refuse(call, facts_of(&recipe->operation.geometry, recipe->engine), 0, why);
}

/* For a plan that needs more than was reported for it, and has no slices. */
static int refuse_unsliced(struct gs_call *call, const struct gs_descriptor *plan)
{
    return refuse(call, facts_of(gs_descriptor_geometry(plan), engine_of(call, plan)), plan->type,
                  "the slices whose size was told for it could not be built again");
}

static void log_unsliced(struct gs_call *call, const struct gs_descriptor *plan, uint64_t whole)
{
    struct gs_engine engine = engine_of(call, plan);
    struct gs_conv_geometry geometry = plan->work.operation.geometry;
    geometry.math_type = engine.math_type;
    struct gs_conv_facts facts = facts_of(&geometry, engine);
    facts.workspace = whole;
    const char *why = gs_conv_why_unsliced(&geometry);
    if (!gs_backend_may_change_sizes())
        why = "TensorFlow and JAX store a plan's size with their compiled code, and may later run "
              "the whole plan in it";
    else if (!gs_descriptor_is_plain(plan))
        why = "its graph is fused, dynamic or unfamiliar";
    gs_conv_log_notice(call, &facts, "not_sliced", why);
}

void gs_plan_announce(struct gs_call *call, struct gs_sliced_plan *slices)
{
    if (atomic_exchange(&slices->is_announced, true))
        return;
    struct gs_conv_facts facts =
        facts_of(&slices->recipe.operation.geometry, slices->recipe.engine);
    gs_conv_log_rescue(
        call, &facts,
        &(struct gs_conv_change){slices->whole, facts.method, .slicing = slices->slicing});
}

/* Building slices. */

/*
 * A program may give one workspace to several plans of a convolution. This is the largest size of
 * the live plans that could share this one's: those of a smaller batch, and those of the same batch
 * that need `whole` too.
 */
GS_OWN_FRAME static uint64_t largest_sharer(const struct gs_conv_geometry *geometry, uint64_t whole)
{
    uint64_t largest = 0;
    gs_lock(GS_LOCK_DESCRIPTORS);
    for (const struct gs_descriptor *plan = NULL; (plan = gs_descriptor_next(plan));) {
        if (plan->type != GS_DESCRIPTOR(EXECUTION_PLAN) || !plan->work.is_decided)
            continue;
        struct gs_conv_geometry other = plan->work.operation.geometry;
        uint64_t batch = gs_conv_batch(&other), size = plan->work.largest_plan;
        other.x.dims[0] = geometry->x.dims[0];
        other.y.dims[0] = geometry->y.dims[0];
        other.math_type = geometry->math_type;
        if (memcmp(&other, geometry, sizeof other) == 0 &&
            (batch < gs_conv_batch(geometry) ||
             (batch == gs_conv_batch(geometry) && size == whole)))
            largest = gs_max(largest, size);
    }
    gs_unlock(GS_LOCK_DESCRIPTORS);
    return largest;
}

struct outcome {
    struct gs_sliced_plan *slices; /* or NULL */
    bool is_too_large;             /* unsliced */
};

/* Slices that fit what can be had, for a size that is about to be reported. */
static struct outcome slice_to_report(struct gs_recipe *recipe, uint64_t whole)
{
    struct gs_workspace workspace = gs_recipe_workspace(recipe);
    struct gs_allowance allowance = gs_allowance_for(&workspace, whole);
    if (whole > allowance.most && !allowance.is_threshold &&
        gs_caller_may_keep_sizes(workspace.use))
        allowance.aim = gs_max(allowance.aim, largest_sharer(&recipe->operation.geometry, whole));
    struct gs_sliced_plan *slices = gs_sliced_plan_build(recipe, whole, allowance);
    if (slices)
        gs_conv_remember_size(&workspace, slices->slicing);
    return (struct outcome){slices, whole > allowance.most};
}

/* Slices that fit the least that was ever reported for this convolution and engine. */
static struct outcome slice_unasked(struct gs_recipe *recipe, uint64_t whole)
{
    struct gs_workspace workspace = gs_recipe_workspace(recipe);
    uint64_t least = gs_told_least(&workspace);
    struct gs_sliced_plan *slices = gs_sliced_plan_build(recipe, whole, gs_threshold_of(least));
    if (slices && slices->slicing.workspace > least) {
        gs_sliced_plan_release(slices);
        slices = NULL;
    }
    return (struct outcome){slices, whole > least};
}

/* Takes a plan or a configuration of one plain convolution. */
static struct outcome read_and_slice(struct gs_call *call, const struct gs_descriptor *from,
                                     uint64_t whole,
                                     struct outcome (*slice)(struct gs_recipe *, uint64_t))
{
    struct outcome outcome = {NULL, true};
    struct gs_recipe *recipe =
        gs_recipe_create(call->library, &from->work.operation, gs_target_of(&from->work));
    if (!recipe)
        return outcome;
    call->attempt.is_over = true;
    gs_cudnn_save_error_text(call->library);
    bool is_plan = from->type == GS_DESCRIPTOR(EXECUTION_PLAN);
    void *config = is_plan ? config_of(&recipe->fetched, from) : from->self.address;
    if (is_plan && from->work.plan_has_device)
        recipe->target.device =
            gs_build_fetch(&recipe->fetched, from->self.address, GS_ATTR(EXECUTION_PLAN_DEVICEPROP),
                           GS_DESCRIPTOR(DEVICEPROP));
    if (gs_recipe_read(recipe, config, from->work.has_device))
        outcome = slice(recipe, whole);
    gs_recipe_destroy(recipe);
    gs_cudnn_restore_error_text(call->library);
    return outcome;
}

static bool can_be_sliced(const struct gs_descriptor *descriptor)
{
    return gs_descriptor_is_plain(descriptor) &&
           !gs_conv_obstacle(&descriptor->work.operation.geometry) && gs_backend_may_change_sizes();
}

/* It asks cuDNN nothing unless slices may be needed. */
static struct outcome slice_if_needed(struct gs_call *call, const struct gs_descriptor *from,
                                      uint64_t whole)
{
    if (whole == GS_UNLIMITED || !gs_descriptor_geometry(from) ||
        !gs_workspace_may_be_cut(GS_FOR_BACKEND_CONVOLUTION, whole))
        return (struct outcome){0};
    struct gs_workspace workspace = gs_backend_workspace_of(call, from);
    bool is_too_large = whole > gs_allowance_for(&workspace, whole).most;
    if ((is_too_large || gs_told_slices_of_shape(&workspace)) && can_be_sliced(from))
        return read_and_slice(call, from, whole, slice_to_report);
    return (struct outcome){NULL, is_too_large};
}

/* Deciding a plan's size. */

static void remember_whole(const struct gs_call *call, const struct gs_descriptor *descriptor,
                           uint64_t whole)
{
    if (!gs_descriptor_geometry(descriptor) || whole <= GS_PAGE_BYTES)
        return;
    struct gs_workspace workspace = gs_backend_workspace_of(call, descriptor);
    gs_note_whole_size(&workspace, whole);
}

static uint64_t whole_size(struct gs_library *library, void *plan)
{
    gs_cudnn_save_error_text(library);
    uint64_t whole = gs_backend_workspace(library, plan, GS_ATTR(EXECUTION_PLAN_WORKSPACE_SIZE));
    gs_cudnn_restore_error_text(library);
    return whole;
}

/* False if the plan is gone, or another thread has decided it. The caller then keeps the slices. */
static bool store_size(struct gs_reference reference, uint64_t bytes, struct gs_sliced_plan *slices,
                       bool is_decided)
{
    gs_lock(GS_LOCK_DESCRIPTORS);
    struct gs_descriptor *plan = find_reference(reference);
    bool is_open = plan && !plan->work.is_decided;
    if (is_open) {
        struct gs_descriptor *config = find_reference(plan->work.config);
        if (config)
            config->work.largest_plan = gs_max(config->work.largest_plan, bytes);
        plan->work.largest_plan = bytes;
        plan->work.is_decided = is_decided;
        plan->slices = slices;
        if (slices)
            MAY_BE_SLICED(reference.address) = true;
    }
    gs_unlock(GS_LOCK_DESCRIPTORS);
    return is_open;
}

/* Under `auto` slices are announced only if they run, since programs build plans they never use. */
static void decide(struct gs_call *call, const struct gs_descriptor *plan, uint64_t whole,
                   struct outcome outcome)
{
    struct gs_sliced_plan *slices = outcome.slices;
    if (!store_size(plan->self, slices ? slices->slicing.workspace : whole, slices, true))
        gs_sliced_plan_release(slices);
    else if (slices && !gs_conv_is_auto())
        gs_plan_announce(call, slices);
    else if (!slices && outcome.is_too_large)
        log_unsliced(call, plan, whole);
    else if (!slices && whole != GS_UNLIMITED)
        remember_whole(call, plan, whole);
}

int gs_plan_finalized(struct gs_call *call, void *address)
{
    struct gs_descriptor plan;
    if (!gs_descriptor_read(address, &plan))
        return CUDNN_STATUS_SUCCESS;
    uint64_t reported = read_config(&plan).least_reported;
    if (gs_conv_is_auto() && reported == GS_UNLIMITED) {
        store_size(plan.self, GS_UNLIMITED, NULL, false);
    } else {
        uint64_t whole = whole_size(call->library, address);
        struct outcome outcome = slice_if_needed(call, &plan, whole);
        /* These slices were built once for the configuration, so a second try may work. */
        if (!outcome.slices && whole > reported) {
            whole = whole_size(call->library, address);
            outcome = slice_if_needed(call, &plan, whole);
        }
        if ((outcome.slices ? outcome.slices->slicing.workspace : whole) > reported) {
            gs_sliced_plan_release(outcome.slices);
            return refuse_unsliced(call, &plan);
        }
        decide(call, &plan, whole, outcome);
    }
    gs_conv_log_substitution(call, gs_descriptor_geometry(&plan), true, &plan.work.substitution);
    return CUDNN_STATUS_SUCCESS;
}

struct gs_sliced_plan *gs_plan_slices(const void *address)
{
    if (!MAY_BE_SLICED(address))
        return NULL;
    gs_lock(GS_LOCK_DESCRIPTORS);
    const struct gs_descriptor *plan = gs_descriptor_find(address);
    struct gs_sliced_plan *slices = plan ? plan->slices : NULL;
    gs_unlock(GS_LOCK_DESCRIPTORS);
    return slices;
}

uint64_t gs_plan_workspace(struct gs_call *call, void *address, uint64_t whole)
{
    struct gs_descriptor plan;
    if (gs_conv_is_auto() && read_undecided_plan(address, &plan))
        decide(call, &plan, whole, slice_if_needed(call, &plan, whole));
    const struct gs_sliced_plan *slices = gs_plan_slices(address);
    return slices ? slices->slicing.workspace : whole;
}

int gs_plan_decide_unasked(struct gs_call *call, void *address)
{
    struct gs_descriptor plan;
    if (!read_undecided_plan(address, &plan) || !can_be_sliced(&plan))
        return CUDNN_STATUS_SUCCESS;
    struct gs_workspace workspace = gs_backend_workspace_of(call, &plan);
    if (!gs_told_slices_of_shape(&workspace))
        return CUDNN_STATUS_SUCCESS;
    uint64_t whole = whole_size(call->library, address);
    struct outcome outcome = read_and_slice(call, &plan, whole, slice_unasked);
    if (outcome.is_too_large && !outcome.slices)
        return refuse_unsliced(call, &plan);
    decide(call, &plan, whole, outcome);
    return CUDNN_STATUS_SUCCESS;
}

/* The slices are built only to prove the size. Each plan builds its own, with its own handle. */
uint64_t gs_config_workspace(struct gs_call *call, void *address, uint64_t whole)
{
    struct gs_descriptor config;
    if (!gs_conv_may_rescue() || !gs_descriptor_read(address, &config) ||
        !gs_descriptor_has_work(&config) || config.work.largest_plan >= whole)
        return whole;
    struct outcome outcome = slice_if_needed(call, &config, whole);
    if (!outcome.slices) {
        if (!outcome.is_too_large)
            remember_whole(call, &config, whole);
        return whole;
    }
    uint64_t reported = gs_max(outcome.slices->slicing.workspace, config.work.largest_plan);
    gs_sliced_plan_release(outcome.slices);
    gs_lock(GS_LOCK_DESCRIPTORS);
    struct gs_descriptor *live = find_reference(config.self);
    if (live)
        live->work.least_reported = gs_min(live->work.least_reported, reported);
    gs_unlock(GS_LOCK_DESCRIPTORS);
    return reported;
}
