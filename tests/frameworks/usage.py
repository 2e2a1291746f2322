"""What gpushim.h says of this process, for the tests' own measurements."""

import ctypes


class Usage(ctypes.Structure):
    _fields_ = [(name, ctypes.c_uint64) for name in ("used", "group_used", "limit", "spilled")]


def on_host():
    get_usage, usage = getattr(ctypes.CDLL(None), "gpushim_get_usage", None), Usage()
    if get_usage:
        assert get_usage(0, ctypes.byref(usage), ctypes.c_size_t(ctypes.sizeof(usage))) == 0
    return usage.spilled
