"""The limit, spilling, and whole jobs that die of memory."""

import re
import shlex
from functools import partial

from jobs import Check, Verdict
from machine import GIB, MIB

# Each route asks for these blocks and no more, so a broken limit cannot flood the card with
# managed memory. The suite does not start unless the card has room for them.
BLOCKS, BLOCK_MIB, ALLOWED = 6, 32, 4
LEAST_FREE = 2 * BLOCKS * BLOCK_MIB * MIB
SMALL_CARD = 4 * GIB
GRANTED, REFUSED = "SUCCESS", "OUT_OF_MEMORY"


def answers(ran):
    """The status of each of the memory client's `take` steps, by name."""
    return re.findall(r"^take status=(\w+)$", ran.output, re.MULTILINE)


def route_is_capped(route, entry_point, jobs):
    takes = ["take", route, f"{BLOCK_MIB}M"] * BLOCKS
    command = [jobs.suite.client("memory"), "start", "0", *takes, "give-all", "usage"]
    variables = {"ENTRY_POINT": entry_point}
    control = answers(jobs.control(*command, variables=variables))
    if any(status != GRANTED for status in control):
        return "SKIP", f"without gpushim the driver answers {control}"
    ran = jobs.must_finish(*command, variables=variables, limit=f"{ALLOWED * BLOCK_MIB}M")
    got = answers(ran)
    granted = got.count(GRANTED)
    # A pool or a graph may keep part of a block for itself.
    if granted not in (ALLOWED - 1, ALLOWED) or got.count(REFUSED) != BLOCKS - granted:
        return "FAIL", f"the limit allows {ALLOWED} blocks, and the statuses were {got}"
    if "used_mib=0 group_mib=0" not in ran.output:
        return "FAIL", f"after the frees: {ran.output.splitlines()[-1]}"
    return "PASS", f"{granted} of {BLOCKS} blocks granted, and all refunded"


def group_shares_limit(jobs):
    member = [str(jobs.suite.client("memory")), "start", "0", "take", "linear", "96M"]
    command = [*member, "shell", shlex.join(member)]
    if answers(jobs.control(*command)) != [GRANTED, GRANTED]:
        return "SKIP", "the card refuses a second process without gpushim"
    got = answers(jobs.must_finish(*command, limit="128M", group="card"))
    word = "PASS" if got == [GRANTED, REFUSED] else "FAIL"
    return word, f"two of 96 MiB under 128 MiB got statuses {got}"


def spills(case, jobs):
    command = [jobs.suite.client("spill"), case]
    if jobs.shimmed(*command, limit="64M").status != 1:
        return "FAIL", "with no spill allowed, the limit did not refuse it"
    jobs.must_finish(*command, limit="64M", spill="256M")
    return "PASS", "refused with no spill, and right with it"


def limit_checks(routes):
    pairs = [(route, "dlsym") for route in routes] + [("linear", "proc"), ("async", "proc_v2")]
    for route, entry_point in pairs:
        yield Check(
            f"{route}, found by {entry_point}", partial(route_is_capped, route, entry_point)
        )
    yield Check("a group of two processes", group_shares_limit)
    for case in ("every-free", "virtual-memory"):
        yield Check(f"spill: {case}", partial(spills, case))


def scenario(words, settings, jobs):
    if words == ["hog"] and not jobs.suite.card.takes_many_jobs:
        return "SKIP", "the card is in exclusive mode, and this takes two jobs"
    command = [jobs.suite.client("scenario"), *words]
    variables = {"NVIDIA_TF32_OVERRIDE": "0"}  # the scenarios expect the whole of a float
    with jobs.suite.card.shrunk_to(SMALL_CARD):
        control = jobs.plain(*command, variables=variables)
        ran = jobs.shimmed(*command, variables=variables, **settings)
    if ran.status:
        raise Verdict("FAIL", f"under gpushim: {ran.describe()}; without: {control.describe()}")
    if not control.status:
        return "SKIP", "it finishes under gpushim, but on this card it needs no rescue"
    return "PASS", f"it finishes; without gpushim, {control.describe()}"


def scenario_checks(suite, cufft, cudnn):
    reserve = {"reserve": "auto"}
    # Not 50%: that is of the total, and would be more than a shrunken card has free.
    half = {"limit": f"{min(suite.card.free, SMALL_CARD) // 2 // MIB}M"}
    for words, settings, libraries in [
        (["hog"], half, (cufft,)),
        (["greedy-pool", "tensorflow-2.1"], reserve, (cudnn,)),
        (["starved-plan", "tensorflow-2.1"], reserve, (cufft, cudnn)),
        (["greedy-pool", "kaldi"], {"reserve": "1G"}, (cudnn,)),
    ]:
        yield Check(" ".join(words), partial(scenario, words, settings), libraries, alone=True)
