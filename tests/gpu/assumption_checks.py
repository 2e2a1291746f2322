"""What the design takes on trust of the driver and the libraries."""

import re
import sys
from functools import partial
from pathlib import Path

from jobs import Check, Verdict, size_text
from machine import MIB, first_library

WRONG = 3  # a client's exit status
NOISE = 4 * MIB
PAGE, RESERVE = 2 * MIB, 256 * MIB  # as in shim/base/figures.h
STARTER = Path(__file__).with_name("start_library.py")


def holds(case, jobs):
    ran = jobs.plain(jobs.suite.program("ask"), case)
    if ran.status:
        return "FAIL" if ran.status == WRONG or ran.status < 0 else "SKIP", ran.describe()
    return "PASS", ran.output.strip()


def cost_of(jobs, step):
    """As this process sees it, since the other must have no context."""
    before = jobs.suite.card.memory()[0]
    with jobs.started(jobs.suite.program("ask"), "idle", step) as job:
        is_idle = job.says("idle after")
        cost = max(0, before - jobs.suite.card.memory()[0])
        ran = job.finish()
    if not is_idle:
        raise Verdict("SKIP", ran.describe())
    return cost


def default_pool_is_free(jobs):
    """To a process with no context on it, the one card is what another device would be."""
    with jobs.suite.card.context():
        start, pool, context = (cost_of(jobs, step) for step in ("start", "pool", "context"))
    costs = f"the pool takes {pool - start} bytes, and a context {context - start}"
    if context - start <= NOISE:
        return "SKIP", f"another process's memory does not show: {costs}"
    return "PASS" if pool - start <= NOISE else "FAIL", costs


def seam_works(jobs):
    command = [jobs.suite.program("ask"), "seam", "96M"]
    jobs.control(*command)
    ran = jobs.must_finish(*command, limit="64M", spill="256M")
    spilled = sum(rescue["spilled"] for rescue in ran.rescues("spill"))
    if not spilled:
        return "FAIL", "nothing was spilled"
    if spilled == 96 * MIB:
        return "SKIP", "gpushim's probe found that this driver has no seams, and spilled it whole"
    return "PASS", f"{ran.output.strip()}, with {size_text(spilled)} of 96 MiB on the host"


def rounds_to_pages(jobs):
    """Small blocks share a page that may be there already, so only the large ones tell."""
    output = jobs.control(jobs.suite.program("ask"), "rounding").output
    found = re.findall(r"^cuMemAlloc\((\d+)\): one takes (\d+)", output, re.MULTILINE)
    large = [(int(size), int(taken)) for size, taken in found if int(size) > MIB]
    is_right = large and all(taken == -(-size // PAGE) * PAGE for size, taken in large)
    return "PASS" if is_right else "FAIL", ", ".join(
        f"{size} takes {taken}" for size, taken in large
    )


def starts_within_reserve(library, jobs):
    ran = jobs.control(sys.executable, "-S", STARTER, library.path)
    taken = int(ran.number("takes"))
    verdict = "PASS" if taken <= RESERVE else "FAIL"
    return (
        verdict,
        f"it takes {size_text(taken)} to start, of the {size_text(RESERVE)} that is kept",
    )


def assumption_checks(suite, cufft, cudnn):
    yield Check("copies and kernels cross a spill's seam", seam_works)
    yield Check("events and pools leave a capture alone", partial(holds, "beside_capture"))
    yield Check("cuGraphUpload takes all that the launch will", partial(holds, "upload"))
    yield Check("a refused launch can be repeated", partial(holds, "refused_launch"), alone=True)
    yield Check("the driver rounds to pages of 2 MiB", rounds_to_pages, alone=True)
    for library in cufft, cudnn, first_library("cublas", [11, 12, 13]):
        run = partial(starts_within_reserve, library)
        yield Check("a library starts within the reserve", run, (library,), alone=True)
    if suite.card.takes_many_jobs:
        yield Check("asking for a default pool takes no memory", default_pool_is_free, alone=True)
