"""Usage: python -c THIS enable LIBRARY RESTART_SOURCE | disable

The part of `gpushim enable` and `disable` that only the environment's own Python can do.
"""

import os
import site
import sys
import sysconfig

NAME = "00-gpushim.pth"  # first, since whatever runs before it runs twice

folders = [sysconfig.get_paths()["purelib"]]
if site.ENABLE_USER_SITE:
    folders.append(site.getusersitepackages())


def enable(library: str, source: str) -> None:
    folder = folders[0] if os.access(folders[0], os.W_OK) else folders[-1]
    path = os.path.join(folder, NAME)
    os.makedirs(folder, exist_ok=True)
    with open(path + ".new", "w") as file:
        file.write("# Written by `gpushim enable`. It does nothing once the library has gone.\n")
        file.write(f"import os; exec({source!a}, {{'LIBRARY': {library!a}}})\n")
    os.replace(path + ".new", path)
    print(
        f"{sys.executable} now starts under gpushim. Restart any Python or kernel that is running."
    )
    print(f"`gpushim disable` removes {path}")


def disable() -> None:
    paths = [os.path.join(folder, NAME) for folder in folders]
    found = [path for path in paths if os.path.exists(path)]
    for path in found:
        os.remove(path)
    print(f"{sys.executable} {'no longer starts' if found else 'did not start'} under gpushim.")


try:
    if sys.argv[1] == "enable":
        enable(*sys.argv[2:])
    else:
        disable()
except OSError as error:
    sys.exit(f"gpushim: cannot {sys.argv[1]} it for {sys.executable}: {error}")
