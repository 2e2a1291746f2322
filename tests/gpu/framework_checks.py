"""PyTorch, JAX and CuPy, where this Python has them, on the libraries that they choose."""

import collections
import importlib.util
import re
import sys
import tempfile
from functools import partial
from pathlib import Path

from jobs import Check, size_text

LIMIT_MIB = 1024
VARIABLES = {
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "XLA_FLAGS": "--xla_gpu_autotune_level=0",  # tuning goes by the clock
    "OMP_NUM_THREADS": "4",
    "NCCL_SOCKET_IFNAME": "lo",
}
ALLOCATORS = ["expandable_segments:False", "expandable_segments:True", "backend:cudaMallocAsync"]
# The `outgrow` job holds 400 MiB. A limit stands in for a small card, so many can run at once.
TOO_SMALL, ENOUGH, NEIGHBOURS_SHARE = "300M", "800M", "600M"
JOB = [sys.executable, Path(__file__).with_name("framework_job.py")]


def find_frameworks():
    return [name for name in ("torch", "jax", "cupy") if importlib.util.find_spec(name)]


def tally(failures):
    counts = collections.Counter()
    for failure in failures:
        counts[f"{failure['call']} {failure['status_name']}"] += failure.get("count", 1)
    return ", ".join(f"{name} x{count}" for name, count in counts.most_common()) or "none"


def is_left_alone(framework, jobs):
    """The job prints a digest of each result, and its allocator's figures."""
    control = jobs.control(*JOB, framework, variables=VARIABLES)
    ran = jobs.must_finish(*JOB, framework, variables=VARIABLES, reserve="auto")
    if ran.results != control.results:
        if jobs.control(*JOB, framework, variables=VARIABLES).results != control.results:
            return "SKIP", "it does not repeat its own results, even without gpushim"
        return "FAIL", f"it has changed: {sorted(set(ran.results) ^ set(control.results))}"
    failures = ran.events("failure")
    real = [failure for failure in failures if not failure.get("probe")]
    routine = f"routine failures: {tally(failure for failure in failures if failure.get('probe'))}"
    said = [line for line in ran.errors.splitlines() if line.startswith("gpushim:")]
    if real or said or ran.events("rescue"):
        return (
            "FAIL",
            f"the same bits, but not silent: {said[:1]}; not routine: {tally(real)}; {routine}",
        )
    return "PASS", f"the same bits, and silent; {routine}"


def is_capped_and_split(framework, jobs):
    settings = {"limit": f"{LIMIT_MIB}M", "fft_workspace": "2M", "conv_workspace": "512K"}
    command = [*JOB, framework, LIMIT_MIB]
    if jobs.control(*command, variables=VARIABLES).number("refused"):
        return "SKIP", "the card itself refuses more than the limit"
    # JAX now takes its usual pool, which it must size from the limit and not from the card.
    variables = VARIABLES | {"XLA_PYTHON_CLIENT_PREALLOCATE": "true"}
    ran = jobs.must_finish(*command, variables=variables, reserve="auto", **settings)
    actions = sorted({rescue["action"] for rescue in ran.events("rescue")})
    if not ran.number("refused") or "fft_split" not in actions:
        return "FAIL", f"refused at the limit: {bool(ran.number('refused'))}; rescues: {actions}"
    return "PASS", f"right after {', '.join(actions)}, and refused at the limit"


def cache_is_reclaimed(jobs):
    control = jobs.plain(*JOB, "starved-torch", variables=VARIABLES)
    if not control.status or "cuFFT error" not in control.errors:
        return "SKIP", f"without gpushim cuFFT is not starved: {control.describe()}"
    ran = jobs.must_finish(*JOB, "starved-torch", variables=VARIABLES, reserve="auto")
    for rescue in ran.rescues("reclaim"):
        freed = f"{size_text(rescue['freed'])} freed at {rescue['call']}"
        return "PASS", f"right, with {freed}; without gpushim, {control.describe()}"
    return "FAIL", "right, but no reclaim was logged"


