"""Usage: reclaim.py FRAMEWORK CALL [CIRCUMSTANCE...]

Fills the card with the cache of a stand-in for PyTorch or CuPy, and prints what a call then
returns. tests/frameworks does the same with real PyTorch.
"""

import ctypes
import os
import sys
import threading
import types

framework, call, *circumstances = sys.argv[1:]
driver = ctypes.CDLL("libcuda.so.1")
# PyDLL keeps the interpreter's lock during a call, and CDLL lets go of it.
load = ctypes.PyDLL if "holding-lock" in circumstances else ctypes.CDLL
cache = []
GLOBAL, RELAXED = 0, 2
may_end = threading.Event()


def start(device=0):
    context = ctypes.c_void_p()
    assert driver.cuInit(0) == 0
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device) == 0
    assert driver.cuCtxSetCurrent(context) == 0


def fill():
    """The framework is away meanwhile, or its own last request would be reclaimed for."""
    module = sys.modules.pop(framework)
    take_all()
    sys.modules[framework] = module


def take_all():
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
    if "nearly-live" in circumstances:
        assert driver.cuMemFree_v2(cache.pop()) == 0
    while cache and not {"live", "nearly-live"} & {*circumstances}:
        assert driver.cuMemFree_v2(cache.pop()) == 0


def new_stream():
    assert driver.cuStreamCreate(ctypes.byref(stream := ctypes.c_void_p()), 1) == 0
    return stream


def begin_capture(mode=RELAXED):
    assert driver.cuStreamBeginCapture_v2(stream := new_stream(), mode) == 0
    return stream


def capture_on_another_thread(device, seconds):
    def capture():
        start(device)
        stream = begin_capture(GLOBAL)
        has_begun.set()
        may_end.wait(seconds)
        print(
            "capture",
            driver.cuStreamEndCapture(stream, ctypes.byref(ctypes.c_void_p())),
            flush=True,
        )

    has_begun = threading.Event()
    threading.Thread(target=capture).start()
    has_begun.wait()
    assert driver.cuThreadExchangeStreamCaptureMode(ctypes.byref(ctypes.c_int(RELAXED))) == 0


@ctypes.CFUNCTYPE(None, ctypes.c_void_p)
def collective(_):
    """Work on the device that ends only when the failed call has returned."""
    may_end.wait()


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


def prepare_fft():
    cufft, plan, data = load("libcufft.so.11"), ctypes.c_int(), ctypes.c_uint64()
    assert cufft.cufftPlan1d(ctypes.byref(plan), 1024, 0x29, 1) == 0
    assert driver.cuMemAlloc_v2(ctypes.byref(data), 16384) == 0
    output = ctypes.c_uint64(data.value + (0 if "in-place" in circumstances else 8192))
    return lambda: cufft.cufftExecC2C(plan, data, output, -1)


def prepare_convolution():
    cudnn, data = load("libcudnn.so.9"), ctypes.c_uint64()
    handle, images, weights, convolution = (ctypes.c_void_p() for _ in range(4))
    assert driver.cuMemAlloc_v2(ctypes.byref(data), 16384) == 0
    assert not any(
        [
            cudnn.cudnnCreate(ctypes.byref(handle)),
            cudnn.cudnnCreateTensorDescriptor(ctypes.byref(images)),
            cudnn.cudnnSetTensor4dDescriptor(images, 0, 0, 1, 1, 8, 8),
            cudnn.cudnnCreateFilterDescriptor(ctypes.byref(weights)),
            cudnn.cudnnSetFilter4dDescriptor(weights, 0, 0, 1, 1, 1, 1),
            cudnn.cudnnCreateConvolutionDescriptor(ctypes.byref(convolution)),
            cudnn.cudnnSetConvolution2dDescriptor(convolution, 0, 0, 1, 1, 1, 1, 1, 0),
        ]
    )
    x, w, y = (ctypes.c_uint64(data.value + offset) for offset in (0, 4096, 8192))
    alpha, beta = (ctypes.byref(ctypes.c_float(n)) for n in (1, "in-place" in circumstances))
    no_workspace = None, ctypes.c_size_t(0)
    return lambda: cudnn.cudnnConvolutionForward(
        handle, alpha, images, x, weights, w, convolution, 0, *no_workspace, beta, images, y
    )


