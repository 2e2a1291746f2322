"""Usage: dying.py COUNT ENDING. Is refused COUNT allocations of 2 GiB and more, and ends so."""

import ctypes
import os
import struct
import sys

driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
count, ending = int(sys.argv[1]), sys.argv[2]


def take(mib):
    return driver.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(mib << 20))


def create(handle_type):
    pinned_on_device_0 = struct.pack("4i16x", 1, handle_type, 1, 0)
    handle, size, flags = ctypes.c_uint64(), ctypes.c_size_t(20 << 20), ctypes.c_uint64()
    return driver.cuMemCreate(ctypes.byref(handle), size, pinned_on_device_0, flags)


assert driver.cuInit(0) == 0
assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert driver.cuCtxSetCurrent(context) == 0
for gib in range(2, 2 + count):
    assert take(gib << 10) == 2
if ending == "recovers-and-dies":
    assert take(1) == 0
elif ending == "recovers-and-aborts":
    assert take(1) == 0 and take(99 << 10) == 2
    os.abort()
elif ending == "starves":
    assert take(1000) == 0
    assert ctypes.CDLL("libcudnn.so.9").cudnnCreate(ctypes.byref(ctypes.c_void_p())) != 0
elif ending == "fabric":
    names = {0: "SUCCESS", 2: "OUT_OF_MEMORY", 800: "NOT_PERMITTED"}
    print(f"fabric={names[create(8)]} file_descriptor={names[create(1)]}")
sys.exit(ending.endswith("dies"))
