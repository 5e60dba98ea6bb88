# SPDX-License-Identifier: GPL-2.0
"""How many samples a reader recovers from recordings with a zeroed block."""

import collections
import csv
import dataclasses
import random
import struct
import subprocess
import tempfile
from pathlib import Path
from typing import Iterator

BLOCK = 512
SAMPLE, TRACING_DATA, AUXTRACE, COMPRESSED, COMPRESSED2 = 9, 66, 71, 81, 83


@dataclasses.dataclass
class Recovery:
    untouched: int = 0
    recovered: int = 0
    # Lines that the intact file does not have.
    altered: int = 0


def _records(data: bytes) -> Iterator[tuple[int, int, int]]:
    """The type, start and end of each record of a little-endian recording."""
    at, end = 16, len(data)
    if struct.unpack_from("<Q", data, 8)[0] != 16:
        at, size = struct.unpack_from("<QQ", data, 40)
        end = at + size
    while at < end:
        kind, _, size = struct.unpack_from("<IHH", data, at)
        if kind in (TRACING_DATA, AUXTRACE):
            size += struct.unpack_from("<Q" if kind == AUXTRACE else "<I", data, at + 8)[0]
        yield kind, at, at + size
        at += size


def recordings(shared: Path) -> list[Path]:
    """The uncompressed ones that have samples."""
    with (shared / "recordings/expected.tsv").open() as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if row["samples"] != "0"]
    paths = [shared / "recordings" / row["file"] for row in rows]
    return [path for path in paths if not any(
        kind in (COMPRESSED, COMPRESSED2) for kind, *_ in _records(path.read_bytes()))]


def _samples(program: Path, data: bytes, path: Path) -> collections.Counter[bytes]:
    path.write_bytes(data)
    done = subprocess.run([program, "script", "-f", "-i", path, "--no-itrace", "-G", "--ns", "-F",
                           "tid,time,ip"], capture_output=True, stdin=subprocess.DEVNULL)
    return collections.Counter(done.stdout.splitlines())


def recovery(program: Path, paths: list[Path], trials: int) -> Recovery:
    """A sample counts as untouched if none of its own bytes was zeroed."""
    rng, result = random.Random(1), Recovery()
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory) / "perf.data"
        for path in paths:
            data = path.read_bytes()
            records = list(_records(data))
            samples = [(start, end) for kind, start, end in records if kind == SAMPLE]
            intact = _samples(program, data, scratch)
            # A record with a group's totals stands for several lines.
            each = max(1, intact.total() // len(samples))
            for _ in range(trials):
                at = rng.randrange(records[0][1], records[-1][2] - BLOCK)
                found = _samples(program, data[:at] + bytes(BLOCK) + data[at + BLOCK:], scratch)
                untouched = sum(end <= at or start >= at + BLOCK for start, end in samples)
                result.untouched += untouched
                result.recovered += min((found & intact).total() // each, untouched)
                result.altered += (found - intact).total()
    return result