def ask_size():
    return load("libcufft.so.11").cufftEstimate1d(1024, 0x29, 1, ctypes.byref(ctypes.c_size_t()))


def allocate(mib=8):
    """With THROUGH, the caller is that library."""
    arguments = ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(mib << 20)
    if "THROUGH" in os.environ:
        return load(os.environ["THROUGH"]).call_through(driver.cuMemAlloc_v2, *arguments)
    return load("libcuda.so.1").cuMemAlloc_v2(*arguments)


def allocate_in_stream_order():
    return driver.cuMemAllocAsync(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(8 << 20), None)


def create_with_no_context():
    assert driver.cuCtxSetCurrent(None) == 0
    on_device = (ctypes.c_int * 8)(1, 0, 1, 0)
    handle, zero = ctypes.byref(ctypes.c_uint64()), ctypes.c_uint64(0)
    return driver.cuMemCreate(handle, ctypes.c_size_t(8 << 20), on_device, zero)


def make_context():
    return driver.cuCtxCreate_v2(ctypes.byref(ctypes.c_void_p()), 0, 0)


def launch():
    module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
    return (
        driver.cuModuleLoadData(ctypes.byref(module), b"image")
        or driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"scale")
        or driver.cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, None, None, None)
        or driver.cuCtxSynchronize()
    )


def run_graph():
    stream, graph, executable = begin_capture(), ctypes.c_void_p(), ctypes.c_void_p()
    block, zero = ctypes.byref(ctypes.c_uint64()), ctypes.c_uint64(0)
    assert driver.cuMemAllocAsync(block, ctypes.c_size_t(8 << 20), stream) == 0
    assert driver.cuStreamEndCapture(stream, ctypes.byref(graph)) == 0
    status = driver.cuGraphInstantiateWithFlags(ctypes.byref(executable), graph, zero)
    return status or driver.cuGraphLaunch(executable, stream)


def fail_on_purpose():
    """Fails five times, and five more once the cache has grown."""
    module = sys.modules[framework]
    module.memory_allocated = lambda device: 0
    for idle in 64 << 20, 128 << 20:
        module.memory_reserved = lambda device, idle=idle: idle
        statuses = [allocate() for _ in range(5)]
        print("failed", statuses.count(2), flush=True)
    return statuses[-1]


# These need memory before the card is filled, and give the call that is made afterwards.
PREPARED = {"fft": prepare_fft, "convolution": prepare_convolution}
start()
CALLS = {name: prepare() for name, prepare in PREPARED.items() if name == call} | {
    "allocate": allocate,
    "too-large": lambda: allocate(1010),
    "async": allocate_in_stream_order,
    "create": create_with_no_context,
    "context": make_context,
    "launch": launch,
    "graph": run_graph,
    "on-purpose": fail_on_purpose,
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

fill()
if "capturing" in circumstances:
    begin_capture()
if "short-capture" in circumstances:
    capture_on_another_thread(0, seconds=0.5)
if "long-capture" in circumstances:
    capture_on_another_thread(0, seconds=None)
if "capture-elsewhere" in circumstances:
    capture_on_another_thread(1, seconds=None)
if "destroyed-capture" in circumstances:
    assert driver.cuStreamDestroy_v2(begin_capture()) == 0
if "in-flight" in circumstances:
    assert driver.cuLaunchHostFunc(new_stream(), collective, None) == 0
if "shutting-down" in circumstances:

    class Late:
        def __del__(self, call_and_print=call_and_print):
            call_and_print()

    late = Late()
else:
    call_and_print()
    may_end.set()
if "in-flight" in circumstances:
    assert driver.cuCtxSynchronize() == 0
    call_and_print()
