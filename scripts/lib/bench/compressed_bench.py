# SPDX-License-Identifier: GPL-2.0
"""What it costs to read a compressed recording, and what damage to one costs."""

import dataclasses
import json
import random
import statistics
import struct
import subprocess
import tempfile
from pathlib import Path

from lib.bench.timing import (ROUNDS, SAMPLES, Command, digest, generated, peak_mb, seconds,
                              verdict, with_output)
from lib.cache import REPO
from lib.steps import Failure, Step

COMPRESSED, COMPRESSED2, COMPRESSION_SECTION = 81, 83, 27
DAMAGE_TRIALS = 20
BLOCK = 4096
REPORT = ("report", "--stdio", "-s", "sym")
# It touches pages in a random order, so that the addresses do not compress too well.
FAULTS = f"""
import mmap, random
pages = list(range(0, 1 << 26, 4096))
for _ in range({SAMPLES} // len(pages)):
    random.shuffle(pages)
    with mmap.mmap(-1, 1 << 26, mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        for at in pages:
            memory[at] = 1
"""


@dataclasses.dataclass
class Twins:
    title: str
    plain: Path
    packed: Path
    is_ours: bool


def _data_section(data: bytes) -> range:
    start, size = struct.unpack_from("<QQ", data, 40)
    return range(start, start + size)


def _with_records(data: bytes, records: bytes) -> bytes:
    """The same recording with other records, and with the section that says they are compressed."""
    old, present = _data_section(data), int.from_bytes(data[72:104], "little")
    sections = {COMPRESSION_SECTION: struct.pack("<5I", 0, 1, 1, 1, 1 << 16)}
    for index, number in enumerate(bit for bit in range(256) if present >> bit & 1):
        offset, size = struct.unpack_from("<QQ", data, old.stop + 16 * index)
        sections[number] = data[offset:offset + size]
    table, at = b"", old.start + len(records) + 16 * len(sections)
    for number in sorted(sections):
        table += struct.pack("<QQ", at, len(sections[number]))
        at += len(sections[number])
    return b"".join([data[:48], struct.pack("<Q", len(records)), data[56:72],
                     (present | 1 << COMPRESSION_SECTION).to_bytes(32, "little"),
                     data[104:old.start], records, table, *map(sections.__getitem__,
                                                               sorted(sections))])


def _unpacked(data: bytes) -> bytes:
    """By zstd's own program. The plain records come first, as they tell what was running."""
    section = _data_section(data)
    at, plain, packed = section.start, [], []
    while at < section.stop:
        kind, _, size = struct.unpack_from("<IHH", data, at)
        if kind == COMPRESSED:
            packed.append(data[at + 8:at + size])
        elif kind == COMPRESSED2:
            packed.append(data[at + 16:at + 16 + struct.unpack_from("<Q", data, at + 8)[0]])
        else:
            plain.append(data[at:at + size])
        at += size
    # The last frame is open, so an empty last block is added to end it.
    done = subprocess.run(["zstd", "-dc"], input=b"".join([*packed, b"\1\0\0"]),
                          capture_output=True)
    return _with_records(data, b"".join([*plain, done.stdout]))


def _recorded(title: str, tool: Path, directory: Path, is_ours: bool) -> Twins:
    name = "ours" if is_ours else "perf's"
    twins = Twins(title, directory / f"{name}.plain", directory / name, is_ours)
    with Step(f"recording page faults with {tool.name}") as step:
        step.run([tool, "record", "-z", "-N", "-e", "minor-faults:u", "-c", "1", "-d", "-m", "16M",
                  "-o", twins.packed, "python3", "-c", FAULTS])
    twins.plain.write_bytes(_unpacked(twins.packed.read_bytes()))
    return twins


