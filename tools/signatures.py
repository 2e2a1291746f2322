#!/usr/bin/env python3
"""Holds the tables in shim/vendor against NVIDIA's headers, or extends them from newer ones.

The build never runs this: the tables are committed so that it needs no toolkit.
"""

import argparse
import os
import re
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

OTHER_RELEASES = "other-releases"
SCALARS = {
    "char": "char",
    "signed char": "signed char",
    "short int": "short",
    "signed short int": "short",
    "unsigned char": "unsigned char",
    "unsigned short": "unsigned short",
    "unsigned short int": "unsigned short",
    "int": "int",
    "signed int": "int",
    "unsigned": "unsigned",
    "unsigned int": "unsigned",
    "long": "long",
    "signed long int": "long",
    "long long": "long long",
    "long long int": "long long",
    "unsigned long": "size_t",
    "unsigned long int": "size_t",
    "long unsigned int": "size_t",
    "unsigned long long": "unsigned long long",
    "unsigned long long int": "unsigned long long",
    "float": "float",
    "double": "double",
    "void": "void",
}
VARIANT = re.compile(r"(.*?)(?:_v(\d))?(_pt[sd][sz])?")


@dataclass(frozen=True)
class Function:
    result: str
    name: str
    parameters: str
    since: int = 0
    role: str = "watch"

    def row(self) -> str:
        return f"{self.role} {self.since} {self.result} {self.name}({self.parameters})"


@dataclass
class Table:
    """A table file: its head, the rows that come from headers, and the rows kept by hand."""

    head: list[str]
    functions: dict[str, Function]
    statuses: dict[int, str]
    tail: list[str]

    def directive(self, word: str) -> list[str]:
        rows = [line.split() for line in self.head]
        return [value for row in rows if row[:1] == [word] for value in row[1:]]


def parse_function(line: str) -> Function | None:
    match = re.fullmatch(r"(watch|repeat|hook|call) (\d+) (.*) (\w+)\((.*)\)", line)
    if not match:
        return None
    role, since, result, name, parameters = match.groups()
    return Function(result, name, parameters, int(since), role)


def read_table(path: Path) -> Table:
    lines = path.read_text().splitlines()
    end = lines.index(OTHER_RELEASES) if OTHER_RELEASES in lines else len(lines)
    table = Table([], {}, {}, lines[end:])
    for line in lines[:end]:
        if function := parse_function(line):
            table.functions[function.name] = function
        elif line.startswith("status "):
            table.statuses[int(line.split()[1])] = line.split()[2]
        elif line:
            table.head.append(line)
    return table


def write_table(path: Path, table: Table) -> None:
    parts = [
        table.head,
        [table.functions[name].row() for name in sorted(table.functions)],
        [f"status {code} {name}" for code, name in sorted(table.statuses.items())],
        table.tail,
    ]
    path.write_text("\n\n".join("\n".join(part) for part in parts if part) + "\n")


