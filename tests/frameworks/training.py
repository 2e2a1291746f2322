"""Usage: training.py float|half|bfloat16

An ordinary training loop, which prints its memory figures after each step. The simulator's kernels,
matrix products and batch norm compute nothing, so its losses and weights mean nothing.
"""

import atexit
import sys

import autograd_thread
import torch
from torch import nn

STEPS = 3
CLASSES = 10


def network():
    return nn.Sequential(
        nn.Conv2d(3, 16, 3, padding=1, bias=False),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.BatchNorm2d(32),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(4),
        nn.Flatten(),
        nn.Linear(32 * 4 * 4, 64),
        nn.ReLU(),
        nn.Linear(64, CLASSES),
    )


def report(stage):
    torch.cuda.synchronize()
    free, total = torch.cuda.mem_get_info()
    allocated, peak = torch.cuda.memory_allocated(), torch.cuda.max_memory_allocated()
    reserved = torch.cuda.memory_reserved()
    print(f"{stage}: {allocated=} {peak=} {reserved=} {free=} {total=}")


def main(precision):
    atexit.register(autograd_thread.wait_until_idle)
    model = network().cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    autocast = torch.autocast("cuda", getattr(torch, precision), enabled=precision != "float")
    for step in range(STEPS):
        images, labels = torch.randn(8, 3, 32, 32).cuda(), torch.randint(CLASSES, (8,)).cuda()
        optimizer.zero_grad()
        with autocast:
            loss = nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        report(f"step {step}")

    with torch.no_grad(), autocast:
        model.eval()(images)
    report("evaluation")


main(sys.argv[1])
