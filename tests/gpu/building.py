"""Builds the suite. With no make, it runs the commands that `make gpu-kit` wrote down."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from machine import Unusable

ROOT = Path(__file__).resolve().parents[2]
CC = os.environ.get("CC", "cc").split()
CORES = len(os.sched_getaffinity(0))


def run(command):
    environment = {name: value for name, value in os.environ.items() if name != "MAKEFLAGS"}
    if subprocess.run(
        command, shell=isinstance(command, str), cwd=ROOT, env=environment
    ).returncode:
        raise Unusable("the build failed; its errors are above")


def replay(commands):
    """They are in an order that works. No compilation needs another, so those run side by side."""
    with ThreadPoolExecutor(CORES) as pool:
        compilations = []
        for command in commands.replace("\\\n", " ").splitlines():
            if " -c -o " in command:
                compilations.append(pool.submit(run, command))
                continue
            while compilations and not command.startswith("mkdir "):
                compilations.pop().result()
            run(command)
        for compilation in compilations:
            compilation.result()


def build(folder):
    kit = folder / "gpu-kit"
    if shutil.which("make"):
        run(["make", "-s", f"-j{CORES}", f"BUILD={folder}", "gpu-programs-with-kit"])
    elif (kit / "commands").exists():
        replay((kit / "commands").read_text())
    else:
        raise Unusable(
            "there is no make. Where there is, run `make gpu-kit`, and copy build/gpu-kit here"
        )
