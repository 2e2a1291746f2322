"""Puts the command and the library into the wheel, as bin/gpushim and lib/libgpushim.so.

It runs make, unless WHEEL_BINARIES names a folder that has the two, built for WHEEL_PLATFORM.
Nothing in the wheel depends on Python's version.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

COMMAND, LIBRARY = "gpushim", "libgpushim.so"


class Binaries(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory(prefix="gpushim-wheel-")
        folder = Path(os.environ.get("WHEEL_BINARIES") or self.make()).absolute()
        platform = os.environ.get("WHEEL_PLATFORM", f"linux_{os.uname().machine}")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
        build_data["shared_scripts"][str(folder / COMMAND)] = COMMAND
        build_data["shared_data"][str(folder / LIBRARY)] = f"lib/{LIBRARY}"
        for notice in folder.glob("**/jansson-license"):  # where Jansson is linked in
            build_data["extra_metadata"][str(notice)] = notice.name

    def make(self) -> str:
        """In a folder of its own, since the checkout's may have been built with other flags."""
        if not shutil.which("make"):
            raise SystemExit("gpushim is built by make and a C compiler. Install make and gcc")
        build = self.scratch.name
        command = ["make", "-s", f"-j{len(os.sched_getaffinity(0))}", f"BUILD={build}"]
        command += [f"CFLAGS={os.environ.get('CFLAGS', '-O2')}"]
        if subprocess.run([*command, f"{build}/{COMMAND}", f"{build}/{LIBRARY}"]).returncode:
            raise SystemExit("gpushim could not be built; make has said why, above")
        return build

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
