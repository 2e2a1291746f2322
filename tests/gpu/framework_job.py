"""Usage: framework_job.py torch|jax|cupy [LIMIT_MIB]

A small job whose results are compared with the CPU's. With a limit, it must be refused more.
"""

import sys


def assert_close(got, wanted, what):
    """Loose enough for TF32, which the frameworks allow in convolutions."""
    error = float(abs(got - wanted).max() / abs(wanted).max())
    assert error < 1e-2, f"wrong: the {what} is off by {error}"


def torch_results(torch, device):
    generator = torch.Generator().manual_seed(1)
    signal = torch.randn(24, 40009, generator=generator).to(device)
    x = torch.randn(32, 64, 32, 32, generator=generator).to(device).requires_grad_()
    w = torch.randn(64, 64, 3, 3, generator=generator).to(device).requires_grad_()
    y = torch.nn.functional.conv2d(x, w, padding=1)
    y.square().sum().backward()
    results = {"FFT": torch.fft.rfft(signal), "y": y, "dx": x.grad, "dw": w.grad}
    return {name: value.detach().cpu() for name, value in results.items()}


def run_torch():
    import torch

    wanted = torch_results(torch, "cpu")
    for name, got in torch_results(torch, "cuda").items():
        assert_close(got, wanted[name], name)
    return lambda size: torch.empty(size, dtype=torch.uint8, device="cuda")


def check_fft(transform):
    import numpy

    signal = numpy.random.default_rng(1).standard_normal((24, 40009), dtype=numpy.float32)
    assert_close(transform(signal), numpy.fft.rfft(signal), "FFT")


def run_jax():
    import jax
    import numpy

    card = jax.devices("gpu")[0]
    check_fft(lambda signal: numpy.asarray(jax.numpy.fft.rfft(jax.device_put(signal, card))))
    return lambda size: jax.numpy.zeros(size, "uint8").block_until_ready()


def run_cupy():
    import cupy

    check_fft(lambda signal: cupy.fft.rfft(cupy.asarray(signal)).get())
    return lambda size: cupy.empty(size, "uint8")


def is_refused(allocate, size):
    try:
        allocate(size)
    except Exception as error:  # each framework has its own
        return "out of memory" in str(error).lower() or "RESOURCE_EXHAUSTED" in str(error)
    return False


def main(framework, limit=None):
    allocate = {"torch": run_torch, "jax": run_jax, "cupy": run_cupy}[framework]()
    print("right")
    if limit:
        print("refused", int(is_refused(allocate, (int(limit) + 64) << 20)))


if __name__ == "__main__":
    main(*sys.argv[1:])
