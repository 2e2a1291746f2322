"""FFT splits and convolution slices. The control's own workspace sets each threshold."""

import math
import re
import tempfile
from functools import partial
from pathlib import Path

from building import CC
from jobs import Check, Verdict, size_text
from machine import GIB, MIB

LACKED_MEMORY = (
    r"(cuMemAlloc|planning) failed with status (OUT_OF_MEMORY|ALLOC_FAILED|INTERNAL_ERROR)$"
)
SPEED_GOAL = 0.95
LEAST_WORKSPACE = 4096
SETTINGS = {"cufft": "fft_workspace", "cudnn": "conv_workspace"}

# The clients' own tolerances suit the simulator, which rounds once. A card rounds at each step, and
# may do so to TF32. A misplaced slice is still off by many times these.
FFT_TOLERANCES = {"single": 1e-4, "double": 1e-10, "half": 3e-2}
CONV_TOLERANCE = 2e-3

# For 13x64x12x12, NVIDIA's planner gives an H100's data gradient no workspace at all.
CONV_SHAPE = "x=37x64x16x16"

# {p} is a prime: cuFFT needs no work area for small smooth lengths, and the reference is a direct
# sum, which rules out large ones.
FFTS = [
    "C2C n={p} batch=7 caller-area",
    "R2C n={p} batch=7 1d caller-area stream",
    "C2R n={p} batch=7 Many64 double",
    "R2C n={p} batch=7 padded in-place",
    "C2C n={p} batch=7 interleaved Xt caller-area",
    "C2C n={p} batch=7 gapped captured",
    "R2C n={p} batch=7 overlapping one-step",
    "R2C n=35x35x35 batch=7 double caller-area",
    "C2C n=6x{p} 2d caller-area",
    "C2R n=2x4x{p} 3d",
    "C2C n=256x128 batch=7 half Xt",
]
# Most name their algorithm, because the first choice may want no workspace.
CONVOLUTIONS = [
    "legacy algorithm=2",
    "legacy",
    "legacy algorithm=1 alpha=1.5 beta=-0.5",
    "legacy algorithm=1 pass=data",
    "legacy algorithm=1 pass=filter beta=1",
    "legacy algorithm=1 pass=fused",
    "backend",
    "backend capture=1",
    "backend pass=data",
    "backend pass=filter",
    "backend type=half",
]


def setting_of(jobs):
    return SETTINGS[jobs.libraries[0].stem]


def part_of(whole):
    if whole < LEAST_WORKSPACE:
        raise Verdict("SKIP", f"this library asks for only {size_text(whole)} of workspace")
    return f"{int(whole) // 3 // 1024}K"


def describe_split(ran, whole, told):
    """Raises a verdict unless the work was split. gpushim may decline, but must then say why."""
    displaced = ", by another algorithm" if ran.rescues("conv_algorithm") else ""
    if ran.rescues("fft_split", "conv_slice") and told < whole:
        return f"right in {size_text(told)}, down from {size_text(whole)}{displaced}"
    if displaced:
        raise Verdict("SKIP", f"right{displaced}, and not in slices")
    for notice in ran.events("notice"):
        if notice["reason"] in ("not_split", "not_sliced"):
            raise Verdict("SKIP", f"right, but left whole: {notice['message']}")
    raise Verdict("FAIL", f"not split, and no reason was logged: it is told {size_text(told)}")


def splits(command, label, jobs):
    """A convolution's direct sums take seconds, so its control has them only after a failure."""
    unchecked = ["check=0"] if jobs.libraries[0].stem == "cudnn" else []
    whole = jobs.control(*command, *unchecked).number(label)
    ran = jobs.shimmed(*command, **{setting_of(jobs): part_of(whole)})
    if ran.status:
        jobs.control(*command)
        return "FAIL", f"under gpushim: {ran.describe()}"
    return "PASS", describe_split(ran, whole, ran.number(label))


def splits_when_linked(client, words, label, jobs):
    """With versioned symbols, as PyTorch has them. An old release lacks some that go unused."""
    program = Path(tempfile.mkdtemp(dir=jobs.suite.scratch), client)
    inputs = [
        jobs.suite.program(f"{client}-linked.a"),
        jobs.libraries[0].path,
        jobs.suite.card.path,
    ]
    lenient = "-Wl,--allow-shlib-undefined,--warn-unresolved-symbols,-z,lazy"
    jobs.control(*CC, "-o", program, *inputs, lenient, "-pthread", "-lm", "-ldl")
    return splits([program, *words], label, jobs)


def client_checks(suite, libraries, client, cases, words_of, label):
    """All cases on the newest library, and the first of them on each of the others."""
    for index, library in enumerate(libraries or [None]):
        for case in cases if index == 0 else cases[:1]:
            run = partial(splits, [suite.client(client), *words_of(case)], label)
            yield Check(case, run, (library,))
    run = partial(splits_when_linked, client, words_of(cases[0]), label)
    yield Check(f"{cases[0]}, linked", run, (next(iter(libraries), None),))


def fft_words(case):
    words = case.split()
    precision = next((word for word in words if word in FFT_TOLERANCES), "single")
    return [*words, f"tolerance={FFT_TOLERANCES[precision]}"]


def fft_checks(suite):
    prime = 131 if suite.card.is_small else 8209
    cases = [f"run {case.format(p=prime)}" for case in FFTS]
    return client_checks(suite, suite.cuffts, "fft", cases, fft_words, "work area")


