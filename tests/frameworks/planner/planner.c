/*
 * A libcudnn.so.9 that gives an unmodified program NVIDIA's real planner, with no card.
 *
 * cuDNN has a documented deviceless mode, in which a descriptor of a card's properties takes the
 * place of the handle. This library forwards the backend API to the real cuDNN and makes that
 * exchange on the way, so the engines, their order and their workspaces are all NVIDIA's.
 *
 *     PLANNER_CUDNN     the folder of NVIDIA's libraries
 *     PLANNER_PROFILE   the card's properties, as JSON
 *     PLANNER_LOG       a file that gets one line for each plan and each exec
 *
 * The profiles beside this file are model-written from memory. They were not read from any card.
 *
 *     plan ADDRESS WORKSPACE USES_TENSOR_CORES JSON
 *     refused STATUS
 *     exec ADDRESS
 *
 * Nothing is computed, and a handle takes no device memory. An exec queues no work either, so on
 * the simulator every plan takes the same time. A benchmark therefore always picks the first of
 * NVIDIA's list whose workspace it could get.
 *
 * Only what PyTorch calls for convolutions and batch norm is here. Preload the simulator's cuDNN
 * after this one, so that the program's other references resolve.
 */
#include <cudnn.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

/* The real function of that name. Each use looks it up once. */
#define REAL(name)                                                                                 \
    ({                                                                                             \
        static void *_Atomic real;                                                                 \
        if (!real)                                                                                 \
            real = real_function(#name);                                                           \
        (__typeof__(name) *)real;                                                                  \
    })
#define MUST(call) require((call) == CUDNN_STATUS_SUCCESS, #call)

struct cudnnContext {
    cudaStream_t stream;
};

/* libcudnn_ops, through which the names of libcudnn_graph are found too. */
static void *nvidia;
static cudnnBackendDescriptor_t card;
static int log_file;

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "planner: this failed: %s\n", what);
    abort();
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    require(value != NULL, name);
    return value;
}

/* Binding is lazy, because the engines refer to driver calls that no plan needs. */
static void *load_part(const char *part)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/libcudnn_%s.so.9", variable("PLANNER_CUDNN"), part);
    void *library = dlopen(path, RTLD_LAZY);
    if (!library)
        require(false, dlerror());
    return library;
}

/* Loading starts no CUDA, so a program that forks for each job pays for it only once. */
__attribute__((constructor)) static void load_nvidia(void)
{
    nvidia = load_part("ops");
    load_part("engines_precompiled");
    load_part("engines_runtime_compiled");
    load_part("heuristic");
}

static void *real_function(const char *name)
{
    void *function = dlsym(nvidia, name);
    require(function != NULL, name);
    return function;
}

/* Versions and errors. */

size_t cudnnGetVersion(void)
{
    return REAL(cudnnGetVersion)();
}

size_t cudnnGetCudartVersion(void)
{
    return REAL(cudnnGetCudartVersion)();
}

cudnnStatus_t cudnnGetProperty(libraryPropertyType type, int *value)
{
    return REAL(cudnnGetProperty)(type, value);
}

const char *cudnnGetErrorString(cudnnStatus_t status)
{
    return REAL(cudnnGetErrorString)(status);
}

void cudnnGetLastErrorString(char *message, size_t capacity)
{
    REAL(cudnnGetLastErrorString)(message, capacity);
}

/* Handles, which the real cuDNN never sees. */

static void describe_card(void)
{
    char json[4096] = {0};
    FILE *profile = fopen(variable("PLANNER_PROFILE"), "re");
    require(profile != NULL, "opening PLANNER_PROFILE");
    int64_t length = (int64_t)fread(json, 1, sizeof json - 1, profile);
    fclose(profile);

    MUST(cudnnBackendCreateDescriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &card));
    MUST(cudnnBackendSetAttribute(card, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                                  length + 1, json));
    MUST(cudnnBackendFinalize(card));
}

