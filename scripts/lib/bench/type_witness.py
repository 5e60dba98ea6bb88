# SPDX-License-Identifier: GPL-2.0
"""Judges the types that instructions get by the memory that Valgrind sees them touch.

The program is typed_shapes.c, linked statically. It takes each kind of struct from an arena of its
own, so an address tells the true type and offset. The recording has no data addresses.
"""

import re
import struct
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable


@dataclass
class Verdict:
    # Those that touch an arena.
    accesses: int = 0
    right: int = 0
    # Each is an instruction's address, the answer and the truth.
    wrong: list[tuple[str, str, str]] = field(default_factory=list)


def _recording(program: Path, addresses: list[int]) -> bytes:
    """A pipe of one cpu-clock event, whose samples have an address and a thread."""
    def record(kind: int, body: bytes) -> bytes:
        body += bytes(-len(body) % 8)
        return struct.pack("<IHH", kind, 2, 8 + len(body)) + body

    headers = subprocess.check_output(["readelf", "-lW", program], text=True)
    offset, start, size = (int(word, 16) for word in re.findall(
        r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", headers)[0])
    attr = struct.pack("<IIQQQ", 1, 128, 0, 1, 3).ljust(128, b"\0")
    return (b"PERFILE2" + struct.pack("<Q", 16) + record(64, attr + struct.pack("<Q", 1))
            + record(1, struct.pack("<iiQQQ", 1, 1, start, size, offset) + bytes(program) + b"\0")
            + b"".join(record(9, struct.pack("<Qii", one, 1, 1)) for one in addresses))


def judge(program: Path, type_offsets: Callable[[Path], str]) -> Verdict:
    """@type_offsets gives a line for each sample of a recording, as the sort key typeoff has it."""
    done = subprocess.run(["valgrind", "-q", "--tool=lackey", "--trace-mem=yes", program],
                          check=True, capture_output=True, text=True)
    rows = [line.split(";") for line in done.stdout.splitlines()]
    arenas = [(row[1], int(row[2]), int(row[3]), int(row[4])) for row in rows if row[0] == "arena"]
    parts = {(row[1], row[2]): int(row[3]) for row in rows if row[0] == "part"}

    touches, instruction = [], 0
    for kind, digits in re.findall(r"^ ?([ILSM]) +(\w+),", done.stderr, re.M):
        address = int(digits, 16)
        if kind == "I":
            instruction = address
            continue
        touches += [(instruction, name, (address - start) % size)
                    for name, start, size, length in arenas if 0 <= address - start < length]
    recording = program.with_suffix(".data")
    recording.write_bytes(_recording(program, [touch[0] for touch in touches]))

    verdict = Verdict(len(touches))
    for (instruction, name, offset), text in zip(touches, type_offsets(recording).splitlines(),
                                                 strict=True):
        # A scalar, or no type at all, is neither right nor wrong about the struct.
        if not (answer := re.match(r" *(struct \w+) \+(\w+)", text)):
            continue
        start = 0 if answer[1] == name else parts.get((name, answer[1]))
        if start is not None and start + int(answer[2], 16) == offset:
            verdict.right += 1
        else:
            verdict.wrong.append((hex(instruction), text, f"{name} +{offset:#x}"))
    return verdict
