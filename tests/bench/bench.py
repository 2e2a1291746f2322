"""Usage: bench.py BUILD_FOLDER [--counts]

Prints what gpushim adds to each call, beside its targets, and beside HAMi-core if $PEER names that
library. --counts leaves out the times. It exits 1 if a count, not a time, misses its target.
"""

import math
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

BUILD = Path(sys.argv[1]).resolve()
BENCH = BUILD / "bench"
SCRATCH = Path(tempfile.mkdtemp())
TRUE = shutil.which("true")
REPEATS = 2000
RUNS = 15


KIB, MIB = 1 << 10, 1 << 20
SIZES = {"4 KiB": 4 * KIB, "2 MiB": 2 * MIB, "64 MiB": 64 * MIB}
WATCHED_INSTRUCTIONS = 60


class Row(NamedTuple):
    title: str
    operation: str
    instructions: int | None = None
    share_of_peer: int | None = None
    size: int = 0
    live: int = 0
    threads: int = 1
    processes: int = 1


def pairs(title, operation, *targets, lives=(0, 1000), least=0, **circumstances):
    return [
        Row(f"{title} {name}, {live:,} live", operation, *targets, size, live, **circumstances)
        for name, size in SIZES.items()
        for live in lives
        if size >= least
    ]


ROWS = [
    *pairs("cuMemAlloc", "pair", 1500, 8),
    *pairs("cuMemCreate", "physical-pair", 3000, 3, least=2 * MIB),
    *pairs("pool's cache", "pool-pair", 3000, 3),
    *pairs("cuMemAlloc", "pair", 1900, 200, lives=[100_000]),
    *pairs("2 threads", "pair", None, 8, lives=[0], threads=2),
    *pairs("8 processes", "pair", None, 8, lives=[0], processes=8),
    Row("cuLaunchKernel", "launch", WATCHED_INSTRUCTIONS, 4),
    Row("cuStreamQuery, only watched", "watched", WATCHED_INSTRUCTIONS),
    Row("cuStreamSynchronize, hooked", "synchronise"),
    Row("cuGetProcAddress", "proc-address", 600),
    Row("  of a hooked function", "hooked-proc-address", 600),
    Row("dlsym of an unrelated name", "dlsym", 80),
]

NONE = {"LD_LIBRARY_PATH": str(BENCH), "HOME": str(SCRATCH), "PATH": os.environ["PATH"]}
EMPTY = NONE | {"LD_PRELOAD": str(BENCH / "libempty.so")}
GPUSHIM = NONE | {
    "LD_PRELOAD": str(BUILD / "libgpushim.so"),
    "GPUSHIM_LIMIT": "1G",
    "GPUSHIM_GROUP": "bench",
    "GPUSHIM_RUNTIME_DIR": str(SCRATCH),
}
PEER = os.environ.get("PEER") and NONE | {
    "LD_PRELOAD": os.path.abspath(os.environ["PEER"]),
    "CUDA_REDIRECT": os.path.abspath(os.environ["PEER"]),
    "CUDA_DEVICE_MEMORY_LIMIT": "1g",
    "CUDA_DEVICE_MEMORY_SHARED_CACHE": str(SCRATCH / "peer"),
}
missed = []


def run(command, environment):
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if result.returncode or "cannot be preloaded" in result.stderr:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return result


def calls(row, count):
    return [
        BENCH / "calls",
        row.operation,
        *map(str, (row.size, row.live, row.threads, row.processes, count)),
    ]


def instructions(command, environment, inside=None):
    options = ["--tool=callgrind", "--callgrind-out-file=/dev/null"]
    options += [f"--toggle-collect={inside}*"] if inside else []
    report = run(["valgrind", *options, *command], environment).stderr
    count = int(re.search(r"Collected : (\d+)", report)[1])
    if not count:
        sys.exit(f"nothing was counted: {command[0]} never entered {inside}")
    return count


def system_calls(command, environment):
    """strace, because under valgrind a look at the clock becomes a system call too."""
    trace = SCRATCH / "trace"
    settings = [f"-E{name}={value}" for name, value in environment.items()]
    run(["strace", "-f", "-o", trace, *settings, *command], NONE)
    return len(re.findall(r"^\d+ +\w+\(", trace.read_text(), re.MULTILINE))


def within(title, figure, target, digits=0):
    text = f"{figure:,.{digits}f}"
    if target is None:
        return text
    if figure > target:
        missed.append(title.strip())
    return f"{text} {'<=' if figure <= target else 'MISSES'} {target:,}"


def line(title, *cells):
    print(f"{title:<34}" + "".join(f"{cell:>21}" for cell in cells), flush=True)


def count_call(row):
    workers, more = row.threads * row.processes, 100_000
    few, many = (system_calls(calls(row, n), GPUSHIM) for n in (1, 1 + more))
    each = within(row.title, round(max(many - few, 0) / more / workers, 2), 0, 2)
    if workers > 1:
        return line(row.title, "", "", each)
    plain, ours = (
        instructions(calls(row, REPEATS), environment, "measured") / REPEATS
        for environment in (NONE, GPUSHIM)
    )
    return line(row.title, f"{plain:,.0f}", within(row.title, ours - plain, row.instructions), each)


