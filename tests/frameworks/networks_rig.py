"""Runs one job with and without gpushim, side by side, and reads what each asked of cuDNN.

A `Side` is one networks_worker.py, under its own preloads. PyTorch and its allocator are real, the
driver is the simulator's with computing off, and the plans are NVIDIA's: see planner/planner.c.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import closing, contextmanager
from dataclasses import dataclass, fields
from itertools import zip_longest
from pathlib import Path

HERE = Path(__file__).resolve().parent
MIB = 1 << 20
# The profile that the planner is given, and the compute capability, for each size of card in GiB.
CARDS = {8: ("rtx3070", "8.6"), 24: ("rtx3090", "8.6"), 80: ("h100", "9.0")}
STAND_INS = (
    "planner/libcudnn.so.9",
    "sim/libcudart.so.13",
    "sim/libcufft.so.12",
    "sim/libcudnn.so.9",
)
ALLOCATORS = {"native": "backend:native", "expandable": "expandable_segments:True"}
# NVIDIA's cuDNN prints this for each call of the driver that the simulator does not export.
MISSING_CALL = re.compile(r"^Could not load symbol cu\w+\. Error: .*/libcuda\.so\.1: .*\n", re.M)
# PyTorch begins its own warnings with the date and time.
WARNING_TIME = re.compile(r"^\[W\d+ [\d:.]+", re.M)

NEIGHBOUR = """
import ctypes, sys
cuda, context, block = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64()
assert cuda.cuInit(0) == 0
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert cuda.cuCtxSetCurrent(context) == 0
assert cuda.cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(int(sys.argv[1]))) == 0
print("holding", flush=True)
sys.stdin.read()
"""


@dataclass(frozen=True)
class Plan:
    """`convolution` leaves out the batch, so that a slice has the same one as its whole."""

    convolution: str
    batch: int
    engine: int
    knobs: str
    workspace: int
    tensor_cores: bool
    cudnn_version: int

    def __str__(self):
        engine = f"e{self.engine}{self.knobs}"
        return f"{self.convolution} batch={self.batch} {engine} workspace={self.workspace}"


def read_plan(workspace, tensor_cores, text):
    plan = json.loads(text)
    (node,) = plan["operationGraph"]["nodes"]
    shapes = {tensor["name"]: tensor["dim"] for tensor in plan["operationGraph"]["tensors"]}
    batch, *sample = shapes[node.get("X") or node["dX"]]
    filters = shapes[node.get("W") or node["dW"]]
    direction = plan["operationGraph"]["finalizeMode"]
    return Plan(
        convolution=f"{direction} x={sample} w={filters} stride={node['stride']}",
        batch=batch,
        engine=plan["engine"]["engineId"],
        knobs=str([value for _, value in sorted(plan["engine"]["knobChoices"].items())]),
        workspace=int(workspace),
        tensor_cores=tensor_cores == "1",
        cudnn_version=plan["cudnnVersion"],
    )


def read_log(path):
    """The plans that were built or refused, and the plan of each exec, both in order."""
    plans, execs, at_address = [], [], {}
    for line in path.read_text().splitlines() if path.exists() else []:
        kind, subject, *details = line.split(" ", 4)
        if kind == "plan":
            at_address[subject] = read_plan(*details)
            plans.append(at_address[subject])
        elif kind == "exec":
            execs.append(at_address[subject])
        else:
            plans.append(line)
    return plans, execs


@dataclass
class Run:
    """`finished` is false where the job died for lack of memory. Any other end stops the rig."""

    finished: bool
    free_at_start: int
    peak_allocated: int
    peak_reserved: int
    retries: int
    ooms: int
    expandable: bool
    plans: list
    execs: list
    stderr: str

    @property
    def fits(self):
        return self.finished and self.ooms == 0


def first_difference(name, plain, shimmed):
    pairs = zip_longest(plain, shimmed, fillvalue="nothing")
    before, after = next((a, b) for a, b in pairs if a != b)
    return f"{name}: {len(plain)} became {len(shimmed)}; first [{before}] became [{after}]"


def differences(plain, shimmed):
    """A line for each way in which two runs differ, beginning with its name and a colon."""
    lines = []
    for field in fields(Run):
        before, after = getattr(plain, field.name), getattr(shimmed, field.name)
        if before == after:
            continue
        if field.name == "stderr":
            before, after = before.splitlines(True), after.splitlines(True)
        if isinstance(before, list):
            lines.append(first_difference(field.name, before, after).replace("\n", ""))
        else:
            lines.append(f"{field.name}: {before} became {after}")
    return lines


class Side:
    def __init__(self, preloads, folder):
        self.preloads = " ".join(map(str, preloads))
        self.folder, self.request = folder, None
        self.start_worker({})

    def start_worker(self, settings):
        self.settings = settings
        self.worker = subprocess.Popen(
            [sys.executable, "-B", HERE / "networks_worker.py"],
            env=os.environ | settings | {"LD_PRELOAD": self.preloads},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def close(self):
        """The worker ends when its input does."""
        self.worker.communicate()

    def start(self, job, environment, benchmark=False, cache_mib=0, exit_handlers=False):
        # gpushim may read its settings while PyTorch is imported, so new ones need a new worker.
        settings = {name: environment[name] for name in environment if name.startswith("GPUSHIM_")}
        if settings != self.settings:
            self.close()
            self.start_worker(settings)

        self.folder.mkdir()
        self.request = {
            "job": job,
            "environment": environment,
            "benchmark": benchmark,
            "cache_mib": cache_mib,
            "exit_handlers": exit_handlers,
            "folder": str(self.folder),
        }
        print(json.dumps(self.request), file=self.worker.stdin, flush=True)

    def finish(self):
        status = self.worker.stdout.readline().strip()
        if not status:
            sys.exit(f"The {self.folder.name} worker has ended.")
        stderr = (self.folder / "stderr").read_text()
        stderr = WARNING_TIME.sub("[W", MISSING_CALL.sub("", stderr))
        if status != "0":
            sys.exit(f"A {self.folder.name} job ended with {status}: {self.request}\n{stderr}")
        result = json.loads((self.folder / "result").read_text())
        plans, execs = read_log(self.folder / "log")
        shutil.rmtree(self.folder)
        return Run(**result, plans=plans, execs=execs, stderr=stderr)

    def run(self, job, environment, **options):
        self.start(job, environment, **options)
        return self.finish()


def prepare_environment(build, allocator, folder):
    """Sets what both sides share. gpushim's own variables are kept, but not a user's files."""
    os.environ.pop("GPUSIM_TRACE", None)
    os.environ.update(
        LD_LIBRARY_PATH=str(build / "sim"),
        GPUSIM_DRIVER_VERSION="13020",
        GPUSIM_COMPUTE="off",
        PLANNER_CUDNN=f"{sysconfig.get_path('purelib')}/nvidia/cudnn/lib",
        PYTORCH_CUDA_ALLOC_CONF=ALLOCATORS[allocator],
        XDG_CONFIG_HOME=str(folder / "config"),
        XDG_STATE_HOME=str(folder / "state"),
        GPUSHIM_RUNTIME_DIR=str(folder / "runtime"),
    )


@contextmanager
def both_sides(build, shim, allocator):
    """Gives the plain side, the shimmed side, and a folder for temporary files."""
    stand_ins = [build / name for name in STAND_INS]
    for library in shim, *stand_ins:
        if not library.exists():
            sys.exit(f"There is no {library}: run `make all sim planner`.")

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        prepare_environment(build, allocator, folder)
        plain = Side(stand_ins, folder / "plain")
        shimmed = Side([shim, *stand_ins], folder / "shimmed")
        with closing(plain), closing(shimmed):
            yield plain, shimmed, folder


def card(model_gib, mib=None):
    """The environment for one of CARDS, with its own memory or with `mib`."""
    profile, capability = CARDS[model_gib]
    return {
        "PLANNER_PROFILE": str(HERE / "planner" / f"{profile}.json"),
        "GPUSIM_CAPABILITY": capability,
        "GPUSIM_MEMORY": f"{mib or model_gib * 1024}M",
    }


@contextmanager
def neighbour(environment, state, mib):
    """Another process holds `mib` of a card. Gives the environment for a job that shares it."""
    shared = environment | {"GPUSIM_STATE": str(state)}
    with subprocess.Popen(
        [sys.executable, "-S", "-c", NEIGHBOUR, str(mib * MIB)],
        env=os.environ | shared,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        if not process.stdout.readline():
            sys.exit(f"The neighbour could not take {mib} MiB.")
        yield shared
    state.unlink()
