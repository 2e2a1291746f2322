"""Runs cells in a kernel of the environment's own Python. This process itself has no gpushim."""

import os
import sys

from jupyter_client import KernelManager

CELLS = [
    "import gpushim; print('before:', gpushim.active(), gpushim.usage())",
    f"%run {sys.argv[2]}/main_job.py rfft",
    "print('limit:', gpushim.usage().limit)",
    "import torch; torch.empty(1 << 29, dtype=torch.uint8, device='cuda')",
    "!gpushim run -- memory start 0",  # a later job, which is not what the notebook asks about
    "print('line:', gpushim.explain().details['where']['line'])",
    "gpushim.explain()",
]


def show(message):
    content = message["content"]
    if message["msg_type"] == "stream":
        print(content["text"], end="")
    elif message["msg_type"] == "error":
        print("error:", content["ename"])
    elif message["msg_type"] == "execute_result":
        print("text:", content["data"]["text/plain"].splitlines()[0])
        print("page:", content["data"]["text/html"].replace("\n", " "))


assert "gpushim" not in os.environ["LD_PRELOAD"]
manager = KernelManager(transport="ipc")
manager.kernel_spec.argv[0] = sys.executable
manager.start_kernel()
try:
    kernel = manager.client()
    kernel.wait_for_ready(timeout=120)
    for cell in CELLS:
        kernel.execute_interactive(cell, output_hook=show, timeout=200)
finally:
    manager.shutdown_kernel()
