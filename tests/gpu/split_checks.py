"""FFT splits and convolution slices. The control's own workspace sets each threshold."""

import math
import tempfile
from functools import partial
from pathlib import Path

from building import CC
from jobs import Check, Verdict, size_text
from machine import GIB, MIB

SPEED_GOAL = 0.95
LEAST_WORKSPACE = 4096
SETTINGS = {"cufft": "fft_workspace", "cudnn": "conv_workspace"}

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
# Most name their algorithm, because Winograd and FFT round more than the client allows.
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
    splits = [r for r in ran.events("rescue") if r["action"] in ("fft_split", "conv_slice")]
    if splits and told < whole:
        return f"right in {size_text(told)}, down from {size_text(whole)}"
    for rescue in ran.events("rescue"):
        if rescue["action"] == "conv_algorithm":
            raise Verdict("SKIP", "right, but by another algorithm and not in slices")
    for notice in ran.events("notice"):
        if notice["reason"] in ("not_split", "not_sliced"):
            raise Verdict("SKIP", f"right, but left whole: {notice['message']}")
    raise Verdict("FAIL", f"not split, and no reason was logged: it is told {size_text(told)}")


def splits(command, label, jobs):
    whole = jobs.control(*command).number(label)
    ran = jobs.must_finish(*command, **{setting_of(jobs): part_of(whole)})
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


def client_checks(suite, libraries, client, cases, label):
    """All cases on the newest library, and the first of them on each of the others."""
    for index, library in enumerate(libraries or [None]):
        for case in cases if index == 0 else cases[:1]:
            run = partial(splits, [suite.client(client), *case.split()], label)
            yield Check(case, run, (library,))
    run = partial(splits_when_linked, client, cases[0].split(), label)
    yield Check(f"{cases[0]}, linked", run, (next(iter(libraries), None),))


def fft_checks(suite):
    prime = 131 if suite.card.is_small else 8209
    cases = [f"run {case.format(p=prime)}" for case in FFTS]
    return client_checks(suite, suite.cuffts, "fft", cases, "work area")


def conv_checks(suite):
    # NVIDIA's planner prefers engines with no workspace below about 64 channels.
    shape = "x=13x4x12x12" if suite.card.is_small else "x=13x64x12x12"
    cases = [f"{case} {shape}" for case in CONVOLUTIONS]
    return client_checks(suite, suite.cudnns, "conv", cases, "told")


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
    """With the default settings, on a card that has room for the data and half the workspace."""
    whole = jobs.control(*command, size_only).number("told")
    if whole < 36 * MIB:
        return "SKIP", f"{size_text(whole)} of workspace is too little to run out of"
    starved = [*command, f"leave={int(min(whole, jobs.suite.card.free) // 2)}"]
    control = jobs.plain(*starved)
    if control.status != 1:
        return "SKIP", f"without gpushim it did not run out of memory: {control.describe()}"
    ran = jobs.must_finish(*starved)
    split = describe_split(ran, whole, ran.number("told"))
    return "PASS", f"{split}; without gpushim, {control.describe()}"


def data_size(card):
    """A work area can be 8 times the input, and cuDNN's legacy API stops at 2^31 elements."""
    return min(card.free // 24, 2 * GIB)


def title_of(command):
    return " ".join(command[1:])


def rescue_checks(suite, cufft, cudnn):
    size = data_size(suite.card)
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
    # The size that `auto` stands for, since `auto` itself splits by axis only on a full card.
    is_large = whole > 2 * card.auto_threshold
    threshold = card.auto_threshold if is_large else part_of(whole)
    ran = jobs.must_finish(*command, **{setting_of(jobs): threshold})
    split = describe_split(ran, whole, ran.number("told"))
    if not card.is_real:
        return "PASS", f"{split}; a simulator's times mean nothing"
    return judge_speed(control.number("seconds"), ran.number("seconds"), split)


def judge_speed(whole_seconds, split_seconds, split):
    share = whole_seconds / split_seconds
    times = f"{1000 * split_seconds:.4g} ms against {1000 * whole_seconds:.4g} ms"
    return "PASS" if share >= SPEED_GOAL else "SLOW", f"{share:.1%} of the speed ({times}); {split}"


def speed_checks(suite, cufft, cudnn):
    size = MIB if suite.card.is_small else data_size(suite.card)
    side = 1 << ((size // 8).bit_length() - 1) // 2
    long, prime = (1 << 13, 10007) if suite.card.is_small else (1 << 22, 1000003)
    commands = [(large_fft(suite, size, [n]), cufft) for n in (long, prime)]
    commands += [(large_fft(suite, 0, [side // 4, 4 * side]), cufft)]
    for api in ("backend", "legacy"):
        for direction in ("forward", "data", "filter"):
            commands.append((large_conv(suite, size, api, direction), cudnn))
    for command, library in commands:
        yield Check(title_of(command), partial(keeps_speed, command), (library,), alone=True)
