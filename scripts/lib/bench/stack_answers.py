# SPDX-License-Identifier: GPL-2.0
"""Whether stacks are right: by ELF's entry points, by perf's unwinder, and by llvm-addr2line."""

import collections
import functools
import json
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from lib.steps import Failure

# The C library starts each further thread in one of these.
THREAD_ENTRIES = {"clone", "clone3", "__clone", "__clone3", "thread_start"}
LONGEST_ENTRY = 160


class Frame(NamedTuple):
    address: int
    name: str
    # These are empty and 0 for an inlined call, and where nothing is mapped.
    binary: str
    offset: int


def stacks_of(tool: Path, path: Path, *options: str) -> dict[str, list[Frame]]:
    """By each sample's thread and time."""
    text = subprocess.run(
        [tool, "script", "-f", "-i", path, "--ns", "-F", "tid,time,ip,sym,dso,dsoff",
         "--max-stack", "10000", *options], capture_output=True, text=True, check=True).stdout
    stacks: dict[str, list[Frame]] = {}
    for line in filter(None, text.splitlines()):
        frame = re.fullmatch(r"\t *(\w+) (.*?)(?: \((\S+?)(?:\+0x(\w+))?\))", line)
        if not frame:
            stack = stacks.setdefault(" ".join(line.split()[:2]), [])
        else:
            binary = frame[3] if frame[3].startswith("/") else ""
            stack.append(Frame(int(frame[1], 16), frame[2], binary, int(frame[4] or "0", 16)))
    return stacks


@functools.cache
def _layout(binary: str) -> tuple[int, list[tuple[int, int, int]]]:
    """The entry point, and each segment's file offset, address and size."""
    text = subprocess.check_output(["readelf", "-lW", binary], text=True)
    rows = [line.split() for line in text.splitlines()]
    return (next(int(row[2], 16) for row in rows if row[:2] == ["Entry", "point"]),
            [(int(row[1], 16), int(row[2], 16), int(row[4], 16)) for row in rows
             if row[:1] == ["LOAD"]])


def _elf_address(frame: Frame) -> int:
    return next((frame.offset - offset + address for offset, address, size
                 in _layout(frame.binary)[1] if 0 <= frame.offset - offset < size), -1)


def reaches_its_entry(stack: list[Frame]) -> bool:
    last = stack[-1]
    return bool(last.binary) and (
        last.name in THREAD_ENTRIES
        or 0 <= _elf_address(last) - _layout(last.binary)[0] < LONGEST_ENTRY)


def differences(ours: dict[str, list[Frame]], theirs: dict[str, list[Frame]]) -> dict[str, int]:
    """The number of stacks for each way in which the two can compare."""
    def verdict(own: list[Frame], other: list[Frame]) -> str:
        mine = [frame.address for frame in own if not frame.name.startswith("[unfinished")]
        perfs = [frame.address for frame in other]
        if mine == perfs:
            return "the same"
        if other and reaches_its_entry(other) and not reaches_its_entry(own):
            return "ONLY PERF'S IS WHOLE"
        if mine[:len(perfs)] == perfs:
            return "perf's ends sooner"
        if reaches_its_entry(own) and not reaches_its_entry(other):
            return "perf's goes astray, and ours is whole"
        rest = iter(mine)
        if reaches_its_entry(own) and all(address in rest for address in perfs):
            return "perf's skips a caller"
        return "perf's has more beyond the copy" if perfs[:len(mine)] == mine else "UNEXPLAINED"

    return collections.Counter(verdict(stack, theirs.get(key, [])) for key, stack in ours.items())


def check_inlined_calls(stacks: dict[str, list[Frame]], binary: Path, dwarf: Path) -> int:
    """For unwound stacks whose names are mangled. Returns the number of distinct addresses."""
    found = {}
    for stack in stacks.values():
        names: list[str] = []
        for frame in stack:
            if frame.binary == str(binary):
                found[_elf_address(frame)] = names
            names = [] if frame.binary else [*names, frame.name]
    text = subprocess.run(["llvm-addr2line", "-fi", "--output-style=JSON", "-e", dwarf],
                          input="".join(f"{address:#x}\n" for address in found), text=True,
                          capture_output=True, check=True).stdout
    for (address, names), line in zip(found.items(), text.splitlines(), strict=True):
        expected = [call["FunctionName"] for call in json.loads(line)["Symbol"][:-1]]
        if names != expected:
            raise Failure(f"at {address:#x} of {binary}, perfx has the inlined calls {names}",
                          f"llvm-addr2line has {expected}")
    return len(found)
