"""Ordinary PyTorch programs that know nothing of gpushim. Each is checked against the CPU."""

import atexit
import hashlib
import sys

import autograd_thread
import torch

MIB = 1 << 20


def check(on_gpu, on_cpu):
    error = (on_gpu.cpu() - on_cpu).abs().max() / on_cpu.abs().max()
    assert error < 1e-5, f"relative error {error}"
    print("matches the CPU")


def recover():
    held = torch.empty(200 * MIB, dtype=torch.uint8, device="cuda")
    try:
        torch.empty(100 * MIB, dtype=torch.uint8, device="cuda")
        print("granted")
    except torch.OutOfMemoryError:
        print("OutOfMemoryError")
    del held
    torch.cuda.empty_cache()
    data = torch.randn(25 * MIB)
    assert torch.equal(data.cuda().cpu(), data)
    print("recovered")


def rfft():
    signals = torch.randn(10_001, 2048)
    check(torch.fft.rfft(signals.cuda()), torch.fft.rfft(signals))


def fft2():
    images = torch.randn(155, 256, 256, dtype=torch.complex64)
    check(torch.fft.fft2(images.cuda()), torch.fft.fft2(images))


def conv2d():
    torch.backends.cudnn.deterministic = True
    images, filters = torch.randn(101, 2, 256, 256), torch.randn(2, 2, 3, 3)
    on_gpu = torch.nn.functional.conv2d(images.cuda(), filters.cuda(), padding=1)
    check(on_gpu, torch.nn.functional.conv2d(images, filters, padding=1))


def healthy():
    atexit.register(autograd_thread.wait_until_idle)
    signals, images = torch.randn(480, 2048), torch.randn(8, 3, 32, 32)
    filters = torch.randn(4, 3, 3, 3).cuda().requires_grad_()
    features = torch.nn.functional.conv2d(images.cuda(), filters)
    features.backward(torch.randn(features.shape).cuda())
    torch.cuda.empty_cache()
    for result in torch.fft.rfft(signals.pin_memory().cuda()), features.detach(), filters.grad:
        assert result.cpu().isfinite().all()
        print(hashlib.sha256(result.cpu().numpy().tobytes()).hexdigest())


def block(mib):
    return torch.empty(mib * MIB, dtype=torch.uint8, device="cuda")


def warm_cache():
    """Every workspace is larger than the room, and comes from the cache."""
    torch.backends.cudnn.deterministic = True
    torch.fft.fft(torch.randn(8, dtype=torch.complex64).cuda())
    torch.nn.functional.conv2d(torch.randn(2, 2, 8, 8).cuda(), torch.randn(2, 2, 3, 3).cuda())
    block((torch.cuda.mem_get_info()[0] >> 20) - 24)
    images, filters = torch.randn(24, 2, 256, 256).cuda(), torch.randn(2, 2, 3, 3).cuda()
    volume = torch.randn(160, 160, 160, dtype=torch.complex64).cuda()
    for result in torch.nn.functional.conv2d(images, filters), torch.fft.fftn(volume):
        print(hashlib.sha256(result.cpu().numpy().tobytes()).hexdigest())
    print(torch.cuda.memory_reserved(), torch.cuda.max_memory_reserved())


def fragmented_cache():
    """The cache has more than the work area idle, but only in pieces."""
    signals = torch.randn(2500, 2048, dtype=torch.complex64)
    torch.fft.fft(signals[:1].cuda())
    block((torch.cuda.mem_get_info()[0] >> 20) - 24)
    on_gpu, output = signals.cuda(), block(40)
    blocks = [block(12) for _ in range(8)]
    del output, blocks[1::2]
    check(torch.fft.fft(on_gpu), torch.fft.fft(signals))


def free_memory():
    print(torch.cuda.mem_get_info())


torch.manual_seed(0)
globals()[sys.argv[1]]()