def _repacked(perfx: Path, directory: Path) -> Twins:
    twins = Twins("generated PEBS, by perfx's compressor", generated("pebs", SAMPLES),
                  directory / "pebs", True)
    program = directory / "compress_records"
    with Step("building the compressor") as step:
        step.run(["g++", "-std=c++20", "-O1", f"-I{REPO}/tools/perfx", f"-I{REPO}/include/uapi",
                  Path(__file__).with_name("compress_records.cpp"), "-o", program,
                  *(perfx.parent / f"objects/lib{name}.a"
                    for name in ("perfdata", "model", "base")),
                  "-lfmt", "-lzstd", "-ldeflate", "-pthread"])
    twins.packed.write_bytes(_with_records(twins.plain.read_bytes(),
                                           subprocess.check_output([program, twins.plain])))
    return twins


def _check(perfx: Path, perf: Path, twins: Twins) -> None:
    """Samples with the same time may come in either order."""
    fields = ("script", "-f", "--ns", "-F", "comm,tid,time,addr,ip", "-i")
    commands: list[Command] = [[perfx, *fields, twins.plain], [perf, *fields, twins.packed],
                               [perfx, *fields, twins.packed],
                               [perfx, *fields, twins.packed, "--jobs", "1"]]
    if len({with_output(command, lambda lines: digest(lines, False))[0]
            for command in commands}) > 1:
        raise Failure(f"the readers of {twins.title} disagree", "compare their `script`")


def _race(perfx: Path, perf: Path, twins: Twins) -> None:
    def report(tool: Path, path: Path) -> Command:
        return [tool, *REPORT, "-f", "-i", path]

    packed, theirs = report(perfx, twins.packed), report(perf, twins.packed)
    commands = [report(perfx, twins.plain), packed]
    rounds = [[seconds(command) for command in commands] for _ in range(2 * ROUNDS + 1)]
    base, own = (statistics.median(times) for times in zip(*rounds))
    shrinks = twins.plain.stat().st_size / twins.packed.stat().st_size
    target = f"   at most 2: {verdict(own <= 2 * base)}" if twins.is_ours else ""
    print(f"  {twins.title:40}{shrinks:8.1f}{base:8.3f}{own:8.3f}{own / base:7.1f}"
          f"{seconds(theirs):7.2f}{peak_mb(packed):6.0f}{target}")


def _samples(perfx: Path, path: Path) -> int:
    result = json.loads(subprocess.run([perfx, "report", "--format", "json", "-s", "comm", "-i",
                                        path], check=True, capture_output=True).stdout)
    return sum(row["samples"] for table in result["tables"] for row in table["rows"])


def _damage(perfx: Path, twins: Twins, scratch: Path) -> None:
    data, rng = twins.packed.read_bytes(), random.Random(1)
    section, whole, shares = _data_section(data), _samples(perfx, twins.plain), []
    for _ in range(DAMAGE_TRIALS):
        at = rng.randrange(section.start + BLOCK, section.stop - BLOCK) // BLOCK * BLOCK
        scratch.write_bytes(data[:at] + bytes(BLOCK) + data[at + BLOCK:])
        shares.append(100 * _samples(perfx, scratch) / whole)
    target = f"   at least 90: {verdict(min(shares) >= 90)}" if twins.is_ours else ""
    print(f"  {twins.title:40}{statistics.mean(shares):8.2f}{min(shares):8.2f}{target}")


def show(perfx: Path, perf: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        cases = [_repacked(perfx, directory),
                 _recorded("page faults, by perfx record -z", perfx, directory, True),
                 _recorded("page faults, by perf record -z", perf, directory, False)]
        for twins in cases:
            _check(perfx, perf, twins)
        print(f"\n`report -s sym` on {SAMPLES:,} compressed samples and on the same ones plain; "
              f"seconds, median of {2 * ROUNDS + 1} (perf: one run)\n")
        print(f"  {'':40}{'shrinks':>8}{'plain':>8}{'-z':>8}{'ratio':>7}{'perf':>7}{'MB':>6}"
              "   target")
        for twins in cases:
            _race(perfx, perf, twins)
        print(f"\nPercent of those samples that are read with {BLOCK} bytes zeroed, in "
              f"{DAMAGE_TRIALS} trials\n\n  {'':40}{'mean':>8}{'least':>8}   target")
        for twins in cases:
            _damage(perfx, twins, directory / "damaged")