class Headers:
    """The preprocessed headers of one API, with every type reduced to what the ABI needs."""

    def __init__(self, table: Table, folders: list[str]) -> None:
        source = "".join(f"#include <{name}>\n" for name in table.directive("headers"))
        # Without this macro cuda.h hides the old and the per-thread variants of its functions.
        command = [os.environ.get("CC", "cc"), "-E", "-P", "-D__CUDA_API_VERSION_INTERNAL"]
        command += [f"-I{folder}" for folder in folders] + ["-xc", "-"]
        text = subprocess.run(command, input=source, text=True, stdout=subprocess.PIPE, check=True)
        self.text = re.sub(r"^#.*", "", text.stdout, flags=re.MULTILINE)
        self.text = re.sub(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)", "", self.text)
        self.statements = self.split_statements()
        self.typedefs = dict(filter(None, map(self.parse_typedef, self.statements)))

    def split_statements(self) -> list[str]:
        """Drops every body in braces. A function's body ends a statement, and a type's does not."""
        text, bodies = self.text, 1
        while bodies:
            text, bodies = re.subn(r"(\)\s*)?\{[^{}]*\}", lambda m: ");" if m[1] else " ", text)
        return [" ".join(statement.split()) for statement in text.split(";")]

    @staticmethod
    def parse_typedef(statement: str) -> tuple[str, str] | None:
        if match := re.match(r"typedef .*?\( ?\* ?(\w+) ?\) ?\(", statement):
            return match[1], "void *"
        if match := re.fullmatch(r"typedef (.*?[ *])(\w+)", statement):
            return match[2], match[1].strip()
        return None

    def reduce(self, declaration: str) -> str:
        """Enums become int, and pointers to anything but a scalar become void pointers."""
        stars = declaration.count("*") + declaration.count("[")
        words = re.findall(r"\w+", re.sub(r"\[.*?\]", "", declaration))
        constant = "const " if words[0] == "const" and stars else ""
        words = [word for word in words if word != "const"]
        spelled = words[0]
        while words[0] in self.typedefs:
            stars += self.typedefs[words[0]].count("*")
            words = [w for w in re.findall(r"\w+", self.typedefs[words[0]]) if w != "const"]
        if words[0] in ("struct", "union"):
            base = "void" if stars else spelled.removesuffix("_v1")
        elif words[0] == "enum":
            base = "int"
        else:
            base = SCALARS.get(" ".join(words)) or SCALARS[" ".join(words[:-1])]
        if stars > 1:
            return "void **"
        return f"{constant}{base} *" if stars else base

    def reduce_all(self, parameters: str) -> str:
        return ", ".join(self.reduce(part) for part in (parameters.strip() or "void").split(","))

    def functions(self, prefix: str) -> dict[str, Function]:
        found = {}
        for statement in self.statements:
            match = re.fullmatch(rf"(?:extern )?([\w *]*[ *])(_*{prefix}\w+) ?\((.*)\)", statement)
            if match and not re.match("static|typedef", statement):
                result, name, parameters = match.groups()
                found[name] = Function(self.reduce(result), name, self.reduce_all(parameters))
        return self.with_versions(found)

    def with_versions(self, functions: dict[str, Function]) -> dict[str, Function]:
        """Pairs each family's variants, oldest first, with the PFN types of cudaTypedefs.h."""
        pointers: dict[tuple[str, bool], list[tuple[int, str]]] = {}
        for statement in self.statements:
            pattern = r"typedef CUresult ?\( ?\*PFN_(\w+?)_v(\d{4,})(_pt..)?\) ?\((.*)\)"
            if match := re.fullmatch(pattern, statement):
                entry = (int(match[2]), self.reduce_all(match[4]))
                pointers.setdefault((match[1], bool(match[3])), []).append(entry)
        families: dict[tuple[str, bool], list[tuple[int, str]]] = {}
        for name in functions:
            if match := VARIANT.fullmatch(name):
                entry = (int(match[2] or 1), name)
                families.setdefault((match[1], bool(match[3])), []).append(entry)
        for family, variants in families.items():
            versions = sorted(pointers.get(family, []))
            if len(versions) != len(variants):
                continue
            for (_, name), (since, parameters) in zip(sorted(variants), versions, strict=True):
                if parameters == functions[name].parameters:
                    functions[name] = replace(functions[name], since=since)
        return functions

    def statuses(self, type_name: str) -> dict[int, str]:
        body = re.search(rf"\{{([^{{}}]*)\}}\s*{type_name}\s*;", self.text)
        pairs = re.findall(r"(\w+)\s*=\s*(0x[0-9a-fA-F]+|\d+)\s*(?:,|$)", body[1] if body else "")
        return {int(value, 0): name for name, value in reversed(pairs)}


def differences(table: Table, headers: Headers, complete: bool) -> tuple[int, list[str]]:
    """Returns how many rows were compared, and what is wrong with them."""
    declared = headers.functions(table.directive("prefix")[0])
    by_hand = {f.name: f for f in map(parse_function, table.tail) if f}
    faults, compared = [], 0
    for name, ours in (table.functions | by_hand).items():
        if theirs := declared.get(name):
            compared += 1
            theirs = replace(theirs, role=ours.role, since=theirs.since or ours.since)
            if theirs != ours:
                faults.append(f"the table has  {ours.row()}\nthe header has {theirs.row()}")
        elif complete and name not in by_hand:
            faults.append(f"no header declares {name}")
    for code, name in headers.statuses(table.directive("status-type")[0]).items():
        if table.statuses.get(code, name) != name:
            faults.append(f"status {code} is {name}, not {table.statuses[code]}")
    return compared, faults


def update(table: Table, headers: Headers) -> None:
    everything = table.directive("rows") == ["all"]
    by_hand = {f.name for f in map(parse_function, table.tail) if f}
    for name, function in headers.functions(table.directive("prefix")[0]).items():
        if name in table.functions:
            table.functions[name] = replace(function, role=table.functions[name].role)
        elif everything and function.result == "int" and name not in by_hand:
            table.functions[name] = function
    table.statuses |= headers.statuses(table.directive("status-type")[0])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["check", "update"])
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("-I", dest="folders", action="append", default=[], metavar="FOLDER")
    parser.add_argument("--older", action="store_true", help="the headers predate some rows")
    options = parser.parse_args()
    failed = False
    for path in options.tables:
        table = read_table(path)
        headers = Headers(table, options.folders)
        if options.action == "update":
            update(table, headers)
            write_table(path, table)
            continue
        compared, faults = differences(table, headers, complete=not options.older)
        print(f"{path.name}: {compared} functions compared", *faults, sep="\n")
        failed = failed or bool(faults) or not compared
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
