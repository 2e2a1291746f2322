"""Usage: enable.py BUILD_FOLDER

What `gpushim enable` adds to the start of a Python that does nothing.
"""

import statistics
import subprocess
import sys
import tempfile
import time
import venv

RUNS, TARGET_MS = 101, 25


def start(folder):
    began = time.perf_counter()
    subprocess.run([f"{folder}/bin/python", "-c", ""], check=True)
    return 1000 * (time.perf_counter() - began)


with tempfile.TemporaryDirectory() as plain, tempfile.TemporaryDirectory() as enabled:
    for folder in plain, enabled:
        venv.create(folder, symlinks=True)
    subprocess.check_output([f"{sys.argv[1]}/gpushim", "enable", f"{enabled}/bin/python"])
    added = statistics.median(start(enabled) - start(plain) for _ in range(RUNS))
verdict = "<=" if added <= TARGET_MS else "MISSES"
print(f"gpushim enable adds to a start: {added:.1f} ms {verdict} {TARGET_MS} ms")