def each_watched(folder, environment):
    dumps = SCRATCH / "dumps"
    options = ["--tool=callgrind", f"--callgrind-out-file={dumps}", "--combine-dumps=yes"]
    options += ["--zero-before=measured", "--dump-after=measured"]
    command = ["valgrind", *options, folder / "calls"]
    names = run(command, environment | {"LD_LIBRARY_PATH": f"{folder}:{BENCH}"}).stdout.split()
    *counts, _at_exit = re.findall(r"^totals: (\d+)", dumps.read_text(), re.MULTILINE)
    return dict(zip(names, map(int, counts), strict=True))


def count_watched(api, most_arguments=math.inf):
    """Arguments on the stack must be copied, so the target cannot hold for long lists."""
    plain, ours = (each_watched(BENCH / "watched" / api, e) for e in (NONE, GPUSHIM))
    table = (Path(__file__).parents[2] / "shim/vendor" / f"{api}.table").read_text()
    arguments = {name: rest.count(",") + 1 for name, rest in re.findall(r"(\w+)\((.*)", table)}
    short = [name for name in plain if arguments[name] <= most_arguments]
    long = [name for name in plain if name not in short]
    for title, names, target in (
        (f"worst of {len(short)} watched {api} calls", short, WATCHED_INSTRUCTIONS),
        (f"  of {len(long)} with over {most_arguments} arguments", long, None),
    ):
        if names:
            line(title, "", within(title, max(ours[name] - plain[name] for name in names), target))


def count_on_simulator(title, thousand):
    """The stand-ins read the environment at each call, so it must be as long without the shim."""
    simulator = {"LD_LIBRARY_PATH": str(BUILD / "sim")}
    padding = {name[:-1] + "_": value for name, value in GPUSHIM.items() if name not in NONE}
    added = thousand(GPUSHIM | simulator) - thousand(NONE | padding | simulator)
    line(title, "", within(title, added / 1000, 300))


def thousand_ffts(environment):
    return instructions([BUILD / "clients/fft", "repeat", "n=8"], environment, "thousand_execs")


def thousand_convolutions(api, environment):
    command = [BUILD / "clients/conv", "repeats", f"api={api}", "x=2x2x4x4", "given=2K"]
    few, many = (instructions([*command, f"count={n}"], environment) for n in (1, 1001))
    return many - few


def count_start():
    title, true = "start, over an empty library", [TRUE]
    empty = EMPTY | {name: value for name, value in GPUSHIM.items() if name not in EMPTY}
    plain, ours = (instructions(true, environment) for environment in (empty, GPUSHIM))
    more_calls = system_calls(true, GPUSHIM) - system_calls(true, empty)
    line(title, f"{plain:,}", within(title, ours - plain, 120_000), within(title, more_calls, 28))


def count_memory():
    def added(live):
        row = Row("", "pair", size=4 * KIB, live=live)
        plain, ours = (int(run(calls(row, 1), e).stdout.split()[1]) for e in (NONE, GPUSHIM))
        return ours - plain

    base = added(0)
    line("bytes of memory at rest", "", within("memory at rest", base, 1 << 20))
    for live in 10_000, 100_000:
        each = (added(live) - base) / live
        line(f"  for each of {live:,} live", "", within("memory for each", each, 200))


def print_counts():
    line("Counts", "instructions", "added by gpushim", "system calls added")
    for row in ROWS:
        count_call(row)
    count_watched("driver")
    count_watched("cufft")
    count_watched("cudnn", most_arguments=12)
    count_on_simulator("FFT exec within its threshold", thousand_ffts)
    for api in "legacy", "backend":
        count_on_simulator(f"convolution, {api} API", partial(thousand_convolutions, api))
    count_start()
    count_memory()


def medians(measure, environments, runs=RUNS):
    """Takes turns, so that a change in the machine's load falls on each alike."""
    rounds = [[measure(environment) for environment in environments] for _ in range(runs)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def time_call(row):
    environments = [NONE, GPUSHIM] + ([PEER] if PEER else [])
    return medians(lambda e: float(run(calls(row, 0), e).stdout.split()[0]), environments)


def time_start(environment):
    began = time.perf_counter_ns()
    os.waitpid(os.posix_spawn(TRUE, ["true"], environment), 0)
    return time.perf_counter_ns() - began


def against_peer(added, peer_added, target):
    if not target:
        return ""
    times = peer_added / max(added, 0.05)
    return f"1/{times:,.1f} {'<=' if times >= target else 'MISSES'} 1/{target}"


def time_line(title, times, share_of_peer):
    plain, ours, *peer = times
    cells = [f"{plain:,.1f}", f"{ours:,.1f}"]
    if peer:
        cells += [f"{peer[0]:,.1f}", against_peer(ours - plain, peer[0] - plain, share_of_peer)]
    line(title, *cells)


def print_times():
    titles = ["no shim", "gpushim"]
    line("\nNanoseconds".ljust(35), *titles, *(["HAMi-core", "share of its cost"] if PEER else []))
    for row in ROWS:
        time_line(row.title, time_call(row), row.share_of_peer)
    starts = medians(time_start, [EMPTY, GPUSHIM] + ([PEER] if PEER else []), 1001)
    time_line("start, over an empty library", starts, None)


try:
    print_counts()
    if "--counts" not in sys.argv:
        print_times()
finally:
    shutil.rmtree(SCRATCH)
if missed:
    sys.exit(f"missed: {', '.join(missed)}")
