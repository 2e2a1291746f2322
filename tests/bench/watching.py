"""Usage: watching.py

What watching Python costs a healthy ResNet-50 training loop, under the shim and on the simulator.

The difference between two processes is lost in the machine's noise, so this times the looks
themselves, in which gpushim asks PyTorch for its figures. Kernels take no time here, so a step is
far shorter than on a card.
"""

import os
import time

import torch
import torchvision

WARM_UP_SECONDS, SECONDS, TARGET_PERCENT = 4, 10, 1

model = torchvision.models.resnet50().cuda()
optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
images = torch.zeros(2, 3, 64, 64, device="cuda")
labels = torch.zeros(2, dtype=torch.long, device="cuda")


def train(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        loss.item()


read_figures, looks = torch._C._cuda_memoryStats, []


def timed(device):
    began = time.perf_counter()
    figures = read_figures(device)
    looks.append(time.perf_counter() - began)
    return figures


train(WARM_UP_SECONDS)
torch._C._cuda_memoryStats = timed
train(SECONDS)
percent = 100 * sum(looks) / SECONDS
verdict = "<=" if percent <= TARGET_PERCENT else "MISSES"
print(
    f"Watching ResNet-50's training: {len(looks) / SECONDS:.0f} looks a second, "
    f"of {1e6 * sum(looks) / len(looks):.0f} us each: {percent:.2f}% {verdict} {TARGET_PERCENT}%",
    flush=True,
)
os._exit(0)  # Autograd's thread may still want the interpreter.
