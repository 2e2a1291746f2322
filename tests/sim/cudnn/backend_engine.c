/* From an operation graph to a run: heuristics, engines, their configurations, and plans. */
#include "backend.h"

#include "objects.h"

#include <inttypes.h>
#include <stdio.h>

struct choice {
    const struct dnn_graph *graph;
    int64_t index;
    const struct dnn_method *method; /* NULL if there is no such engine. */
};

static bool can_run(const struct dnn_graph *graph, const struct dnn_method *method)
{
    return method && graph->has_engines && dnn_method_supports(method, &graph->problem);
}

/* Takes a plan, a configuration or an engine. */
static struct choice choice_of(const struct dnn_bag *bag)
{
    if (bag->type == DESCRIPTOR(EXECUTION_PLAN))
        bag = dnn_bag_child(bag, ATTR(EXECUTION_PLAN_ENGINE_CONFIG));
    if (bag->type == DESCRIPTOR(ENGINECFG))
        bag = dnn_bag_child(bag, ATTR(ENGINECFG_ENGINE));

    struct choice choice = {
        .graph = dnn_bag_child(bag, ATTR(ENGINE_OPERATION_GRAPH))->graph,
        .index = dnn_bag_integer(bag, ATTR(ENGINE_GLOBAL_INDEX), -1),
    };
    choice.method = dnn_method_find(DNN_BACKEND_API, choice.graph->problem.pass, choice.index);
    return choice;
}

static int64_t workspace_of(struct choice choice)
{
    return (int64_t)dnn_method_workspace(choice.method, &choice.graph->problem);
}

static void trace_choice(struct client_trace *trace, struct choice choice)
{
    dnn_problem_trace(trace, &choice.graph->problem);
    client_trace_add(trace, "engine=%" PRId64, choice.index);
}

cudnnStatus_t dnn_finalize_engine(const struct dnn_bag *bag, struct client_trace *trace)
{
    struct choice choice = choice_of(bag);
    trace_choice(trace, choice);
    if (!can_run(choice.graph, choice.method))
        return CUDNN_STATUS_NOT_SUPPORTED;
    client_trace_add(trace, "workspace=%" PRId64, workspace_of(choice));
    return CUDNN_STATUS_SUCCESS;
}

static void fill_config(cudnnBackendDescriptor_t descriptor, struct dnn_bag *graph, int64_t index)
{
    struct dnn_bag *engine = dnn_bag_new(DESCRIPTOR(ENGINE));
    dnn_bag_set(engine, ATTR(ENGINE_OPERATION_GRAPH), CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &graph);
    dnn_bag_set(engine, ATTR(ENGINE_GLOBAL_INDEX), CUDNN_TYPE_INT64, 1, &index);
    engine->finalized = true;

    struct dnn_bag *config = dnn_bag_new(DESCRIPTOR(ENGINECFG));
    dnn_bag_set(config, ATTR(ENGINECFG_ENGINE), CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &engine);
    config->finalized = true;
    dnn_descriptor_fill(descriptor, config);
    dnn_bag_release(config);
    dnn_bag_release(engine);
}

/* The count that comes without an array is only an upper bound, and a used config ends the list. */
static cudnnStatus_t answer_results(const struct dnn_bag *heuristics, const struct dnn_query *query)
{
    struct dnn_bag *graph = dnn_bag_child(heuristics, ATTR(ENGINEHEUR_OPERATION_GRAPH));
    bool fallback =
        dnn_bag_integer(heuristics, ATTR(ENGINEHEUR_MODE), 0) == CUDNN_HEUR_MODE_FALLBACK;
    struct dnn_ranking ranking = dnn_rank_methods(DNN_BACKEND_API, &graph->graph->problem);
    cudnnBackendDescriptor_t *configs = query->elements;
    int64_t count = 0;

    for (int i = 0; i < ranking.count && (!configs || count < query->capacity); i++) {
        const struct dnn_method *method = ranking.methods[i];
        if (!(method->listings & (fallback ? DNN_IN_FALLBACK : DNN_IN_HEURISTICS)))
            continue;
        if (configs) {
            const struct dnn_bag *config = dnn_bag_of(configs[count], DESCRIPTOR(ENGINECFG));
            if (!config)
                return CUDNN_STATUS_BAD_PARAM;
            if (config->finalized || !can_run(graph->graph, method))
                break;
            fill_config(configs[count], graph, method->number);
        }
        count++;
    }

    struct dnn_query count_only = *query;
    count_only.elements = NULL;
    return dnn_query_answer(&count_only, count, NULL);
}

static cudnnStatus_t answer_notes(struct choice choice, const struct dnn_query *query)
{
    unsigned set = dnn_method_notes(choice.method, &choice.graph->problem);
    cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    int64_t count = 0;
    for (cudnnBackendNumericalNote_t note = 0; note < CUDNN_NUMERICAL_NOTE_TYPE_COUNT; note++)
        if (set & 1U << note)
            notes[count++] = note;
    return dnn_query_answer(query, count, notes);
}

