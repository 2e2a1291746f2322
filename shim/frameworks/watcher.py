"""What gpushim asks of a job's own Python: where it ran out of memory, and what ended it.

watcher.c runs this in a namespace of its own, in Python 3.6 or later. It must change no result and
print nothing. Only paths, line numbers, function names, sizes and an exception's type leave it,
since an exception's text can hold the program's names and values. It keeps no frame, which would
keep tensors.
"""

import atexit
import os
import sys
from typing import Any, Dict, Iterable, List, Optional, Tuple

Place = Tuple[str, int, str]

report: Any  # (reason, file, line, function, phase, exception, device, bytes), from watcher.c
report_exit: Any

FRAMEWORKS = (
    "torch",
    "torchvision",
    "cupy",
    "cupyx",
    "tensorflow",
    "keras",
    "jax",
    "jaxlib",
    "numba",
)
GENERATED = ("<frozen", "<gpushim", "<eval_with_key", "/torchinductor_", "/__autograph_generated")
# Cython, which CuPy is written in, names a source by its path at build time.
CYTHON = (".pyx", ".pxd", ".pxi")
LOADING = ("_apply", "load", "load_state_dict", "from_pretrained", "__init__", "_init_group")
MEMORY_ERROR = (
    "[Oo]ut of memory|OUT_OF_MEMORY|OOM when|ALLOC_FAILED|ALLOCATION_FAILED"
    "|cudaErrorMemoryAllocation|Allocation on device"
)
POOL_ERROR = "OOM when|Out of memory|[Ff]ailed to allocate|Dst tensor is not initialized"
GPU_ERROR = (
    "CUDA[ _](error|ERROR|driver|unknown|initialization)|cuda[A-Z]|DNN|FFT|BLAS|cudnn|cufft|cublas"
    "|cusolver|NCCL|engine to execute"
)


def distance_from_user(file: str) -> int:
    """0 for the user's own code, 1 for an installed package, and 2 for what is never named."""
    if any(part in file for part in GENERATED) or file.endswith(CYTHON):
        return 2
    package = file.partition("-packages/")[2].split("/")[0]
    if package:
        return 2 if package in FRAMEWORKS else 1
    return 2 if file.startswith(os.path.dirname(os.__file__) + "/") else 0


def users_place(stack: Iterable[Place]) -> Place:
    """`stack` has the innermost frame first."""
    nearest = min(stack, key=lambda place: distance_from_user(place[0]), default=None)
    return nearest if nearest and distance_from_user(nearest[0]) < 2 else ("", 0, "")


def phase_of(stack: List[Place]) -> str:
    """Memory climbs as it would in a leak while a model or its optimiser is made, and in a pass."""
    names = [name for file, _, name in stack if distance_from_user(file)]
    if any(name in LOADING for name in names):
        return "loading"
    return "pass" if "_call_impl" in names or "backward" in names else ""


def stack_from(frame: Any) -> List[Place]:
    stack = []
    while frame:
        stack.append((frame.f_code.co_filename, frame.f_lineno or 0, frame.f_code.co_name))
        frame = frame.f_back
    return stack


def stack_of_error(error: BaseException) -> List[Place]:
    stack, entry = [], error.__traceback__
    while entry:
        code = entry.tb_frame.f_code
        stack.append((code.co_filename, entry.tb_lineno or 0, code.co_name))
        entry = entry.tb_next
    return stack[::-1]


def encoded(place: Place) -> Tuple[bytes, int, bytes]:
    file, line, function = place
    path = os.path.abspath(file) if file and not file.startswith("<") else file
    return os.fsencode(path), line, os.fsencode(function)


def tell(reason: str, stack: List[Place], kind: str = "", device: int = -1, size: int = 0) -> None:
    report(reason, *encoded(users_place(stack)), phase_of(stack), kind, device, size)


def pytorch_gives_up(device: int, size: int, *_: int) -> None:
    """A built-in backward operation has no frame, so the thread that waits for it stands in."""
    try:
        stacks = [stack_from(sys._getframe().f_back)]
        if not stacks[0]:
            others = [stack_from(frame) for frame in sys._current_frames().values()]
            stacks = [stack for stack in others if "backward" in [place[2] for place in stack]]
        tell("out_of_memory", stacks[0] if stacks else [], device=device, size=size)
    except Exception:
        pass


def attach() -> None:
    """For when PyTorch has started CUDA. The hook is private, and the async allocator lacks it."""
    sys.modules["torch"]._C._cuda_attach_out_of_memory_observer(pytorch_gives_up)


def size_in(text: str) -> int:
    import re

    found = re.search(
        r"(?:allocat(?:e|ing) (?:request for )?|Requested +: )"
        r"([0-9][0-9,.]*) ?([KMGT]?)(?:i?B|bytes)",
        text,
    )
    if not found:
        return 0
    return int(
        float(found.group(1).replace(",", "")) * 1024 ** " KMGT".index(found.group(2) or " ")
    )


def reason_for(error: BaseException) -> Optional[str]:
    import re

    text, module = str(error), type(error).__module__
    is_of_pool = module.startswith(("tensorflow", "jax")) or "RESOURCE_EXHAUSTED" in text
    if re.search("by allocator (mkl)?cpu|DefaultCPUAllocator", text) or type(error) is MemoryError:
        return None
    if is_of_pool and re.search(POOL_ERROR, text):
        return "pool_exhausted"
    if type(error).__name__ == "OutOfMemoryError" or re.search(MEMORY_ERROR, text):
        return "ended_of_memory"
    return "ended_of_gpu_error" if re.search(GPU_ERROR, text) else None


def look_at_ending() -> None:
    """A prompt and a test runner set sys.last_value too, and go on."""
    try:
        state: Dict[str, Any] = vars(sys)
        last = state["last_value"]
        if "ps1" in state or state["last_traceback"].tb_frame.f_back:
            return
        if isinstance(last, KeyboardInterrupt):
            tell("interrupted", [])
            return
        # A handler or a `finally` block may have raised the last error, over the one that began it.
        chain: List[BaseException] = []
        while last is not None and len(chain) < 16:
            chain.append(last)
            last = last.__cause__ or last.__context__
        for error in reversed(chain):
            reason = reason_for(error)
            if reason and error.__traceback__:
                tell(reason, stack_of_error(error), type(error).__name__, size=size_in(str(error)))
                return
        tell("ended_of_error", stack_of_error(chain[0]), type(chain[0]).__name__)
    except Exception:
        pass


atexit.register(look_at_ending)
atexit.register(report_exit)
