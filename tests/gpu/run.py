"""The suite for a real card, which `make test-gpu` runs. See docs/internals/real-card.md."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from assumption_checks import assumption_checks
from building import build
from framework_checks import find_frameworks, framework_checks, healthy_checks
from jobs import Check, Jobs, Suite, Verdict, size_text
from machine import GIB, Card, Unusable, find_libraries
from memory_checks import LEAST_FREE, limit_checks, scenario_checks
from questions import question_checks
from report import NOT_A_CARD, Report
from split_checks import conv_checks, fft_checks, rescue_checks, speed_checks
from waiting_checks import waiting_checks

EXIT_FAILED, EXIT_NOTHING_CHECKED = 1, 3
VISIBLE_DEVICES = "CUDA_VISIBLE_DEVICES"


def selftest(jobs):
    folders = [library.path.parent for library in newest(jobs.suite) if library]
    ran = jobs.plain(jobs.suite.command(), "selftest", *folders)
    totals = [line for line in ran.output.splitlines() if " passed, " in line]
    return "FAIL" if ran.status else "PASS", totals[0] if totals else ran.describe()


def routes(suite):
    return subprocess.check_output([suite.client("memory"), "routes"], text=True).split()


def newest(suite):
    return [next(iter(libraries), None) for libraries in (suite.cuffts, suite.cudnns)]


# What settles most is first, in case time runs out. A stage's checks may run side by side.
STAGES = [
    {"healthy": healthy_checks},
    {"frameworks": framework_checks},
    {
        "selftest": lambda suite: [Check("gpushim selftest", selftest)],
        "assumptions": lambda suite: assumption_checks(suite, *newest(suite)),
    },
    {"speed": lambda suite: speed_checks(suite, *newest(suite))},
    {
        "limit": lambda suite: limit_checks(routes(suite)),
        "fft": fft_checks,
        "conv": conv_checks,
        "rescue": lambda suite: rescue_checks(suite, *newest(suite)),
        "scenarios": lambda suite: scenario_checks(suite, *newest(suite)),
        "waiting": waiting_checks,
        "questions": lambda suite: question_checks(suite, *newest(suite)),
    },
]
GROUPS = {group: checks for stage in STAGES for group, checks in stage.items()}


def judge(check, jobs):
    if None in check.libraries:
        return "SKIP", "the library that it needs was not found"
    try:
        return check.run(jobs)
    except Verdict as verdict:
        return verdict.args
    except Exception as error:  # a fault of the suite's own must not cost the other checks
        jobs.transcript.append(traceback.format_exc())
        return "FAIL", f"the suite itself failed: {error!r}"


def run_groups(suite, groups, report):
    def run(group, check):
        jobs = Jobs(suite, check.libraries)
        names = ", ".join(str(library) for library in check.libraries if library)
        title = f"{check.title} [{names}]" if names else check.title
        report.add(group, title, *judge(check, jobs), jobs.transcript)

    checks = [(group, check) for group in groups for check in GROUPS[group](suite)]
    side_by_side = min(len(os.sched_getaffinity(0)), 8, suite.card.free // (2 * GIB))
    pool = ThreadPoolExecutor(max(1, side_by_side * suite.card.takes_many_jobs))
    try:
        list(pool.map(lambda pair: run(*pair), [pair for pair in checks if not pair[1].alone]))
    finally:
        pool.shutdown(cancel_futures=True)
    for group, check in checks:
        if check.alone:
            run(group, check)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument("--build", type=Path, default="build", help="the build folder")
    parser.add_argument("--prebuilt", type=Path, help="build nothing, and test the gpushim there")
    parser.add_argument("--seconds", type=float, default=540, help="the time allowed, in all")
    parser.add_argument("--simulator", action="store_true", help="go on with no real card")
    arguments = parser.parse_args()
    for group in set(arguments.groups) - set(GROUPS):
        parser.error(f"there is no group {group}; there are {', '.join(GROUPS)}")
    return arguments


def clear_settings():
    """Only `mode` is left, so that turning gpushim off shows that the checks can fail."""
    for name in [name for name in os.environ if name.startswith("GPUSHIM_")]:
        if name != "GPUSHIM_MODE":
            del os.environ[name]
    if "libgpushim" in os.environ.get("LD_PRELOAD", ""):
        raise Unusable("gpushim is in LD_PRELOAD, and the controls must run without it")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def prepare(arguments, scratch, started):
    clear_settings()
    # A job that waits would take a second card, if it saw one.
    os.environ[VISIBLE_DEVICES] = os.environ.get(VISIBLE_DEVICES, "0").split(",")[0]
    card = Card()
    if not card.is_real and not arguments.simulator:
        raise Unusable(
            f'there is no card: "{card.name}" is not a device of NVIDIA\'s kernel driver'
        )
    if card.free < LEAST_FREE:
        raise Unusable(f"only {size_text(card.free)} is free, and it needs {size_text(LEAST_FREE)}")
    print(f"On {card.name}" if card.is_real else NOT_A_CARD, flush=True)
    folder = arguments.build.absolute()
    shim = (arguments.prebuilt or folder).absolute()
    if not arguments.prebuilt:
        build(arguments.build)
    cuffts, cudnns = find_libraries("cufft", [10, 11, 12]), find_libraries("cudnn", [7, 8, 9])
    deadline = started + arguments.seconds
    return Suite(card, folder, shim, cuffts, cudnns, find_frameworks(), scratch, deadline)


def main():
    started, arguments = time.monotonic(), parse_arguments()
    with tempfile.TemporaryDirectory(prefix="gpushim-card-") as scratch:
        try:
            suite = prepare(arguments, Path(scratch), started)
        except Unusable as reason:
            print(f"test-gpu: {reason}", file=sys.stderr)
            return EXIT_NOTHING_CHECKED
        report = Report(suite, Path(os.environ.get("OUT") or suite.build), started)
        for stage in STAGES:
            run_groups(
                suite, [group for group in stage if group in (arguments.groups or GROUPS)], report
            )
    report.write("Finished")
    print(report.digest())
    counts = report.counts
    if counts["FAIL"] or counts["LATE"]:
        return EXIT_FAILED
    return EXIT_NOTHING_CHECKED if report.unchecked or not counts else 0


if __name__ == "__main__":
    sys.exit(main())
