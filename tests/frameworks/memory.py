"""Ordinary programs that take GPU memory. None of them knows of gpushim."""

import atexit
import ctypes
import os
import pathlib
import random
import subprocess
import sys
import time

import autograd_thread

MIB = 1 << 20


def card_used():
    """In MiB, as another process sees it with no shim."""
    look = subprocess.check_output(["env", "-u", "LD_PRELOAD", "memory", "nvml", "0"], text=True)
    return look.split("used_mib=")[1].split()[0]


def fill(take, refusal):
    blocks = []
    try:
        while True:
            blocks.append(take())
    except refusal:
        return blocks


def fill_twice(take, refusal):
    for _ in range(2):
        blocks = fill(take, refusal)
        print(len(blocks), "blocks, card", card_used())
        del blocks


def tensor(mib):
    import torch

    return torch.empty(mib * MIB, dtype=torch.uint8, device="cuda")


def pytorch():
    import torch

    fill_twice(lambda: tensor(40), torch.OutOfMemoryError)


def numba():
    from numba import cuda

    fill_twice(lambda: cuda.device_array(40 * MIB, "u1"), cuda.cudadrv.driver.CudaAPIError)


def bindings():
    from cuda.bindings import driver

    def checked(result):
        if result[0] == driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
            raise MemoryError
        assert result[0] == driver.CUresult.CUDA_SUCCESS
        return result[-1]

    checked(driver.cuInit(0))
    checked(driver.cuCtxSetCurrent(checked(driver.cuDevicePrimaryCtxRetain(0))))
    for take in (
        lambda: driver.cuMemAlloc(32 * MIB),
        lambda: driver.cuMemAllocManaged(32 * MIB, 1),
        lambda: driver.cuMemAllocAsync(32 * MIB, 0),
    ):
        blocks = fill(lambda take=take: checked(take()), MemoryError)
        print(len(blocks), "blocks, card", card_used())
        for block in blocks:
            checked(driver.cuMemFree(block))
        checked(driver.cuCtxSynchronize())


def ranks():
    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo")
    tensor(1)
    torch.cuda.empty_cache()
    dist.barrier()
    blocks = fill(lambda: tensor(40), torch.OutOfMemoryError)
    total = torch.tensor(len(blocks))
    dist.all_reduce(total)
    if dist.get_rank() == 0:
        print(int(total), "blocks in all")
    dist.destroy_process_group()


def leave_dead_cache():
    import torch

    blocks = fill(lambda: tensor(32), torch.OutOfMemoryError)
    blocks += fill(lambda: tensor(1), torch.OutOfMemoryError)


def check(on_gpu, on_cpu):
    assert (on_gpu.cpu() - on_cpu).abs().max() < 1e-5 * on_cpu.abs().max()
    print("matches the CPU")


def starved_stft():
    """pytorch/pytorch 119420."""
    import torch

    def stft(signal):
        return torch.stft(signal, 512, 128, center=False, return_complex=True)

    signal = torch.randn(16_000)
    leave_dead_cache()
    check(stft(signal.cuda()), stft(signal))


def convolve(images, filters):
    import torch

    filters = filters.clone().requires_grad_()
    return filters, torch.nn.functional.conv2d(images, filters)


def small_convolution():
    import torch

    return torch.randn(4, 3, 16, 16), torch.randn(8, 3, 3, 3)


def starved_forward():
    images, filters = small_convolution()
    leave_dead_cache()
    check(convolve(images.cuda(), filters.cuda())[1], convolve(images, filters)[1])


def starved_backward():
    """The autograd thread makes a cuDNN handle of its own."""
    import torch

    atexit.register(autograd_thread.wait_until_idle)
    images, filters = small_convolution()
    passes = [convolve(images.to(device), filters.to(device)) for device in ("cuda", "cpu")]
    gradient = torch.randn(passes[1][1].shape)
    leave_dead_cache()
    for _, features in passes:
        features.backward(gradient.to(features.device))
    check(passes[0][0].grad, passes[1][0].grad)


def lock_is_sat_on():
    """This thread keeps the interpreter's lock until a native thread's cudnnCreate has returned."""
    import torch

    leave_dead_cache()
    cached = torch.cuda.memory_reserved()
    keeping_lock, thread, status = ctypes.PyDLL(None), ctypes.c_ulong(), ctypes.c_int64()
    create, handle = ctypes.CDLL("libcudnn.so.9").cudnnCreate, ctypes.c_void_p()
    sys.setswitchinterval(1000)
    keeping_lock.pthread_create(ctypes.byref(thread), None, create, ctypes.byref(handle))
    keeping_lock.pthread_join(thread, ctypes.byref(status))
    print("status", status.value & 0xFFFFFFFF)

    time.sleep(1)
    assert torch.cuda.memory_reserved() == cached, "the cache was emptied behind the job's back"
    starved_forward()


