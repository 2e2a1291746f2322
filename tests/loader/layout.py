"""Usage: layout.py ROOT

Checks the #include lines of ROOT/shim and ROOT/tools against two rules, and prints each breach.

1. A folder of shim/ includes only from itself and from the layers below it.
2. No modules include each other in a circle. A module is x.c together with x.h.
"""

import os
import re
import sys
from pathlib import Path

# From the top. The folders of one layer do not use each other.
LAYERS = [
    ["entry"],
    ["driver", "cufft", "cudnn"],
    ["slicing"],
    ["rescue"],
    ["record"],
    ["memory"],
    ["frameworks"],
    ["group"],
    ["logformat"],
    ["settings"],
    ["vendor"],
    ["base"],
]
DEPTH = {folder: depth for depth, layer in enumerate(LAYERS) for folder in layer}
INCLUDE = re.compile(r'^\s*#\s*include\s*(["<])([^">]+)', re.MULTILINE)


def resolve(source, name):
    """The file that an include names, or None. A generated header counts as its table."""
    candidates = [source.parent / name, Path("shim", name), Path("include", name)]
    if name.endswith("_py.h"):
        script = name.removesuffix("_py.h") + ".py"
        candidates += [Path("shim/frameworks", script), Path("tools/python", script)]
    if name.endswith("_api.h"):
        candidates.append(Path("shim/vendor", name.removesuffix("_api.h") + ".table"))
    return next((Path(os.path.normpath(path)) for path in candidates if path.is_file()), None)


def read_includes():
    """Yields (source, name, file). A system header is left out, and a missing file is None."""
    for source in sorted([*Path("shim").rglob("*.[chS]"), *Path("tools").rglob("*.[chS]")]):
        for quote, name in INCLUDE.findall(source.read_text()):
            if quote == '"':
                yield source, name, resolve(source, name)
            elif Path("shim", name).is_file():
                yield source, name, Path("shim", name)


def may_include(source, target):
    if source.parts[0] != "shim" or target.parts[0] == "include":
        return True
    if target.parts[0] != "shim":
        return False
    ours, theirs = source.parts[1], target.parts[1]
    if ours == theirs:
        # cudnn/legacy and cudnn/backend may use cudnn/, which uses neither.
        return source.is_relative_to(target.parent)
    return ours in DEPTH and theirs in DEPTH and DEPTH[ours] < DEPTH[theirs]


def shortest_circle(uses, start):
    """The modules on the way from `start` back to it, or None."""
    paths, seen = [[start]], set()
    for path in paths:
        for module in sorted(uses.get(path[-1], set()) - seen):
            if module == start:
                return [*path, start]
            seen.add(module)
            paths.append([*path, module])
    return None


def circles(includes):
    uses, reported = {}, set()
    for source, target in includes:
        user, used = str(source.with_suffix("")), str(target.with_suffix(""))
        if user != used:
            uses.setdefault(user, set()).add(used)
    for module in sorted(uses):
        if module not in reported and (circle := shortest_circle(uses, module)):
            reported.update(circle)
            yield circle


def breaches():
    for path in sorted(Path("shim").iterdir()):
        if path.name not in DEPTH:
            yield f"{path} is in no layer"
    includes = []
    for source, name, target in read_includes():
        if not target:
            yield f"{source} includes {name}, which cannot be found"
            continue
        includes.append((source, target))
        if not may_include(source, target):
            yield f"{source} may not include {target}"
    for circle in circles(includes):
        yield "a circle of includes: " + " -> ".join(circle)


os.chdir(sys.argv[1])
found = list(breaches())
for breach in found:
    print(breach)
sys.exit(bool(found))
