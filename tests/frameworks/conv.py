"""An ordinary training step of conv2d, checked against the CPU. It knows nothing of gpushim."""

import atexit
import sys

import autograd_thread
import torch


def step(images, filters, upstream, device, **options):
    images = images.to(device, copy=True).requires_grad_()
    filters = filters.to(device, copy=True).requires_grad_()
    features = torch.nn.functional.conv2d(images, filters, **options)
    gradients = torch.autograd.grad(features, (images, filters), upstream.to(device))
    return [result.detach().cpu() for result in (features, *gradients)]


def check(shape, outputs, dtype=torch.float32, layout=torch.contiguous_format, **options):
    def draw(*size):
        return torch.randn(size, dtype=dtype).contiguous(memory_format=layout)

    images, filters = draw(*shape), draw(outputs, shape[1] // options.get("groups", 1), 3, 3)
    upstream = draw(*torch.nn.functional.conv2d(images, filters, **options).shape)
    wanted = step(images.double(), filters.double(), upstream.double(), "cpu", **options)
    got = step(images, filters, upstream, "cuda", **options)
    for on_gpu, on_cpu in zip(got, wanted, strict=True):
        error = (on_gpu - on_cpu).abs().max() / on_cpu.abs().max()
        assert error < (1e-12 if dtype == torch.float64 else 1e-5), f"relative error {error}"


def shapes():
    """On autograd's own thread, on this one, and then from PyTorch's cache of plans."""
    for threaded in True, False, False:
        torch.autograd.set_multithreading_enabled(threaded)
        check((37, 4, 20, 20), 6, padding=1)
        check((29, 6, 21, 23), 4, stride=2, dilation=2, groups=2)
        check((31, 4, 18, 18), 4, layout=torch.channels_last, padding=1)
        check((23, 3, 15, 17), 5, dtype=torch.float64)


def single():
    check((1, 4, 96, 96), 4, padding=1)


def large():
    check((61, 2, 256, 256), 2, padding=1)


def forward(batch):
    images = torch.empty(batch, 2, 256, 256, device="cuda")
    torch.nn.functional.conv2d(images, torch.empty(2, 2, 3, 3, device="cuda"), padding=1)


def cached_plan():
    forward(61)
    torch.cuda.empty_cache()
    tensors = torch.empty(90 << 20, dtype=torch.uint8, device="cuda")
    forward(61)
    del tensors
    forward(60)


def unchecked():
    torch.backends.cudnn.deterministic = False
    forward(101)
    print(torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved())


torch.manual_seed(0)
atexit.register(autograd_thread.wait_until_idle)
torch.backends.cudnn.deterministic = True
torch.backends.cudnn.benchmark = sys.argv[2] == "benchmark"
# The simulator's clock counts calls, so a timed choice would never be a sliced plan.
torch.backends.cudnn.benchmark_limit = int(sys.argv[3]) if sys.argv[3:] else 10
globals()[sys.argv[1]]()
if sys.argv[1] in ("shapes", "single", "large"):
    print("matches the CPU")