static cudnnStatus_t answer_workspace(struct choice choice, const struct dnn_query *query)
{
    int64_t bytes = workspace_of(choice);
    trace_choice(query->trace, choice);
    client_trace_add(query->trace, "workspace=%" PRId64, bytes);
    return dnn_query_answer(query, 1, &bytes);
}

static cudnnStatus_t answer_json(struct choice choice, const struct dnn_query *query)
{
    char json[160];
    int length =
        snprintf(json, sizeof json,
                 "{\"engine\":%" PRId64 ",\"batch\":%" PRId64 ",\"workspace\":%" PRId64 "}",
                 choice.index, choice.graph->problem.tensors[DNN_X].dims[0], workspace_of(choice));
    return dnn_query_answer(query, length + 1, json);
}

cudnnStatus_t dnn_answer_computed(const struct dnn_bag *bag, const struct dnn_query *query)
{
    switch (query->name) {
    case ATTR(OPERATIONGRAPH_ENGINE_GLOBAL_COUNT):
        return dnn_query_answer(query, 1, &(int64_t){DNN_ENGINE_COUNT});
    case ATTR(ENGINEHEUR_RESULTS):
        return answer_results(bag, query);
    case ATTR(ENGINE_NUMERICAL_NOTE):
        return answer_notes(choice_of(bag), query);
    case ATTR(ENGINECFG_SHARED_MEMORY_USED):
        return dnn_query_answer(query, 1, &(int32_t){0});
    case ATTR(ENGINECFG_WORKSPACE_SIZE):
    case ATTR(EXECUTION_PLAN_WORKSPACE_SIZE):
        return answer_workspace(choice_of(bag), query);
    case ATTR(EXECUTION_PLAN_JSON_REPRESENTATION):
        return answer_json(choice_of(bag), query);
    default:
        /* No engine has knobs, behaviour notes, intermediates or a preferred layout. */
        return dnn_query_answer(query, 0, NULL);
    }
}

cudnnStatus_t dnn_finalize_pack(const struct dnn_bag *bag)
{
    bool matched = dnn_bag_count(bag, ATTR(VARIANT_PACK_UNIQUE_IDS)) ==
                   dnn_bag_count(bag, ATTR(VARIANT_PACK_DATA_POINTERS));
    return matched ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
}

static cudnnStatus_t find_address(const struct dnn_bag *pack, struct dnn_binding binding,
                                  const void **address)
{
    const struct dnn_value *uids = dnn_bag_find(pack, ATTR(VARIANT_PACK_UNIQUE_IDS));
    for (int64_t i = 0; i < uids->count; i++) {
        if (dnn_value_integer(uids, i) != binding.uid)
            continue;
        *address = dnn_value_pointer(dnn_bag_find(pack, ATTR(VARIANT_PACK_DATA_POINTERS)), i);
        return client_is_aligned(*address, (size_t)binding.alignment)
                   ? CUDNN_STATUS_SUCCESS
                   : CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER;
    }
    return CUDNN_STATUS_BAD_PARAM;
}

static cudnnStatus_t execute(cudnnHandle_t handle, const struct dnn_bag *plan,
                             const struct dnn_bag *pack, struct client_trace *trace)
{
    if (!dnn_object_exists(handle, DNN_HANDLE) || !plan || !pack)
        return CUDNN_STATUS_BAD_PARAM;
    if (!plan->finalized || !pack->finalized)
        return CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED;

    /* A pack has no size for its workspace, so the engine uses all that it asked for. */
    struct choice choice = choice_of(plan);
    const struct dnn_value *workspace = dnn_bag_find(pack, ATTR(VARIANT_PACK_WORKSPACE));
    struct dnn_job job = {
        .problem = choice.graph->problem,
        .method = choice.method,
        .blend = choice.graph->blend,
        .workspace = {workspace ? dnn_value_pointer(workspace, 0) : NULL,
                      (size_t)workspace_of(choice)},
    };
    trace_choice(trace, choice);
    for (int operand = 0; operand < DNN_ROLES + job.blend.addend_count; operand++)
        DNN_TRY(find_address(pack, choice.graph->bindings[operand], &job.data[operand]));
    dnn_job_trace(trace, &job, handle);
    return dnn_job_launch(&job, handle);
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t pack)
{
    struct client_trace trace = client_trace_begin(__func__);
    return dnn_finish(&trace, execute(handle, dnn_bag_of(plan, DESCRIPTOR(EXECUTION_PLAN)),
                                      dnn_bag_of(pack, DESCRIPTOR(VARIANT_PACK)), &trace));
}