def outgrow(jobs, framework, allocator):
    """The command and the variables. The simulator's kernels compute nothing."""
    variables = {"PYTORCH_CUDA_ALLOC_CONF": allocator} if allocator else {}
    variables |= {"CHECK_KERNELS": "1"} if jobs.suite.card.is_real else {}
    return [*JOB, f"outgrowing-{framework}"], VARIABLES | variables


def is_refused(ran):
    return ran.status and re.search("out of memory|RESOURCE_EXHAUSTED", ran.errors, re.IGNORECASE)


def judge_rescue(ran, action):
    if ran.status:
        return "FAIL", f"under gpushim: {ran.describe()}"
    if not ran.rescues(action):
        return "FAIL", f"right, but no {action} was logged"
    return "PASS", f"refused at the limit, and right after a {action}"


def is_capped_and_spills(framework, allocator, jobs):
    command, variables = outgrow(jobs, framework, allocator)
    capped = jobs.shimmed(*command, variables=variables, limit=TOO_SMALL)
    if not is_refused(capped):
        jobs.control(*command, variables=variables)
        return "FAIL", f"the limit did not refuse it: {capped.describe()}"
    ran = jobs.shimmed(*command, variables=variables, limit=TOO_SMALL, spill="1G")
    return judge_rescue(ran, "spill")


def waits(framework, allocator, jobs):
    command, variables = outgrow(jobs, framework, allocator)
    group = {
        "limit": ENOUGH,
        "group": "card",
        "runtime_dir": tempfile.mkdtemp(dir=jobs.suite.scratch),
    }
    holding = [
        jobs.suite.client("memory"),
        "start",
        0,
        "take",
        "linear",
        NEIGHBOURS_SHARE,
        "shell",
        "cat",
    ]
    waiting = variables | jobs.shim_variables(wait="100s", **group)
    with jobs.started(*holding, variables=jobs.shim_variables(**group)) as holder:
        holder.says("take ")
        with jobs.started(*command, variables=waiting) as waiter:
            waiter.says("gpushim: waiting for")
            holder.finish()
            return judge_rescue(waiter.finish(), "wait")


def reclaims(allocator, jobs):
    command = [*JOB, "hoarding-torch"]
    settings = {"variables": VARIABLES | {"PYTORCH_CUDA_ALLOC_CONF": allocator}, "limit": "500M"}
    control = jobs.shimmed(*command, reclaim="off", **settings)
    if not control.status and "Async" in allocator:
        return "PASS", "the driver's own pool was trimmed, so it needed no reclaim"
    if not is_refused(control):
        return "FAIL", f"with reclaim off it was not refused: {control.describe()}"
    return judge_rescue(jobs.shimmed(*command, **settings), "reclaim")


def healthy_checks(suite):
    for job in suite.frameworks + ["nccl"] * ("torch" in suite.frameworks):
        yield Check(f"{job} is left alone", partial(is_left_alone, job))


def framework_checks(suite):
    cases = [("torch", allocator) for allocator in ALLOCATORS] + [("jax", None)]
    for framework, allocator in cases:
        if framework not in suite.frameworks:
            continue
        name = f"{framework} with {allocator}" if allocator else framework
        yield Check(
            f"{name} is capped, and spills", partial(is_capped_and_spills, framework, allocator)
        )
        if suite.card.takes_many_jobs:
            yield Check(f"{name} waits", partial(waits, framework, allocator))
        if allocator:
            yield Check(f"{name} gives up its cache", partial(reclaims, allocator))
    for framework in suite.frameworks:
        yield Check(f"{framework} is capped and split", partial(is_capped_and_split, framework))
    if "torch" in suite.frameworks:
        yield Check("torch plans an FFT on a card full of cache", cache_is_reclaimed, alone=True)
