"""Starts this Python again with the preload, before any of the program has run.

`gpushim enable` puts this into a .pth file, so it runs at every start and imports next to nothing.
"""

import os
import sys

LIBRARY: str  # from that file
MARK = "GPUSHIM_OUTER_RESTARTED"


def words_of(name: str) -> "list[bytes]":
    with open("/proc/self/" + name, "rb") as file:
        return file.read().split(b"\0")[:-1]


def is_starting() -> bool:
    """A running program may read .pth files too, as site.addsitedir and a subinterpreter do."""
    frame = sys._getframe()
    while frame.f_back:
        frame = frame.f_back
    if "importlib" not in frame.f_code.co_filename:
        return False
    signal = __import__("_signal")
    signal.set_wakeup_fd(signal.set_wakeup_fd(-1))  # ValueError outside the main interpreter
    return True


def is_embedded() -> bool:
    program = os.readlink("/proc/self/exe")
    is_python = os.path.basename(program).startswith("python")
    return not (is_python and os.path.samefile(program, sys.executable))


def first_environment() -> "dict[bytes, bytes]":
    """Python may have set LC_CTYPE since, and would then start in another mode."""
    pairs = (word.partition(b"=") for word in words_of("environ"))
    return {name: value for name, _, value in reversed(list(pairs)) if name}


def restart() -> None:
    environment = first_environment()
    environment[os.fsencode(MARK)] = b"%d" % os.getpid()
    library = os.fsencode(LIBRARY)
    if b" " in library:  # LD_PRELOAD cannot hold a space
        folder, library = os.path.split(library)
        folders = environment.get(b"LD_LIBRARY_PATH"), folder
        environment[b"LD_LIBRARY_PATH"] = b":".join(filter(None, folders))
    environment[b"LD_PRELOAD"] = b":".join(filter(None, [library, environment.get(b"LD_PRELOAD")]))

    # A script that was executed by its own name keeps that name.
    words = words_of("cmdline")
    with open("/proc/self/comm", "rb") as file:
        name = file.read()[:-1]
    script = words[1] if words[1:] else b""
    if os.path.basename(script)[:15] == name and os.access(script, os.X_OK):
        os.execve(script, words[1:], environment)
    os.execve(sys.executable, words, environment)


try:
    # The mark ends the loop where the loader drops LD_PRELOAD, as it does for a set-uid program.
    if (
        "libgpushim" not in os.environ.get("LD_PRELOAD", "")
        and os.environ.get(MARK) != str(os.getpid())
        and os.access(LIBRARY, os.R_OK)
        and "asan" not in os.environ.get("LD_PRELOAD", "")  # which insists on being first
        and not is_embedded()
        and is_starting()
    ):
        restart()
except (OSError, ValueError):
    pass
