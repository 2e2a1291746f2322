"""Usage: start_library.py PATH

Prints what the card loses to the first handle or plan of that cuFFT, cuDNN or cuBLAS.
"""

import ctypes
import sys
from pathlib import Path

from machine import Card

CUFFT_C2C = 0x29
path, handle = Path(sys.argv[1]), ctypes.byref(ctypes.c_void_p())
function, *arguments = {
    "libcufft": ("cufftPlan1d", handle, 1024, CUFFT_C2C, 1),
    "libcudnn": ("cudnnCreate", handle),
    "libcublas": ("cublasCreate_v2", handle),
}[path.name.split(".")[0]]

card = Card()
with card.context():
    before = card.memory()[0]
    status = getattr(ctypes.CDLL(str(path)), function)(*arguments)
    if status:
        sys.exit(f"{function} gives status {status}")
    print("takes", before - card.memory()[0])
