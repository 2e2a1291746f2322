"""Usage: rescues.py CASE

PyTorch jobs in which something else than its allocator lacks memory, or that pass a peak. Real NCCL
has a static runtime, which cannot run on the simulator, so $NCCL names a library that asks as it
does.
"""

import atexit
import ctypes
import os
import sys
import threading
import time

import autograd_thread
import torch
from memory import MIB, check, convolve, leave_dead_cache, small_convolution, tensor
from usage import on_host

driver = ctypes.CDLL("libcuda.so.1")


def take_buffer(mib=40):
    """On a thread of its own, as NCCL's proxy does."""

    def take():
        assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context := ctypes.c_void_p()), 0) == 0
        assert driver.cuCtxSetCurrent(context) == 0
        pointer, size = ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(mib * MIB)
        statuses.append(nccl.call_through(driver.cuMemAlloc_v2, pointer, size))

    nccl, statuses = ctypes.CDLL(os.environ["NCCL"]), []
    thread = threading.Thread(target=take)
    thread.start()
    thread.join()
    return statuses[0]


def buffer():
    leave_dead_cache()
    print("status", take_buffer())


def ranks():
    """Rank 1 is in a collective. Rank 0's part of it is on the device, and waits for the buffer."""
    import torch.distributed as dist

    @ctypes.CFUNCTYPE(None, ctypes.c_void_p)
    def on_device(_):
        has_asked.wait()

    dist.init_process_group("gloo")
    total, statuses, has_asked = torch.ones(1), [], threading.Event()
    leave_dead_cache()
    if dist.get_rank() == 0:
        assert driver.cuStreamCreate(ctypes.byref(stream := ctypes.c_void_p()), 1) == 0
        assert driver.cuLaunchHostFunc(stream, on_device, None) == 0
        statuses.append(take_buffer())
        has_asked.set()
        torch.cuda.synchronize()
    collective = dist.all_reduce(total, async_op=True)
    statuses.append(take_buffer())
    collective.wait()
    print(f"rank {dist.get_rank()}: statuses {statuses}, total {int(total)}\n", end="", flush=True)
    dist.destroy_process_group()


def first_launch():
    """It prints the error, and tries once more, as a notebook's user would."""
    live = torch.empty(1024, device="cuda")
    leave_dead_cache()
    for _ in range(2):
        try:
            live.add_(1)
            torch.cuda.synchronize()
            print("launched")
        except RuntimeError:
            print("refused")
            time.sleep(2)


def first_backward():
    atexit.register(autograd_thread.wait_until_idle)
    weights = torch.empty(1024, device="cuda", requires_grad=True)
    output, gradient = weights.sin(), torch.empty(1024, device="cuda")
    leave_dead_cache()
    output.backward(gradient)
    print("launched")


def inside_convolution():
    images, filters = small_convolution()
    on_card = images.cuda(), filters.cuda()
    # This makes the cuDNN handle, and runs no convolution.
    torch.nn.functional.batch_norm(on_card[0], None, None, *[on_card[0].new_empty(3)] * 2, True)
    leave_dead_cache()
    check(convolve(*on_card)[1], convolve(images, filters)[1])


def on_purpose():
    """Each step leaves a cache, and asks for more than emptying that would give."""
    live = [tensor(400), tensor(1)]
    for _ in range(20):
        tensor(200)
        assert take_buffer(700) == 2
    print("frees", torch.cuda.memory_stats()["num_device_free"], "beside", len(live))


def passing_peak():
    def step(mib):
        tensor(mib).fill_(1)
        weights[:1].cpu()
        return on_host() // MIB

    def train():
        seen.extend(step(100) for _ in range(3))
        while "ON_THREAD" in os.environ and seen[-1]:
            seen[-1] = step(100)

    weights, seen = torch.arange(1000).cuda(), []
    held = tensor(300)
    seen.append(on_host() // MIB)
    del held
    if "ON_THREAD" in os.environ:
        thread = threading.Thread(target=train)
        thread.start()
        thread.join()
    else:
        train()
    assert torch.equal(weights.cpu(), torch.arange(1000))
    print(f"peak={seen[0]} after={seen[-1]}")


def steady_peak():
    for _ in range(300):
        held = tensor(300).fill_(1)
        del held
        tensor(1).fill_(1)
    print("retries", torch.cuda.memory_stats()["num_alloc_retries"])


def long_fft():
    signal = torch.randn(1 << 22, dtype=torch.complex64)
    check(torch.fft.fft(signal.cuda()), torch.fft.fft(signal))


globals()[sys.argv[1]]()
