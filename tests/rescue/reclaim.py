"""Usage: reclaim.py FRAMEWORK CALL [CIRCUMSTANCE...]

Fills the card with the cache of a stand-in for PyTorch or CuPy, and prints what a library's call
then returns. tests/frameworks does the same with real PyTorch.
"""

import ctypes
import os
import sys
import types

framework, call, *circumstances = sys.argv[1:]
driver = ctypes.CDLL("libcuda.so.1")
# PyDLL keeps the interpreter's lock during a call, and CDLL lets go of it.
load = ctypes.PyDLL if "holding-lock" in circumstances else ctypes.CDLL
cache = []


def start():
    context = ctypes.c_void_p()
    assert driver.cuInit(0) == 0
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert driver.cuCtxSetCurrent(context) == 0


def fill():
    if "exactly" in circumstances:  # with no refusal, which `spill` would answer
        assert driver.cuMemAlloc_v2(ctypes.byref(block := ctypes.c_uint64()), 256 << 20) == 0
        cache.append(block)
        return
    for size in 64 << 20, 2 << 20:
        while driver.cuMemAlloc_v2(ctypes.byref(block := ctypes.c_uint64()), size) == 0:
            cache.append(block)


def empty_cache():
    print("emptied", flush=True)
    if "raising" in circumstances:
        raise RuntimeError
    while cache and "live" not in circumstances:
        assert driver.cuMemFree_v2(cache.pop()) == 0


def begin_capture():
    stream = ctypes.c_void_p()
    assert driver.cuStreamCreate(ctypes.byref(stream), 1) == 0
    assert driver.cuStreamBeginCapture_v2(stream, 2) == 0


def creating(library, function):
    return lambda: getattr(load(library), function)(ctypes.byref(ctypes.c_void_p()))


def make_plan():
    cufft, plan, size = load("libcufft.so.11"), ctypes.c_int(), ctypes.c_size_t()
    assert cufft.cufftCreate(ctypes.byref(plan)) == 0
    if "callback" in circumstances:
        assert cufft.cufftXtSetJITCallback(plan, b"load", b"code", ctypes.c_size_t(4), 0, None) == 0
    status = cufft.cufftMakePlan1d(plan, 1024, 0x29, 1, ctypes.byref(size))
    if status == 0:
        data = ctypes.c_uint64()
        assert driver.cuMemAlloc_v2(ctypes.byref(data), 8192) == 0
        assert cufft.cufftExecC2C(plan, data, data, -1) == 0
    return status


def ask_size():
    return load("libcufft.so.11").cufftEstimate1d(1024, 0x29, 1, ctypes.byref(ctypes.c_size_t()))


CALLS = {
    "cudnn": creating("libcudnn.so.9", "cudnnCreate"),
    "cublas": creating("libcublas.so.12", "cublasCreate_v2"),
    "cusolver": creating("libcusolver.so.11", "cusolverDnCreate"),
    "plan": make_plan,
    "size": ask_size,
}
CUFFT_FAILURES = {2: "ALLOC_FAILED", 5: "INTERNAL_ERROR"}
FAILURES = {
    "cublas": {3: "ALLOC_FAILED"},
    "cusolver": {7: "INTERNAL_ERROR"},
    "plan": CUFFT_FAILURES,
    "size": CUFFT_FAILURES,
}
STATUS_NAMES = {0: "SUCCESS", **FAILURES.get(call, {})}


def call_and_print(make_call=CALLS[call], names=STATUS_NAMES, write=os.write):
    """It uses no global, since it may run while the interpreter shuts down."""
    status = make_call()
    write(1, f"status={names.get(status, status)}\n".encode())


pool = types.SimpleNamespace(free_all_blocks=empty_cache)
sys.modules[framework] = types.SimpleNamespace(
    empty_cache=empty_cache, get_default_memory_pool=lambda: pool
)

start()
fill()
if "capturing" in circumstances:
    begin_capture()
if "shutting-down" in circumstances:

    class Late:
        def __del__(self, call_and_print=call_and_print):
            call_and_print()

    late = Late()
else:
    call_and_print()
