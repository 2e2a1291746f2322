"""A job with `give_back` captures a graph, forks and exits, while another asks for its memory."""

import os
import subprocess
import time

import torch

MIB = 1 << 20
WAITER = "gpushim run --wait 20s -- memory start 0 take linear 1000M"


def fill_cache():
    torch.empty(800 * MIB, dtype=torch.uint8, device="cuda")


def has_cache():
    return torch.cuda.memory_reserved() >= 800 * MIB


live = torch.empty(8 * MIB, dtype=torch.uint8, device="cuda")
graph = torch.cuda.CUDAGraph()
fill_cache()
with torch.cuda.stream(torch.cuda.Stream()):
    graph.capture_begin()
    live.add_(1)
    # Through a shell that ends at once, since a job does not wait for its own ancestor.
    subprocess.run(f"env -u LD_PRELOAD {WAITER} >waiter.out 2>&1 3>&- &", shell=True)
    time.sleep(2)
    with open("waiter.out") as said:
        print(f"kept during the capture={has_cache() and 'asked' in said.read()}")
    graph.capture_end()
graph.replay()

deadline = time.monotonic() + 15
while has_cache() and time.monotonic() < deadline:
    time.sleep(0.05)
print(f"gave afterwards={not has_cache()}", flush=True)

fill_cache()
if not (child := os.fork()):
    os._exit(len(os.listdir("/proc/self/task")) - 1)
print(f"child={os.waitpid(child, 0)[1]}")
time.sleep(5)  # Its rest ends about now, so the next request meets the exit.
