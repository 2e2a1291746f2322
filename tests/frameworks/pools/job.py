"""A job of real TensorFlow, JAX or ONNX Runtime, given as steps.

    job.py FRAMEWORKS WORD...
    job.py FRAMEWORKS --cases FOLDER "NAME WORD..."...

FRAMEWORKS is tf, jax or ort, or a comma list, which may also have torch. They are imported in that
order, and the steps use the first. A word is VARIABLE=VALUE, which is set from there on, or a step:
a method of Job, with colons before its arguments. Sizes are MiB. Each step prints a line, of its
own word and then LABEL=VALUE for what it found, or "done".

With --cases the frameworks are imported once, before any CUDA call, and each case runs in a child,
several at a time, since a pool that runs out sleeps for ten seconds. A case leaves `stdout`,
`stderr` and `status` in FOLDER/NAME, and {} in its words stands for that folder. Its words are
split as a shell would. It ends as a script does, by way of the interpreter. A variable that is read
at import cannot differ between cases.

This file and frameworks.py also run on Python 3.7.
"""

import ctypes
import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from frameworks import FRAMEWORKS, MIB

CU_POINTER_ATTRIBUTE_MEMORY_TYPE = 2
PLACES = {1: "H", 2: "d", 4: "m"}
TOLERANCE = 1e-5
MOST_AT_A_TIME = 6


def cuda(name, *arguments):
    """Calls the driver as a framework does, so that a preloaded shim sees it."""
    status = getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments)
    assert status == 0, f"{name} gave {status}"


def place_of(address):
    """Under the shim a spilled block says that it is the device's, so libc's own dlsym is used."""
    dlsym = ctypes.CDLL("libc.so.6").dlsym
    dlsym.restype, dlsym.argtypes = ctypes.c_void_p, [ctypes.c_void_p, ctypes.c_char_p]
    query = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_uint64)(
        dlsym(ctypes.CDLL("libcuda.so.1")._handle, b"cuPointerGetAttribute")
    )
    kind = ctypes.c_uint()
    assert query(ctypes.byref(kind), CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) == 0
    return PLACES[kind.value]


def noise(*shape):
    return np.random.RandomState(0).standard_normal(shape).astype(np.float32)


def compare(found, right):
    assert found.shape == right.shape, f"the shape is {found.shape}, not {right.shape}"
    error = np.abs(found - right).max() / np.abs(right).max()
    assert error < TOLERANCE, f"the result differs from NumPy's by {error:.1e}"
    return {"matches": "yes"}


def wants_check(word):
    assert word in (None, "check"), f"{word} is not 'check'"
    return word is not None


def convolve(images, filters):
    side = filters.shape[-1]
    out = images.shape[-1] - side + 1
    return sum(
        np.einsum("nchw,oc->nohw", images[..., y : y + out, x : x + out], filters[..., y, x])
        for y in range(side)
        for x in range(side)
    )