def conv_words(case):
    return [*case.split(), f"tolerance={CONV_TOLERANCE}"]


def conv_checks(suite):
    shape = "x=13x4x12x12" if suite.card.is_small else CONV_SHAPE
    cases = [f"{case} {shape}" for case in CONVOLUTIONS]
    return client_checks(suite, suite.cudnns, "conv", cases, conv_words, "told")


def large_fft(suite, size, lengths):
    points = math.prod(lengths)
    words = [f"n={'x'.join(map(str, lengths))}", f"batch={max(1, size // (8 * points))}"]
    return [suite.program("large_fft"), *words]


def large_conv(suite, size, api, direction):
    channels = 1 if suite.card.is_small else 64
    batch = size // (4 * channels * 56 * 56)
    words = [f"api={api}", f"pass={direction}", f"x={batch}x{channels}x56x56"]
    return [suite.program("large_conv"), *words]


def is_rescued(command, size_only, jobs):
    """With the default settings, on a card that has room for the data but not the workspace."""
    card = jobs.suite.card
    whole = jobs.control(*command, size_only).number("told")
    # A real library loads its kernels at their first use, into the memory that is left.
    if whole < (36 if card.is_small else 256) * MIB:
        return "SKIP", f"{size_text(whole)} of workspace is too little to run out of"
    starved = [*command, f"leave={int(min(whole, card.free)) * 3 // 4}"]
    control = jobs.plain(*starved)
    if not re.search(LACKED_MEMORY, control.errors, re.M):
        return "SKIP", f"without gpushim it did not run out of memory: {control.describe()}"
    ran = jobs.must_finish(*starved)
    split = describe_split(ran, whole, ran.number("told"))
    return "PASS", f"{split}; without gpushim, {control.describe()}"


def data_size(card, parts):
    """cuDNN's legacy API stops at 2^31 elements."""
    return min(card.free // parts, 2 * GIB)


def title_of(command):
    return " ".join(command[1:])


def rescue_checks(suite, cufft, cudnn):
    size = data_size(suite.card, 24 if suite.card.is_small else 8)
    command = large_fft(suite, size, [100003])
    yield Check(title_of(command), partial(is_rescued, command, "size-only"), (cufft,), alone=True)
    for api in ("legacy", "backend"):
        command = large_conv(suite, size, api, "forward")
        run = partial(is_rescued, command, "size_only=1")
        yield Check(title_of(command), run, (cudnn,), alone=True)


def keeps_speed(command, jobs):
    card = jobs.suite.card
    command = [*command, f"runs={9 if card.is_real else 1}"]
    control = jobs.control(*command)
    whole = control.number("told")
    # A size that users would set, since `auto` splits only on a full card.
    is_large = whole > 2 * card.usual_threshold
    threshold = card.usual_threshold if is_large else part_of(whole)
    ran = jobs.must_finish(*command, **{setting_of(jobs): threshold})
    split = describe_split(ran, whole, ran.number("told"))
    if not card.is_real:
        return "PASS", f"{split}; a simulator's times mean nothing"
    return judge_speed(control.number("seconds"), ran.number("seconds"), split)


def judge_speed(whole_seconds, split_seconds, split):
    share = whole_seconds / split_seconds
    times = f"{1000 * split_seconds:.4g} ms against {1000 * whole_seconds:.4g} ms"
    return "PASS" if share >= SPEED_GOAL else "SLOW", f"{share:.1%} of the speed ({times}); {split}"


def memory_speeds(jobs):
    """One kernel reads and writes a whole block: on the card, managed, and a quarter spilled."""
    card = jobs.suite.card
    size = (32 if card.is_small else min(card.free // 4, GIB) // MIB // 8 * 8) * MIB
    command = [jobs.suite.program("ask"), "pass", size, 9 if card.is_real else 1]
    spilled = jobs.must_finish(*command, limit=size // 4 * 3, spill=size)
    runs = {"whole": jobs.control(*command), "managed": jobs.control(*command, "managed")}
    if not spilled.rescues("spill"):
        return "FAIL", "nothing was spilled"
    runs[f"with {size_text(spilled.rescues('spill')[0]['spilled'])} spilled"] = spilled
    if not card.is_real:
        return "PASS", f"right {', '.join(runs)}; a simulator's times mean nothing"
    return "SEEN", ", ".join(
        f"{1000 * ran.number('seconds'):.4g} ms {name}" for name, ran in runs.items()
    )


def speed_checks(suite, cufft, cudnn):
    yield Check("a pass over one block", memory_speeds, alone=True)
    # The control must fit too, and a work area can be 8 times the input.
    size = MIB if suite.card.is_small else data_size(suite.card, 24)
    side = 1 << ((size // 8).bit_length() - 1) // 2
    long, prime = (1 << 13, 10007) if suite.card.is_small else (1 << 22, 1000003)
    commands = [(large_fft(suite, size, [n]), cufft) for n in (long, prime)]
    commands += [(large_fft(suite, 0, [side // 4, 4 * side]), cufft)]
    for api in ("backend", "legacy"):
        for direction in ("forward", "data", "filter"):
            commands.append((large_conv(suite, size, api, direction), cudnn))
    for command, library in commands:
        yield Check(title_of(command), partial(keeps_speed, command), (library,), alone=True)
