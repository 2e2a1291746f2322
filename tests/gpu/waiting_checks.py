"""Two jobs that do not fit together. The second is refused, unless gpushim has it wait."""

import tempfile
from functools import partial

from jobs import Check
from memory_checks import GRANTED, answers

WAIT = "60s"


def taker(suite, tenths):
    size = suite.card.free * tenths // 10
    return [suite.client("memory"), "start", "0", "take", "linear", size]


def waits_its_turn(jobs, announcement, launcher=(), first_variables=None, second_variables=None):
    """The holder is a sibling, since gpushim never waits for an ancestor such as this runner."""
    first, second = [*taker(jobs.suite, 6), "shell", "cat"], taker(jobs.suite, 5)
    with jobs.started(*launcher, *first, variables=first_variables) as holder:
        if not holder.says("take ") or answers(holder.result()) != [GRANTED]:
            word = "FAIL" if launcher else "SKIP"
            return word, f"the first job got no memory: {holder.finish().describe()}"
        if answers(jobs.plain(*second)) == [GRANTED]:
            return "SKIP", "the card lets both jobs have their memory without gpushim"
        with jobs.started(*launcher, *second, variables=second_variables) as waiter:
            has_waited = waiter.says(f"gpushim: {announcement}")
            holder.finish()
            ran = waiter.finish()
    if not has_waited:
        return "FAIL", f"it never said `{announcement}`; its statuses were {answers(ran)}"
    if ran.status or answers(ran) != [GRANTED]:
        return "FAIL", f"it waited, and then got {answers(ran)}: {ran.describe()}"
    return "PASS", f"refused without gpushim, and granted after `{ran.errors.splitlines()[0]}`"


def waits_for_stranger(announcement, settings, jobs):
    variables = jobs.shim_variables(wait=WAIT, **settings)
    return waits_its_turn(jobs, announcement, second_variables=variables)


def queues(jobs):
    """In a queue of its own, so that the machine's is left alone."""
    variables = jobs.shim_variables(wait=WAIT)
    variables["GPUSHIM_QUEUE_DIR"] = tempfile.mkdtemp(dir=jobs.suite.scratch)
    del variables["LD_PRELOAD"]
    launcher = [jobs.suite.command(), "run", "--gpus", "1", "--"]
    return waits_its_turn(jobs, "waiting for 1 GPU", launcher, variables, variables)


def waiting_checks(suite):
    for title, announcement, settings in [
        ("wait, in mid-run", "waiting for", {}),
        ("need, at the start", "waiting for a GPU with", {"need": suite.card.free // 2}),
    ]:
        yield Check(title, partial(waits_for_stranger, announcement, settings), alone=True)
    yield Check("gpushim run --gpus 1", queues, alone=True)
