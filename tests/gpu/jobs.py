"""Runs one check's programs, with and without the shim, and keeps a transcript of them."""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from machine import Card, Library

MOST_JOB_SECONDS = 120
NEUTRAL = {
    "limit": "none",
    "reserve": "0",
    "fft_workspace": "auto",
    "conv_workspace": "auto",
    "wait": "0",
    "need": "none",
    "spill": "0",
}


class Verdict(Exception):
    """Ends a check early."""

    def __init__(self, word, detail):
        super().__init__(word, detail)


@dataclass
class Suite:
    card: Card
    build: Path
    shim: Path  # the folder of libgpushim.so and gpushim
    has_command: bool
    cuffts: list[Library]
    cudnns: list[Library]
    scratch: Path
    deadline: float

    def client(self, name):
        return self.build / "clients" / f"{name}-dlopen"

    def program(self, name):
        return self.build / "gpu" / name


@dataclass
class Check:
    title: str
    run: Callable  # takes Jobs, and gives a word and a detail
    libraries: tuple = ()  # None stands for one that is not installed
    alone: bool = False  # it fills the card, or measures it


@dataclass
class Ran:
    status: int
    output: str
    errors: str
    records: list

    def number(self, label):
        found = re.search(rf"^{label} (\S+)$", self.output, re.MULTILINE)
        if not found:
            raise Verdict("FAIL", f"the program printed no `{label}`")
        return float(found[1])

    def events(self, event):
        return [record for record in self.records if record.get("event") == event]

    def describe(self):
        lines = [line for line in self.errors.splitlines() if not line.startswith("gpushim:")]
        ending = f"signal {-self.status}" if self.status < 0 else f"status {self.status}"
        return f"{lines[-1][:200]} ({ending})" if lines else ending


def read_log(folder):
    records = []
    for path in sorted(folder.glob("*.jsonl")):
        for line in path.read_text(errors="replace").splitlines():
            with contextlib.suppress(ValueError):  # a job that was killed may leave half a line
                records.append(json.loads(line))
    return records


def run_to_end(command, environment, seconds):
    """Gives None for the status if time ran out. Files, unlike pipes, wait for no grandchild."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": errors}
        process = subprocess.Popen(command, env=environment, start_new_session=True, **streams)
        try:
            status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                with contextlib.suppress(subprocess.TimeoutExpired):  # it is stuck in the driver
                    process.wait(5)
        output.seek(0)
        errors.seek(0)
        return status, *(file.read().decode(errors="replace") for file in (output, errors))


@dataclass
class Jobs:
    suite: Suite
    libraries: tuple
    transcript: list = field(default_factory=list)

    def library_variables(self):
        chosen = {f"{library.stem.upper()}_MAJOR": str(library.major) for library in self.libraries}
        chosen |= {"CONV_BY_THE_BOOK": "1"} if "CUDNN_MAJOR" in chosen else {}
        folders = [str(library.path.parent) for library in self.libraries]
        folders += filter(None, [os.environ.get("LD_LIBRARY_PATH")])
        return chosen | {"LD_LIBRARY_PATH": ":".join(dict.fromkeys(folders))}

    def plain(self, *command, variables=None, log=None):
        seconds = min(MOST_JOB_SECONDS, self.suite.deadline - time.monotonic())
        if seconds <= 0:
            raise Verdict("LATE", "the suite's time was up")
        command = [str(word) for word in command]
        variables = self.library_variables() | (variables or {})
        spelled = [f"{name}={value}" for name, value in variables.items()]
        status, output, errors = run_to_end(command, os.environ | variables, seconds)
        text = f"$ {shlex.join(spelled + command)}\n{output[-8000:]}{errors[-3000:]}"
        self.transcript.append(f"{text}[status {status}]")
        if status is None:
            word = "FAIL" if seconds == MOST_JOB_SECONDS else "LATE"
            raise Verdict(word, f"{Path(command[0]).name} was stopped after {seconds:.0f} s")
        return Ran(status, output, errors, read_log(log) if log else [])

    def shimmed(self, *command, variables=None, **settings):
        log = Path(tempfile.mkdtemp(dir=self.suite.scratch))
        settings = NEUTRAL | {"log": log, "runtime_dir": log / "runtime"} | settings
        ours = {f"GPUSHIM_{name.upper()}": str(value) for name, value in settings.items()}
        ours["LD_PRELOAD"] = str(self.suite.shim / "libgpushim.so")
        return self.plain(*command, variables=ours | (variables or {}), log=log)

    def control(self, *command, variables=None):
        """What does not work without the shim can say nothing of it."""
        ran = self.plain(*command, variables=variables)
        if ran.status:
            raise Verdict("SKIP", f"it fails without gpushim: {ran.describe()}")
        return ran

    def must_finish(self, *command, **settings):
        ran = self.shimmed(*command, **settings)
        if ran.status:
            raise Verdict("FAIL", f"under gpushim: {ran.describe()}")
        return ran


def size_text(size):
    units = [(30, "GiB"), (20, "MiB"), (10, "KiB"), (0, "B")]
    shift, unit = next(unit for unit in units if size >= 1 << unit[0] or not unit[0])
    return f"{size / (1 << shift):.4g} {unit}"
