"""PyTorch transforms that need no kernel, each checked against the CPU.

Usage: fft.py CASE... Each prints its name and "matches the CPU", or "OutOfMemoryError".
"""

import sys
import warnings

import torch
from torch import fft

REAL, COMPLEX = torch.float32, torch.complex64


def stft(signal):
    return torch.stft(signal, 512, hop_length=128, center=False, return_complex=True)


# The transform, and its input's shape and type. On a card of 256 MiB all but the work area fits.
CASES = {
    "rfft": (fft.rfft, (10_001, 2047), REAL),
    "rfft-double": (fft.rfft, (5_001, 2048), torch.float64),
    "rfft-columns": (lambda x: fft.rfft(x, dim=0), (2048, 10_001), REAL),
    "fft": (fft.fft, (10_007, 1000), COMPLEX),
    "fft-columns": (lambda x: fft.fft(x, dim=0), (1000, 10_007), COMPLEX),
    "ifft": (lambda x: fft.ifft(x, norm="forward"), (10_009, 1000), COMPLEX),
    "stft": (stft, (6_600_000,), REAL),
    "fft2-batch": (fft.fft2, (155, 256, 256), COMPLEX),
    "rfftn-batch": (lambda x: fft.rfftn(x, dim=(1, 2, 3)), (451, 35, 35, 35), REAL),
    "fft2-image": (fft.fft2, (3000, 3375), COMPLEX),
    "rfft2-image": (fft.rfft2, (3600, 4375), REAL),
    "rfft2-stack-of-one": (fft.rfft2, (1, 4500, 4375), REAL),
    "irfft2-stack-of-one": (lambda x: fft.irfft2(x, norm="forward"), (1, 3600, 2188), COMPLEX),
    "fftn-volume": (fft.fftn, (210, 216, 225), COMPLEX),
    "rfftn-stack-of-one": (lambda x: fft.rfftn(x, dim=(1, 2, 3)), (1, 270, 256, 280), REAL),
    "rfftn-volume": (fft.rfftn, (216, 256, 280), REAL),
}


def run(transform, shape, dtype):
    data = torch.randn(shape, dtype=dtype)
    try:
        on_gpu = transform(data.cuda()).cpu()
    except torch.OutOfMemoryError:
        return "OutOfMemoryError"
    on_cpu = transform(data)
    error = (on_gpu - on_cpu).abs().max() / on_cpu.abs().max()
    assert error < 20 * torch.finfo(dtype).eps, f"relative error {error}"
    return "matches the CPU"


warnings.filterwarnings("ignore", "A window was not provided")
torch.manual_seed(0)
for name in sys.argv[1:]:
    print(name, run(*CASES[name]))
    torch.cuda.empty_cache()
