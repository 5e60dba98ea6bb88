# SPDX-License-Identifier: GPL-2.0
"""The recordings on which the reading commands are timed, beyond the generator's own."""

import random
import struct
from pathlib import Path

from lib import cache
from lib.cache import REPO
from lib.steps import Step


def _reshaped(record: bytes, rng: random.Random) -> bytes:
    """Without its padding, and at times with a wider packet, one more, or padding of its own."""
    parts, at = [], 0
    while at < len(record):
        size = 1 + (1 << (record[at] >> 4 & 3)) if record[at] else 1
        if record[at] == 0x52 and rng.random() < 0.25:
            parts.append(b"\x62" + record[at + 1:at + 3] + bytes(2))
        elif record[at]:
            parts.append(record[at:at + size])
        at += size
    if rng.random() < 0.1:
        parts.insert(-1, b"\x20\x9e\x07\x00")
    if rng.random() < 0.1:
        parts.insert(-1, bytes(rng.randrange(1, 8)))
    return b"".join(parts)


def with_mixed_lengths(path: Path) -> Path:
    """The same records. Each buffer keeps its size, so nothing else in the file moves."""
    def write(into: Path) -> None:
        data, rng = bytearray(path.read_bytes()), random.Random(1)
        at, size = struct.unpack_from("<QQ", data, 40)
        end = at + size
        while at < end:
            kind, _, length, bulk = struct.unpack_from("<IHHQ", data, at)
            at += length
            if kind == 71:
                records = (bytes(data[start:start + 64]) for start in range(at, at + bulk, 64))
                data[at:at + bulk] = b"".join(_reshaped(r, rng) for r in records).ljust(bulk, b"\0")
                at += bulk
        (into / "perf.data").write_bytes(data)

    return cache.entry("recordings", cache.key(str(path), Path(__file__).read_bytes()),
                       write) / "perf.data"


def call_chains(perf: Path, directory: Path) -> Path:
    """A compiler, an interpreter and a walk over the file system, with their kernel stacks."""
    work = (f"cd {REPO}/tools/perfx; "
            "g++ -std=c++20 -O2 -I. -S -o /dev/null analysis/baseline/baseline.cpp;"
            "python3 -c 'import json; [json.loads(json.dumps([n, {}])) for n in range(400000)]';"
            "ls -lR /usr/share /usr/include | sort | xz -1 >/dev/null")
    with Step("recording call graphs") as step:
        step.run([perf, "--buildid-dir", directory / "cache", "record", "-g", "-F", "10000", "-e",
                  "cpu-clock", "-o", directory / "perf.data", "sh", "-c", work])
    return directory / "perf.data"