def half_again():
    """Holds one and a half times a card of 256 MiB, and then computes."""
    import torch

    torch.backends.cudnn.deterministic = True
    images, filters = small_convolution()
    signals = torch.randn(2048, 2048)
    dead = [tensor(40) for _ in range(5)]
    del dead
    held = [torch.randn(12 * MIB) for _ in range(8)]
    on_gpu = [data.cuda() for data in held]
    check(torch.fft.rfft(signals.cuda()), torch.fft.rfft(signals))
    check(torch.fft.rfft(on_gpu[-1].view(-1, 4096)), torch.fft.rfft(held[-1].view(-1, 4096)))
    check(convolve(images.cuda(), filters.cuda())[1], convolve(images, filters)[1])
    assert all(torch.equal(copy.cpu(), data) for copy, data in zip(on_gpu, held, strict=True))


def beyond_the_card():
    tensor(300)


def searches_engines():
    """A pool grows in steps of 32 MiB, so beside this block it cannot take all that is free."""
    import torch

    torch.backends.cudnn.benchmark = True
    images, filters = small_convolution()
    held = tensor(31)
    check(convolve(images.cuda(), filters.cuda())[1], convolve(images, filters)[1])
    del held


def cache_is_enough():
    dead = [tensor(40) for _ in range(5)]
    del dead
    for mib in 200, 220, 100:
        tensor(mib)


def cache_elsewhere():
    """A segment reuses its own cache, so the dead part must be another stream's."""
    import torch

    for _ in range(3):
        with torch.cuda.stream(torch.cuda.Stream()):
            tensor(160)


def churn():
    """Tensors come and go. A spill is early if PyTorch has not counted a retry for it."""
    import torch

    def counts():
        log = pathlib.Path(os.environ["GPUSHIM_LOG"])
        spills = log.read_text().count('"action":"spill"') if log.exists() else 0
        return spills, torch.cuda.memory_stats().get("num_alloc_retries", 0)

    random.seed(1)
    live, early = [], 0
    tensor(1)
    for _ in range(400):
        while sum(t.numel() for t in live) > 330 * MIB or (live and random.random() < 0.3):
            live.pop(random.randrange(len(live)))
        spills, retries = counts()
        live.append(tensor(random.choice([1, 4, 12, 30, 44, 70])))
        spills_after, retries_after = counts()
        early += spills_after > spills and retries_after == retries
    print("spilled:", spills_after > 0, "early:", early)


def outgrow_cache():
    tensor(300)
    tensor(600)
    print("fits")


def private_pool():
    import torch

    pool = torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        for _ in range(3):
            print(len(fill(lambda: tensor(100), torch.OutOfMemoryError)), "blocks")
    print("retries", torch.cuda.memory_stats()["num_alloc_retries"])


def overflow_pool():
    """PyTorch serves each refused request from a pool that it keeps for that."""
    import torch

    pool = torch.cuda.MemPool(use_on_oom=True)
    with torch.cuda.use_mem_pool(pool):
        tensor(150)
    held = [tensor(70)] + [tensor(40) for _ in range(3)]
    print(len(held), "tensors, retries", torch.cuda.memory_stats()["num_alloc_retries"])


def outgrow_card():
    """Gets over a refusal by emptying its cache, and is then refused for good."""
    cache_elsewhere()
    print("goes on", file=sys.stderr, flush=True)
    tensor(300)


def start_at_limit():
    """Under a limit of 10 MiB, the very first request is refused, and the second fits."""
    import torch

    fill(lambda: tensor(12), torch.OutOfMemoryError)
    tensor(1)
    print("fits")


def numba_frees_late():
    from numba import cuda

    kept = cuda.device_array(200 * MIB, "u1")
    for _ in range(4):
        cuda.device_array(30 * MIB, "u1")
    print("fits", flush=True)
    return kept, cuda.device_array(100 * MIB, "u1")


def nearly_full():
    import torch

    held = [tensor(32) for _ in range(31)] + [tensor(1) for _ in range(12)]
    data = torch.randn(1000)
    assert torch.equal(data.cuda().cpu(), data)
    print(sum(t.numel() for t in held), torch.cuda.mem_get_info(), torch.cuda.memory_reserved())


if __name__ == "__main__":
    globals()[sys.argv[1]]()
