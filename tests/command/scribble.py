"""Usage: scribble.py SOUND_POST FOLDER

Keeps live posts in the folder that are cut short, grow, and are full of noise, until it is killed.
"""

import fcntl
import os
import random
import sys
import time
from pathlib import Path

sound = Path(sys.argv[1]).read_bytes()
FORMAT_BYTES, KIND_AT = 16, 48
random.seed(1)
posts = [os.open(f"{sys.argv[2]}/{n}.post", os.O_RDWR | os.O_CREAT) for n in range(12)]
for post in posts:
    fcntl.lockf(post, fcntl.LOCK_EX)

while True:
    for post in posts:
        data = bytearray(sound)
        for _ in range(random.choice([4, 40, 4000])):
            data[random.randrange(FORMAT_BYTES, len(data))] = random.choice([0, 27, 128, 255])
        data[KIND_AT : KIND_AT + 4] = random.randrange(5).to_bytes(4, sys.byteorder)
        os.pwrite(post, data, 0)
        os.ftruncate(post, random.choice([0, 100, 1 << 40] + [len(data)] * 5))
    Path("started.scribbler").touch()
    time.sleep(0.005)
