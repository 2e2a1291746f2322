"""Usage: layouts.py OUR_HEADER NVIDIA_HEADER INCLUDE_FOLDER...

Compiles a probe of every constant and structure that our header declares, once against it and once
against NVIDIA's, and prints what differs.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

INNER = r"(?:struct|union) \{((?:[^{}]|\{[^{}]*\})*)\} *(\w*);"
STRUCTURE = r"(typedef )?(struct(?: \w+)?) \{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\} *(\w*);"


def fields(body):
    """Names of the members, with those of an inner structure by their path."""
    for inner, name in re.findall(INNER, body):
        yield from (f"{name}.{field}" if name else field for field in fields(inner))
    for member in re.sub(INNER, "", body).split(";")[:-1]:
        yield from re.findall(r"(\w+)(?:\[[^\]]*\])* *(?:,|$)", member)


def expressions(header):
    text = re.sub(r"/\*.*?\*/", "", Path(header).read_text(), flags=re.DOTALL)
    yield from re.findall(r"^#define (?!\w*VERSION)(\w+) \(*(?:\w+\))?-?\d", text, re.MULTILINE)
    for body in re.findall(r"enum(?: \w+)? \{([^}]*)\}", text):
        yield from re.findall(r"(\w+)(?: =[^,]*)?,", body)
    for is_typedef, tag, body, name in re.findall(STRUCTURE, text):
        kind = name if is_typedef else tag
        yield from (f"sizeof({kind})", f"_Alignof({kind})")
        # NVIDIA turns reserved space into fields as it goes.
        for field in (f for f in fields(body) if "reserved" not in f or "nvml" in kind):
            yield from (f"offsetof({kind}, {field})", f"sizeof((({kind} *)0)->{field})")


def evaluate(wanted, include, folders):
    lines = "".join(f'printf("%lld\\n", (long long)({expression}));\n' for expression in wanted)
    source = f"#include <stddef.h>\n#include <stdio.h>\n{include}\nint main(){{{lines}}}"
    with tempfile.TemporaryDirectory() as scratch:
        command = [os.environ.get("CC", "cc"), "-w", "-xc", "-", "-o", f"{scratch}/probe"]
        subprocess.run(command + [f"-I{f}" for f in folders], input=source, text=True, check=True)
        return subprocess.check_output(f"{scratch}/probe", text=True).split()


def main(ours, theirs, *folders):
    wanted = list(expressions(ours))
    # cuda.h declares the structures of its oldest functions only under this macro.
    old = "#define __CUDA_API_VERSION_INTERNAL\n" if any("_v1)" in w for w in wanted) else ""
    our_values = evaluate(wanted, f'#include "{Path(ours).resolve()}"', [])
    their_values = evaluate(wanted, f"{old}#include <{theirs}>", folders)
    compared = zip(wanted, our_values, their_values, strict=True)
    faults = [f"{what} is {real}, not {our}" for what, our, real in compared if our != real]
    print(f"{ours}: {len(wanted)} values compared", *faults, sep="\n")
    return bool(faults) or not wanted


sys.exit(main(*sys.argv[1:]))