static void start(void)
{
    log_file = open(variable("PLANNER_LOG"), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    require(log_file >= 0, "opening PLANNER_LOG");
    describe_card();
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    *handle = calloc(1, sizeof **handle);
    return *handle ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_ALLOC_FAILED;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle)
{
    free(handle);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream)
{
    handle->stream = stream;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetStream(cudnnHandle_t handle, cudaStream_t *stream)
{
    *stream = handle->stream;
    return CUDNN_STATUS_SUCCESS;
}

/* The backend API. */

/* The plan that this thread has begun to describe and has not yet finalized. */
static _Thread_local cudnnBackendDescriptor_t unfinished_plan;

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t *descriptor)
{
    return REAL(cudnnBackendCreateDescriptor)(type, descriptor);
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor)
{
    return REAL(cudnnBackendDestroyDescriptor)(descriptor);
}

cudnnStatus_t cudnnBackendInitialize(cudnnBackendDescriptor_t descriptor)
{
    return REAL(cudnnBackendInitialize)(descriptor);
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t capacity,
                                       int64_t *count, void *elements)
{
    return REAL(cudnnBackendGetAttribute)(descriptor, name, type, capacity, count, elements);
}

static void set_card(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t name)
{
    MUST(REAL(cudnnBackendSetAttribute)(descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &card));
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void *elements)
{
    switch (name) {
    case CUDNN_ATTR_OPERATIONGRAPH_HANDLE:
    case CUDNN_ATTR_EXECUTION_PLAN_HANDLE:
        return CUDNN_STATUS_SUCCESS;
    case CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH:
        set_card(descriptor, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP);
        break;
    case CUDNN_ATTR_ENGINE_OPERATION_GRAPH:
        set_card(descriptor, CUDNN_ATTR_ENGINE_DEVICEPROP);
        break;
    case CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG:
        set_card(descriptor, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP);
        unfinished_plan = descriptor;
        break;
    default:
        break;
    }
    return REAL(cudnnBackendSetAttribute)(descriptor, name, type, count, elements);
}

/* The caller destroys the result. */
static cudnnBackendDescriptor_t part_of(cudnnBackendDescriptor_t whole,
                                        cudnnBackendAttributeName_t name,
                                        cudnnBackendDescriptorType_t type)
{
    cudnnBackendDescriptor_t part;
    int64_t count;
    MUST(cudnnBackendCreateDescriptor(type, &part));
    MUST(cudnnBackendGetAttribute(whole, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, &part));
    return part;
}

static bool uses_tensor_cores(cudnnBackendDescriptor_t plan)
{
    cudnnBackendDescriptor_t config =
        part_of(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    cudnnBackendDescriptor_t engine =
        part_of(config, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    int64_t count;
    MUST(cudnnBackendGetAttribute(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                  CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT,
                                  &count, notes));
    MUST(cudnnBackendDestroyDescriptor(engine));
    MUST(cudnnBackendDestroyDescriptor(config));

    for (int64_t i = 0; i < count; i++) {
        if (notes[i] == CUDNN_NUMERICAL_NOTE_TENSOR_CORE)
            return true;
    }
    return false;
}

/* NVIDIA's JSON is one line, and holds the graph, the card, the engine and its knobs. */
static void log_plan(cudnnBackendDescriptor_t plan)
{
    int64_t workspace, length, count;
    MUST(cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64,
                                  1, &count, &workspace));
    MUST(cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION,
                                  CUDNN_TYPE_CHAR, 0, &length, NULL));
    char *json = calloc(1, (size_t)length + 1);
    require(json != NULL, "calloc");
    MUST(cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION,
                                  CUDNN_TYPE_CHAR, length, &count, json));
    dprintf(log_file, "plan %p %lld %d %s\n", plan, (long long)workspace, uses_tensor_cores(plan),
            json);
    free(json);
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor)
{
    cudnnStatus_t status = REAL(cudnnBackendFinalize)(descriptor);
    if (descriptor != unfinished_plan)
        return status;

    unfinished_plan = NULL;
    if (status == CUDNN_STATUS_SUCCESS)
        log_plan(descriptor);
    else
        dprintf(log_file, "refused %d\n", status);
    return status;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t pack)
{
    if (!handle || !plan || !pack)
        return CUDNN_STATUS_BAD_PARAM_NULL_POINTER;
    dprintf(log_file, "exec %p\n", plan);
    return CUDNN_STATUS_SUCCESS;
}

/* The descriptors that batch_norm.c is given. */

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t *tensor)
{
    return REAL(cudnnCreateTensorDescriptor)(tensor);
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, cudnnDataType_t type,
                                         int rank, const int *dims, const int *strides)
{
    return REAL(cudnnSetTensorNdDescriptor)(tensor, type, rank, dims, strides);
}

cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t tensor)
{
    return REAL(cudnnDestroyTensorDescriptor)(tensor);
}
