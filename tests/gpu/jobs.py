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
UNQUOTED_FIELDS = {"v", "time", "host", "pid", "tid", "run", "history"}
NEUTRAL = {
    "limit": "none",
    "reserve": "0",
    "reclaim": "on",
    "fft_workspace": "auto",
    "conv_workspace": "auto",
    "wait": "0",
    "need": "none",
    "spill": "0",
    "give_back": "off",
    "verbosity": "normal",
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
    cuffts: list[Library]
    cudnns: list[Library]
    frameworks: list[str]
    scratch: Path
    deadline: float

    def command(self):
        return self.shim / "gpushim"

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

    @property
    def results(self):
        return [line for line in self.output.splitlines() if line.startswith("result ")]

    def events(self, event):
        return [record for record in self.records if record.get("event") == event]

    def rescues(self, *actions):
        return [rescue for rescue in self.events("rescue") if rescue["action"] in actions]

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


def text_of(file):
    """It leaves the file's position alone, since the program writes there."""
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0).decode(errors="replace")


def brief(record):
    wanted = {key: value for key, value in record.items() if key not in UNQUOTED_FIELDS}
    return f"log: {json.dumps(wanted)}\n"


class Job:
    """A program that is running. Its output goes to files, which wait for no grandchild."""

    def __init__(self, command, variables, seconds, files):
        self.command, self.variables, self.seconds, self.files = command, variables, seconds, files
        self.deadline = time.monotonic() + seconds
        streams = {"stdin": subprocess.PIPE, "stdout": files[0], "stderr": files[1]}
        environment = os.environ | variables
        self.process = subprocess.Popen(command, env=environment, start_new_session=True, **streams)

    def says(self, text):
        """Waits until it has printed that, or has ended without."""
        while True:
            is_over = self.process.poll() is not None or time.monotonic() > self.deadline
            has_said = any(text in text_of(file) for file in self.files)
            if has_said or is_over:
                return has_said
            time.sleep(0.01)

    def result(self):
        log = self.variables.get("GPUSHIM_LOG")
        records = read_log(Path(log)) if log else []
        return Ran(self.process.returncode, *map(text_of, self.files), records)

    def finish(self):
        """Ends its input, which lets a holder of memory go, and waits for it."""
        self.process.stdin.close()
        try:
            self.process.wait(self.deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            word = "FAIL" if self.seconds == MOST_JOB_SECONDS else "LATE"
            name = Path(self.command[0]).name
            raise Verdict(word, f"{name} was stopped after {self.seconds:.0f} s") from None
        return self.result()

    def stop(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            with contextlib.suppress(subprocess.TimeoutExpired):  # it is stuck in the driver
                self.process.wait(5)
        self.process.stdin.close()

    def transcript(self):
        """With the log, since the machine may be gone when the report is read."""
        ran = self.result()
        spelled = [f"{name}={value}" for name, value in self.variables.items()]
        notable = ran.events("failure")[:12] + ran.events("notice")[:4] + ran.events("rescue")[:4]
        text = ran.output[-8000:] + ran.errors[-3000:] + "".join(map(brief, notable))
        return f"$ {shlex.join(spelled + self.command)}\n{text}[status {ran.status}]"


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

    def shim_variables(self, **settings):
        log = Path(tempfile.mkdtemp(dir=self.suite.scratch))
        settings = NEUTRAL | {"log": log, "runtime_dir": log / "runtime"} | settings
        ours = {f"GPUSHIM_{name.upper()}": str(value) for name, value in settings.items()}
        preloads = [str(self.suite.shim / "libgpushim.so"), os.environ.get("LD_PRELOAD")]
        return ours | {"LD_PRELOAD": " ".join(filter(None, preloads))}

    @contextlib.contextmanager
    def started(self, *command, variables=None):
        seconds = min(MOST_JOB_SECONDS, self.suite.deadline - time.monotonic())
        if seconds <= 0:
            raise Verdict("LATE", "the suite's time was up")
        variables = self.library_variables() | (variables or {})
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            job = Job([str(word) for word in command], variables, seconds, (output, errors))
            try:
                yield job
            finally:
                job.stop()
                self.transcript.append(job.transcript())

    def plain(self, *command, variables=None):
        with self.started(*command, variables=variables) as job:
            return job.finish()

    def shimmed(self, *command, variables=None, **settings):
        return self.plain(*command, variables=self.shim_variables(**settings) | (variables or {}))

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
