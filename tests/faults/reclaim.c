/*
 * Usage: reclaim plan|handle holding-lock|released
 * A framework whose cache fills the card, with as much of Python as the library asks for.
 */
#include "client.h"

#include <cudnn.h>
#include <cufft.h>
#include <stdio.h>
#include <string.h>

static CUdeviceptr cache;
static CUcontext context;
static bool holds_lock;

/* With no context, a framework would make one of its own on device 0. */
static void empty_cache(void)
{
    CUcontext current;
    MUST(cuCtxGetCurrent, &current);
    EXPECT(current == context);
    if (cache)
        MUST(cuMemFree, cache);
    cache = 0;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): these are types and bodies. */
#define PYTHON(type, name, body)                                                                   \
    type name(void);                                                                               \
    type name(void)                                                                                \
    {                                                                                              \
        body;                                                                                      \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

PYTHON(int, Py_IsInitialized, return 1)
PYTHON(int, PyGILState_Check, return holds_lock)
PYTHON(int, PyGILState_Ensure, return 0)
PYTHON(void, PyGILState_Release, )
PYTHON(void *, PyImport_GetModuleDict, return &cache)
PYTHON(void *, PyDict_GetItemString, return &cache)
PYTHON(void *, PyObject_CallMethod, empty_cache(); return &cache)
PYTHON(void *, Py_BuildValue, return NULL)
PYTHON(void *, Py_CompileString, return NULL)
PYTHON(void *, PyEval_EvalCode, return NULL)
PYTHON(void *, PyEval_GetBuiltins, return NULL)
PYTHON(int, PyLong_AsUnsignedLongLong, return 0)
PYTHON(int, Py_AddPendingCall, return -1)
PYTHON(void *, PyCFunction_NewEx, return NULL)
PYTHON(int, PyArg_ParseTuple, return 0)
PYTHON(void, Py_DecRef, )
PYTHON(void, PyErr_Fetch, )
PYTHON(void, PyErr_Restore, )
PYTHON(void, PyErr_Clear, )
PYTHON(int, PyErr_ExceptionMatches, return 0)
PYTHON(void, PyErr_SetInterrupt, )

int main(int argc, char **argv)
{
    EXPECT_EQUAL(argc, 3);
    holds_lock = strcmp(argv[2], "holding-lock") == 0;
    context = client_start(0);
    cache = (uintptr_t)client_allocate(client_size("1008M"));
    if (strcmp(argv[1], "plan") == 0) {
        cufftHandle plan;
        MUST(cufftPlan1d, &plan, 1024, CUFFT_C2C, 1);
        MUST(cufftDestroy, plan);
    } else {
        cudnnHandle_t handle;
        MUST(cudnnCreate, &handle);
        MUST(cudnnDestroy, handle);
    }
    puts(cache ? "not emptied" : "reclaimed");
    return 0;
}