class Job:
    """Each public method is a step."""

    def __init__(self, names):
        self._frameworks = {name: FRAMEWORKS[name]() for name in names}
        self._framework = self._frameworks[names[0]]
        self._held = []

    def use(self, name):
        """Later steps use this framework."""
        self._framework = self._frameworks[name]

    def growth(self):
        """TensorFlow takes its pool in steps. This and the next two come before any other step."""
        self._framework.allow_growth()

    def limit(self, mib):
        """The program sets a limit of its own, in TensorFlow or ONNX Runtime."""
        self._framework.set_limit(mib)

    def fraction(self, percent):
        """The program sets TensorFlow's per_process_gpu_memory_fraction."""
        self._framework.set_fraction(percent / 100)

    def pool(self):
        """Makes the framework take its pool, and gives its own figures."""
        return {label: size // MIB for label, size in self._framework.pool().items()}

    def info(self):
        """What cuMemGetInfo tells this process."""
        context, free, total = ctypes.c_void_p(), ctypes.c_size_t(), ctypes.c_size_t()
        cuda("cuInit", 0)
        cuda("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        cuda("cuCtxPushCurrent_v2", context)
        cuda("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
        cuda("cuCtxPopCurrent_v2", ctypes.byref(context))
        return {"free": free.value // MIB, "total": total.value // MIB}

    def hold(self, mib):
        """Keeps a tensor that nothing has written, so that it costs no RAM."""
        self._held.append((self._framework, self._framework.empty((mib, MIB // 4)), mib * MIB))

    def holdn(self, count, mib):
        for _ in range(count):
            self.hold(mib)

    def fill(self, mib):
        """Keeps such tensors until one is refused, and gives how many that was."""
        before = len(self._held)
        while "caught" not in (self.attempt(f"hold:{mib}") or {}):
            pass
        return {"count": len(self._held) - before}

    def data(self, mib):
        """Keeps a tensor of real numbers, and reads them back."""
        numbers = noise(mib, MIB // 4)
        tensor = self._framework.put(numbers)
        self._held.append((self._framework, tensor, mib * MIB))
        return compare(self._framework.get(tensor), numbers)

    def free(self, start, end):
        """Frees the held tensors from `start` up to, but not including, `end`."""
        del self._held[start:end]

    def drop(self):
        self._held.clear()

    def where(self):
        """A letter for each held tensor: d on the device, H on the host, ~ with an end in each.

        TensorFlow 2.1 has no way to tell a tensor's address.
        """
        places = ""
        for framework, tensor, size in self._held:
            start = framework.address(tensor)
            first, last = place_of(start), place_of(start + size - 1)
            places += first if first == last else "~"
        return {"places": places}

    def rfft(self, batch, length, check=None):
        framework = self._framework
        if not wants_check(check):
            framework.rfft(framework.empty((batch, length)))
            return None
        signal = noise(batch, length)
        found = framework.get(framework.rfft(framework.put(signal)))
        return compare(found, np.fft.rfft(signal.astype(np.float64)))

    def irfft(self, batch, length, check=None):
        """The inverse of rfft, to rows of `length`. Its input is always real data."""
        framework, signal = self._framework, noise(batch, length)
        spectrum = np.fft.rfft(signal).astype(np.complex64)
        found = framework.irfft(framework.put(spectrum), length)
        return compare(framework.get(found), signal) if wants_check(check) else None

    def conv(self, batch, channels, side, filter_side, check=None):
        """A forward float convolution in NCHW, with as many filters as channels and no padding."""
        framework = self._framework
        images_shape = (batch, channels, side, side)
        filters = noise(channels, channels, filter_side, filter_side)
        if not wants_check(check):
            framework.conv(framework.empty(images_shape), filters)
            return None
        images = noise(*images_shape)
        found = framework.get(framework.conv(framework.put(images), filters))
        return compare(found, convolve(images.astype(np.float64), filters))

    def cudnn(self):
        """Has TensorFlow start cuDNN with no copy or kernel. The simulator cannot go on to pool."""
        self._framework.max_pool(self._framework.empty((1, 1, 4, 4)))

    def attempt(self, word):
        """Takes the step that follows the colon, and catches what it raises."""
        try:
            return self._take(word)
        except AssertionError:
            raise
        except Exception as error:
            return {"caught": type(error).__name__}

    def sleep(self, seconds):
        time.sleep(seconds)

    def sh(self, command):
        """Runs everything after the colon in a shell. It must succeed."""
        subprocess.run(command, shell=True, check=True)

    def _take(self, word):
        name, _, rest = word.partition(":")
        assert not name.startswith("_") and hasattr(self, name), f"{name} is not a step"
        if name in ("sh", "attempt"):
            return getattr(self, name)(rest)
        return getattr(self, name)(*(number_or_word(part) for part in rest.split(":") if part))


def number_or_word(text):
    if re.fullmatch(r"\d*\.\d+", text):
        return float(text)
    return int(text) if text.isdigit() else text


def run(job, words):
    for word in words:
        if re.match(r"\w+=", word):
            variable, _, value = word.partition("=")
            os.environ[variable] = value
            continue
        found = job._take(word) or {}
        labelled = " ".join(f"{label}={value}" for label, value in found.items())
        print(word, labelled or "done", flush=True)


def end_a_case(running):
    child, ending = os.wait()
    status = 128 + os.WTERMSIG(ending) if os.WIFSIGNALED(ending) else os.WEXITSTATUS(ending)
    (running.pop(child) / "status").write_text(f"{status}\n")


def fork_cases(results, cases):
    """Returns a case's words in each child, and exits in the parent when the last has ended."""
    running = {}
    for case in cases:
        if len(running) == MOST_AT_A_TIME:
            end_a_case(running)
        name, *words = shlex.split(case)
        folder = Path(results, name).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        child = os.fork()
        if child == 0:
            for stream, file_name in (sys.stdout, "stdout"), (sys.stderr, "stderr"):
                with open(folder / file_name, "w") as file:
                    os.dup2(file.fileno(), stream.fileno())
            return [word.replace("{}", str(folder)) for word in words]
        running[child] = folder
    while running:
        end_a_case(running)
    sys.exit(0)


def main(names=None, *words):
    if not words:
        sys.exit(__doc__)
    job = Job(names.split(","))
    run(job, fork_cases(words[1], words[2:]) if words[0] == "--cases" else words)


if __name__ == "__main__":
    main(*sys.argv[1:])
