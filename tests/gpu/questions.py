"""What NVIDIA does not document. These are measured and not judged: the report has the output."""

import sys
from functools import partial

from jobs import Check
from machine import find_libraries
from split_checks import fft_words


def seen(ran):
    if not ran.output:
        return "SKIP", f"no answer: {ran.describe()}"
    ending = f", and then: {ran.describe()}" if ran.status else ""
    return "SEEN", f"its output is in the report{ending}"


def ask(command, jobs):
    return seen(jobs.plain(*command))


def ask_under_shim(command, jobs):
    return seen(jobs.shimmed(*command))


def ask_with_refusals(command, jobs):
    """Then again with gpushim observing, whose log tells what was refused inside the library."""
    word, detail = ask(command, jobs)
    ran = jobs.shimmed(*command, mode="observe", verbosity="quiet")
    refusals = dict.fromkeys(
        f"{inner['call']}({inner.get('args', {}).get('bytes', '')}) gives {failure['status']}"
        for failure in ran.events("failure")
        for inner in failure.get("nested", [])
    )
    return word, f"{detail}; refused inside: {', '.join(refusals) or 'nothing that the hooks see'}"


def runtime_calls(jobs):
    script = "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1]).cudaFree(None) != 0)"
    runtimes = find_libraries("cudart", [12, 13])
    if not runtimes:
        return "SKIP", "no libcudart was found"
    for runtime in runtimes:
        ran = jobs.shimmed(sys.executable, "-S", "-c", script, runtime.path, trace="on")
        if not ran.status:
            break
    calls = ", ".join(dict.fromkeys(record["call"] for record in ran.events("call"))) or "nothing"
    return "SEEN", f"the first cudaFree ends with {ran.describe()}, and the hooks see {calls}"


def question_checks(suite, cufft, cudnn):
    def question(title, words, libraries=(), how=ask):
        command = [suite.program("ask"), *words.split()]
        return Check(title, partial(how, command), libraries, alone=True)

    yield question("rounding of small blocks, arrays and pools", "rounding")
    yield question("pointer attributes of cuMemCreate on the host", "host_virtual")
    yield question("what cuGetProcAddress returns", "addresses")
    yield Check("the runtime's context, through the hooks", runtime_calls, alone=True)
    yield question("cost of a context", "costs context", how=ask_under_shim)
    yield question("cost of a plan, through the hooks", "costs cufft", (cufft,), ask_under_shim)
    yield question("cost of a handle, through the hooks", "costs cudnn", (cudnn,), ask_under_shim)
    yield question("work areas and tables", "fft_sizes", (cufft,))
    yield question("exactly one NULL embed", "fft_lone_embed", (cufft,))
    for kind in ("R2C", "C2R"):
        words = fft_words(f"run {kind} n=64 batch=8 interleaved in-place")
        run = partial(ask, [suite.client("fft"), *words])
        yield Check(f"an interleaved {kind} in place", run, (cufft,), alone=True)
    yield question("planning on a full card", "fft_refusals", (cufft,), ask_with_refusals)
    for library in suite.cudnns or [None]:
        yield question("legacy algorithms and their workspace", "conv_algorithms", (library,))
        yield question("too short a workspace", "conv_short_workspace", (library,))
    yield question("cudnnCreate on a full card", "conv_refusals", (cudnn,), ask_with_refusals)
    yield question("alignment of half data", "fft_half_alignment", (cufft,))
