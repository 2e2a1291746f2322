"""Changes the environment after importing PyTorch, and prints the card's size in MiB."""

import os
import sys

import torch


def show_card() -> None:
    print(torch.cuda.mem_get_info()[1] >> 20, flush=True)


if sys.argv[1] == "clear":
    simulator = {name: value for name, value in os.environ.items() if name.startswith("GPUSIM_")}
    os.environ.clear()
    os.environ.update(simulator)
elif sys.argv[1] == "fork":
    torch.cuda.device_count()  # It asks NVML, and does not start CUDA.
    if os.fork() == 0:
        os.environ["GPUSHIM_LIMIT"] = "128M"
        show_card()
        os._exit(0)
    os.wait()
else:
    os.environ.update(word.split("=", 1) for word in sys.argv[2:])
show_card()
