"""Runs jobs of networks.py for networks_compare.py, each in a process of its own.

Importing PyTorch takes longer than most jobs do. So this imports it once, and forks for each job
before anything has started CUDA. It reads one request a line, and answers with the exit status.
The job leaves `result`, `stderr` and the planner's `log` in the request's folder.
"""

import ctypes
import gc
import json
import os
import sys
import traceback
from pathlib import Path

import torch
import torch.fx.experimental.symbolic_shapes  # A backward pass would import this in every job.
from networks import NETWORKS

MIB = 1 << 20
STEPS = 2
# The second is what PyTorch says when it could get the workspace of no engine.
LACK_OF_MEMORY = ("out of memory", "unable to find an engine")


def run_steps(job):
    """A job is such as "vgg16,64,224,float,train": see networks_compare.py."""
    network, batch, side, precision, mode = job.split(",")
    build, sample_shape = NETWORKS[network]
    with torch.device("cuda"):
        model, x = build(), torch.empty(int(batch), *sample_shape(int(side)))
    if precision == "half":
        model, x = model.half(), x.half()
    if precision == "mixed-nhwc":
        model, x = (each.to(memory_format=torch.channels_last) for each in (model, x))

    training = mode == "train"
    model.train(training)
    for _ in range(STEPS):
        mixed = torch.autocast("cuda", enabled=precision.startswith("mixed"))
        with torch.set_grad_enabled(training), mixed:
            y = model(x)
        if training:
            y.backward(torch.empty_like(y))
        del y
    torch.cuda.synchronize()


def run_job(request):
    torch.backends.cudnn.benchmark = request["benchmark"]
    torch.empty(request["cache_mib"] * MIB, dtype=torch.uint8, device="cuda")
    torch.cuda.reset_peak_memory_stats()
    free, _ = torch.cuda.mem_get_info()
    try:
        run_steps(request["job"])
        finished = True
    except RuntimeError as error:
        if not any(words in str(error) for words in LACK_OF_MEMORY):
            raise
        finished = False

    stats = torch.cuda.memory_stats()
    return {
        "finished": finished,
        "free_at_start": free,
        "peak_allocated": stats["allocated_bytes.all.peak"],
        "peak_reserved": stats["reserved_bytes.all.peak"],
        "retries": stats["num_alloc_retries"],
        "ooms": stats["num_ooms"],
        "expandable": any(segment["is_expandable"] for segment in torch.cuda.memory_snapshot()),
    }


def be_the_job(request):
    folder = Path(request["folder"])
    output = os.open(folder / "stderr", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    os.dup2(output, sys.stdout.fileno())
    os.dup2(output, sys.stderr.fileno())
    os.environ.update(request["environment"], PLANNER_LOG=str(folder / "log"))
    try:
        (folder / "result").write_text(json.dumps(run_job(request)))
        status = 0
    except Exception:
        traceback.print_exc()
        status = 1
    # PyTorch's exit handlers take twice as long as a job, so they run only on request.
    if request["exit_handlers"]:
        ctypes.CDLL(None).exit(status)
    os._exit(status)


def main():
    gc.freeze()
    for line in sys.stdin:
        child = os.fork()
        if child == 0:
            be_the_job(json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


main()
