"""Ask gpushim about this process, as from a notebook.

Importing this protects nothing: the library has to be preloaded when the process starts, by
`gpushim enable` or `gpushim run`.
"""

from __future__ import annotations

import ctypes
import html
import json
import os
import subprocess
import tempfile
import warnings
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

__all__ = ["Explanation", "Usage", "active", "explain", "usage"]

_NOT_PRELOADED = (
    "this process started without gpushim, and importing it protects nothing. Type `gpushim enable`"
    " and restart Python or the kernel, or start it with `gpushim run -- python ...`"
)
_BAD_ARGUMENT, _INACTIVE, _NO_LIMIT = 1, 2, 2**64 - 1  # as in gpushim.h

_process = ctypes.CDLL(None)
_is_preloaded = hasattr(_process, "gpushim_get_usage")
if not _is_preloaded:
    warnings.warn(_NOT_PRELOADED, stacklevel=2)


def _gpushim(*arguments: str | os.PathLike[str]) -> str:
    """The command of this very package, which need not be on PATH."""
    (command,) = (
        file.locate() for file in metadata.files("gpushim") or [] if file.name == "gpushim"
    )
    environment = {**os.environ, "GPUSHIM_OUTER_ASKER": str(os.getpid())}
    done = subprocess.run(
        [command, *arguments],
        env=environment,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        raise RuntimeError(done.stderr.strip())
    return done.stdout


def active() -> bool:
    """Whether the library is in this process, and its mode is not `off`."""
    return (
        _is_preloaded
        and json.loads(_gpushim("config", "--json"))["settings"]["mode"]["value"].lower() != "off"
    )


@dataclass(frozen=True)
class Usage:
    """In bytes, on one device."""

    used: int
    group_used: int
    limit: int | None
    spilled: int


def usage(device: int = 0) -> Usage | None:
    """What this process holds, or None until it has started CUDA."""
    if not _is_preloaded:
        raise RuntimeError(_NOT_PRELOADED)
    figures = (ctypes.c_uint64 * 4)()
    status = _process.gpushim_get_usage(device, figures, ctypes.c_size_t(ctypes.sizeof(figures)))
    if status == _BAD_ARGUMENT:
        raise ValueError(f"there is no CUDA device {device}")
    used, group_used, limit, spilled = figures
    if status == _INACTIVE:
        return None
    return Usage(used, group_used, None if limit == _NO_LIMIT else limit, spilled)


@dataclass(frozen=True)
class Explanation:
    """It prints as `gpushim explain` does, and a notebook shows it as the report."""

    details: dict[str, Any]  # all of `gpushim explain --json`
    text: str
    page: str

    @property
    def cause(self) -> str:
        return str(self.details["cause"])

    def __repr__(self) -> str:
        return self.text.rstrip()

    def _repr_html_(self) -> str:
        """A frame keeps the page's styles and the notebook's apart."""
        style = "width: 100%; height: 56rem; border: 0"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.page)}"></iframe>'


def explain(*logs: str | os.PathLike[str]) -> Explanation:
    """Of those logs; or else of this process, if it has started CUDA; or else of the latest job."""
    paths = [os.path.abspath(log) for log in logs]
    details = json.loads(_gpushim("explain", "--json", *paths))
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        _gpushim("report", *paths, "-o", page)
        return Explanation(details, _gpushim("explain", *paths), page.read_text(encoding="utf-8"))
