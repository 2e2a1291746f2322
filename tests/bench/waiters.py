"""Usage: waiters.py BUILD_FOLDER

What 100 jobs cost while they wait in the queue for eight simulated cards.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WAITERS, SECONDS, TARGET_PERCENT = 100, 10, 2
BUILD = Path(sys.argv[1]).resolve()


def nanoseconds_used(jobs):
    return sum(int(Path(f"/proc/{job.pid}/schedstat").read_text().split()[0]) for job in jobs)


def start(count, *command):
    """Each says something once it has its claim, or waits."""
    flags = ["run", "--gpus", str(count), "--wait", "10m", "--"]
    job = subprocess.Popen([BUILD / "gpushim", *flags, *command], stderr=subprocess.PIPE)
    job.stderr.readline()
    return job


with tempfile.TemporaryDirectory() as folder:
    os.environ.update(
        LD_LIBRARY_PATH=str(BUILD / "sim"), GPUSIM_DEVICES="8", GPUSHIM_RUNTIME_DIR=folder
    )
    holder = start(8, "sh", "-c", "echo >&2; exec sleep 600")
    waiters = [start(1, "true") for _ in range(WAITERS)]
    before = nanoseconds_used(waiters)
    time.sleep(SECONDS)
    percent = (nanoseconds_used(waiters) - before) / SECONDS / 1e7
    for job in *waiters, holder:
        job.kill()
        job.wait()
verdict = "<=" if percent <= TARGET_PERCENT else "MISSES"
print(f"{WAITERS} waiters in the queue: {percent:.2f}% of a core {verdict} {TARGET_PERCENT}%")
