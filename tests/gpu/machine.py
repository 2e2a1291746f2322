"""The card, and the libraries that are installed beside it."""

import contextlib
import ctypes
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

MIB = 1 << 20
GIB = 1 << 30
ATTRIBUTE_COMPUTE_MODE = 20
ATTRIBUTE_CAPABILITY = (75, 76)


class Unusable(Exception):
    """The suite cannot start, for the reason given."""


class Card:
    """Device 0. It keeps the driver started, which spares each job seconds, but no context."""

    def __init__(self):
        try:
            self.driver = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise Unusable(f"there is no card: no NVIDIA driver is installed ({error})") from None
        self.call("cuInit", 0)
        name = ctypes.create_string_buffer(256)
        self.call("cuDeviceGetName", name, len(name), 0)
        self.name = name.value.decode(errors="replace")
        self.driver_version = self.integer("cuDriverGetVersion")
        self.capability = ".".join(str(self.attribute(part)) for part in ATTRIBUTE_CAPABILITY)
        self.takes_many_jobs = self.attribute(ATTRIBUTE_COMPUTE_MODE) == 0
        with self.context():
            self.free, self.total = self.memory()

    def call(self, name, *arguments):
        status = getattr(self.driver, name)(*arguments)
        if status:
            raise Unusable(f"there is no card that can be used: {name} gives status {status}")

    def integer(self, name, *arguments):
        value = ctypes.c_int()
        self.call(name, ctypes.byref(value), *arguments)
        return value.value

    def attribute(self, which):
        return self.integer("cuDeviceGetAttribute", which, 0)

    def memory(self):
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        self.call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
        return free.value, total.value

    @contextlib.contextmanager
    def context(self):
        handle = ctypes.c_void_p()
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(handle), 0)
        try:
            self.call("cuCtxSetCurrent", handle)
            yield
        finally:
            self.driver.cuCtxSetCurrent(None)
            self.driver.cuDevicePrimaryCtxRelease_v2(0)

    @contextlib.contextmanager
    def shrunk_to(self, size):
        """Holds all that is free beyond `size`, so that a large card acts as a small one."""
        if self.free < size + GIB or not self.takes_many_jobs:
            yield
            return
        with self.context():
            excess = ctypes.c_size_t(self.memory()[0] - size)
            self.call("cuMemAlloc_v2", ctypes.byref(ctypes.c_uint64()), excess)
            yield

    @property
    def path(self):
        """Of the driver's library."""
        return re.search(r" (/.*/libcuda\.so.*)", Path("/proc/self/maps").read_text())[1]

    @property
    def is_real(self):
        """Only a kernel driver makes these nodes, and the simulator may run beside one too."""
        has_node = any(map(os.path.exists, ["/dev/nvidiactl", "/dev/dxg"]))
        return has_node and not hasattr(self.driver, "gpusim_resolve")

    @property
    def is_small(self):
        """Such a simulated card gets toy shapes. Real libraries want no workspace for those."""
        return not self.is_real and self.free < GIB

    @property
    def usual_threshold(self):
        return max(16 * MIB, min(self.total // 16, GIB))


@dataclass(frozen=True)
class Library:
    stem: str
    major: int
    path: Path

    def __str__(self):
        return f"{self.stem[:2]}{self.stem[2:].upper()} {self.major}"


def cached_folders():
    ldconfig = shutil.which("ldconfig") or shutil.which("/sbin/ldconfig")
    if not ldconfig:
        return []
    listing = subprocess.run([ldconfig, "-p"], capture_output=True, text=True).stdout
    return [Path(path).parent for path in re.findall(r"libcu.*=> (/.*)", listing)]


def library_folders():
    folders = [Path(part) for part in os.environ.get("LD_LIBRARY_PATH", "").split(":") if part]
    for site in filter(None, sys.path):
        folders += sorted(Path(site).glob("nvidia/*/lib"))
    nvcc = shutil.which("nvcc")
    roots = [os.environ.get("CUDA_HOME"), nvcc and Path(nvcc).resolve().parents[1], sys.prefix]
    roots += sorted(Path("/usr/local").glob("cuda*"))
    folders += [Path(root, name) for root in roots if root for name in ("lib64", "lib")]
    return folders + cached_folders()


def first_library(stem, majors):
    """Of any of those majors, or None."""
    for folder in library_folders():
        for major in sorted(majors, reverse=True):
            if (path := folder.absolute() / f"lib{stem}.so.{major}").exists():
                return Library(stem, major, path)
    return None


def find_libraries(stem, majors):
    """The first copy of each major that is installed, newest major first."""
    folders, found = library_folders(), []
    for major in sorted(majors, reverse=True):
        paths = (folder.absolute() / f"lib{stem}.so.{major}" for folder in folders)
        path = next(filter(os.path.exists, paths), None)
        if path:
            found.append(Library(stem, major, path))
    return found
