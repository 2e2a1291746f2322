"""Usage: resnet.py train BATCH... | find

torchvision's ResNet-50, fed by DataLoader workers. `train` takes one step at each batch size, and
`find` looks for the largest batch that fits, as trainers do. Kernels compute nothing here.
"""

import atexit
import gc
import sys

import autograd_thread
import torch
import torchvision
from usage import on_host

MIB = 1 << 20


class Blank(torch.utils.data.Dataset):
    def __getitem__(self, index):
        return torch.zeros(3, 224, 224, dtype=torch.uint8), index % 1000


def batches(sizes):
    sampler = [range(size) for size in sizes]
    return torch.utils.data.DataLoader(Blank(), batch_sampler=sampler, num_workers=2)


def step(images, labels):
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(model(images.cuda().float()), labels.cuda())
    loss.backward()
    optimizer.step()
    loss.item()


def train(sizes):
    spilled = []
    for images, labels in batches(sizes):
        step(images, labels)
        spilled.append(on_host() // MIB)
    free, total = torch.cuda.mem_get_info()
    outside = total - free - torch.cuda.memory_reserved()
    print("on_host=" + ",".join(map(str, spilled)))
    print(f"needed={(torch.cuda.max_memory_reserved() + outside) // MIB}")


def fits(size):
    try:
        step(torch.zeros(size, 3, 224, 224, dtype=torch.uint8), torch.zeros(size, dtype=torch.long))
        return True
    except torch.OutOfMemoryError:
        return False
    finally:
        gc.collect()


def find():
    assert fits(2)
    low, high = 2, 66
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if fits(middle) else (low, middle)
    print(f"largest={low}")


atexit.register(autograd_thread.wait_until_idle)
model = torchvision.models.resnet50().cuda()
optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
if sys.argv[1] == "find":
    find()
else:
    train([int(size) for size in sys.argv[2:]])
