"""Usage: fft_passes.py BUILD_FOLDER

Prints the execs of some large FFTs and their passes over the data, whole and split, as counted in
the simulator's trace. It exits 1 if 1024 cubed takes over 64 execs.
"""

import math
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

BUILD = Path(sys.argv[1]).resolve()


class Row(NamedTuple):
    plan: str  # in the words of tests/fft/clients/fft
    threshold: str
    most_execs: float = math.inf


ROWS = [
    Row("C2C n=4096 batch=262144", "1G"),
    Row("C2C n=32768x32768", "1G"),
    Row("C2C n=1024x1024x1024", "1G", most_execs=64),
    Row("R2C n=1440x1440x1440", "1G"),
    Row("C2R double n=512x1024x2048", "1G"),
    Row("C2C n=1024x1024x1024 pitch=1040", "1G"),
    Row("C2C n=512x512x512 batch=4", "256M"),
    Row("C2C n=1024x1024x1024", "4M"),
]


class Cost(NamedTuple):
    execs: int
    elements: int  # complex elements, each counted for every exec that transforms it
    work_area: int


def measure(plan, threshold):
    with tempfile.TemporaryDirectory() as scratch:
        trace = Path(scratch, "trace")
        environment = {
            "HOME": scratch,
            "LD_LIBRARY_PATH": str(BUILD / "sim"),
            "LD_PRELOAD": str(BUILD / "libgpushim.so"),
            "GPUSHIM_FFT_WORKSPACE": threshold,
            "GPUSIM_MEMORY": "80G",
            "GPUSIM_COMPUTE": "off",
            "GPUSIM_TRACE": str(trace),
        }
        command = [BUILD / "clients/fft", "run", "Many64", "unchecked", *plan.split()]
        result = subprocess.run(
            command, env=environment, capture_output=True, text=True, check=False
        )
        if result.returncode:
            sys.exit(f"{plan} failed: {result.stdout}{result.stderr}")
        lines = [line for line in trace.read_text().splitlines() if line.startswith("cufftExec")]
    return Cost(
        len(lines),
        sum(complex_elements(line) for line in lines),
        max(int(field(line, "work")) for line in lines),
    )


def field(line, name):
    return line.partition(f" {name}=")[2].split()[0]


def complex_elements(line):
    lengths = [int(length) for length in field(line, "n").split("x")]
    if field(line, "kind") != "C2C":
        lengths[-1] = lengths[-1] // 2 + 1
    return math.prod(lengths) * int(field(line, "batch"))


def main():
    print("FFTs on the simulator, whole and then split")
    print(f"{'':34}{'threshold':>10}{'work area, MiB':>18}{'execs':>12}{'passes':>10}")
    has_missed = False
    for row in ROWS:
        whole, split = measure(row.plan, "unlimited"), measure(row.plan, row.threshold)
        areas = f"{whole.work_area >> 20}, {split.work_area >> 20}"
        execs = f"{whole.execs}, {split.execs}"
        passes = f"1, {split.elements / whole.elements:g}"
        verdict = f"  MISSED: at most {row.most_execs}" if split.execs > row.most_execs else ""
        print(f"{row.plan:34}{row.threshold:>10}{areas:>18}{execs:>12}{passes:>10}{verdict}")
        has_missed |= bool(verdict)
    print()
    return int(has_missed)


sys.exit(main())
