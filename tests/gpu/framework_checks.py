"""PyTorch, JAX and CuPy, where this Python has them, on the libraries that they choose."""

import collections
import importlib.util
import sys
from functools import partial
from pathlib import Path

from jobs import Check, Verdict

LIMIT_MIB = 1024
VARIABLES = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "OMP_NUM_THREADS": "4"}


def run_job(jobs, framework, *arguments, **settings):
    if not importlib.util.find_spec(framework):
        raise Verdict("SKIP", f"{sys.executable} has no {framework}")
    command = [sys.executable, Path(__file__).with_name("framework_job.py"), framework, *arguments]
    control = jobs.control(*command, variables=VARIABLES)
    return control, jobs.must_finish(*command, variables=VARIABLES, **settings)


def tally(failures):
    counts = collections.Counter()
    for failure in failures:
        counts[f"{failure['call']} {failure['status_name']}"] += failure.get("count", 1)
    return ", ".join(f"{name} x{count}" for name, count in counts.most_common()) or "none"


def is_left_alone(framework, jobs):
    _, ran = run_job(jobs, framework, reserve="auto")
    failures = ran.events("failure")
    real = [failure for failure in failures if not failure.get("probe")]
    routine = f"routine failures: {tally(failure for failure in failures if failure.get('probe'))}"
    if real:
        return "FAIL", f"right, but these are not known to be routine: {tally(real)}; {routine}"
    return "PASS", f"right; {routine}"


def is_capped_and_split(framework, jobs):
    settings = {"limit": f"{LIMIT_MIB}M", "fft_workspace": "2M", "conv_workspace": "4M"}
    control, ran = run_job(jobs, framework, LIMIT_MIB, **settings)
    actions = sorted({rescue["action"] for rescue in ran.events("rescue")})
    if control.number("refused"):
        return "SKIP", "the card itself refuses more than the limit"
    if not ran.number("refused") or "fft_split" not in actions:
        return "FAIL", f"refused at the limit: {bool(ran.number('refused'))}; rescues: {actions}"
    return "PASS", f"right after {', '.join(actions)}, and refused at the limit"


def framework_checks():
    for framework in ("torch", "jax", "cupy"):
        yield Check(f"{framework} is left alone", partial(is_left_alone, framework))
        yield Check(f"{framework} is capped and split", partial(is_capped_and_split, framework))
