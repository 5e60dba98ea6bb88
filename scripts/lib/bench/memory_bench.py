# SPDX-License-Identifier: GPL-2.0
"""How fast the reports on memory accesses are beside upstream perf, on SPE and PEBS data."""

import random
import re
import statistics
import struct
from pathlib import Path
from typing import Iterable

from lib import cache
from lib.bench.timing import (ROUNDS, SAMPLES, SHARED, Command, digest, generated, peak_mb, seconds,
                              verdict, with_output)
from lib.steps import Failure

SCRIPT = "script --itrace=M -F comm,tid,cpu,time,ip,sym,addr,phys_addr,weight"
BY_SYMBOL = "report --itrace=M --stdio -s sym"
# The data, the command, the least ratio and the most MB.
RACES = (("spe", BY_SYMBOL, 15, 100), ("spe", SCRIPT, 5, 200),
         ("spe", "mem report --stdio", 20, 600), ("pebs", "mem report --stdio", 20, 600),
         ("spe", "c2c report --stdio -d peer", 50, 300), ("pebs", "c2c report --stdio", 50, 300))
# perf takes longer than this for some commands, and is then timed by its one checked run.
SLOW_SECONDS = 10
C2C_TOTALS = (b"Load Operations", b"Store Operations", b"Load Local HITM", b"Load HIT Local Peer")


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


def _with_mixed_lengths(path: Path) -> Path:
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


def _answer(options: str, lines: Iterable[bytes]) -> object:
    if options.startswith("c2c"):
        pairs = (map(bytes.strip, line.split(b":", 1)) for line in lines if b":" in line)
        return {name: count for name, count in pairs if name in C2C_TOTALS and count != b"0"}

    def without_branches() -> Iterable[bytes]:
        # perf's `mem report` has a table of those too.
        is_shown = True
        for line in lines:
            if line.startswith(b"# Samples:"):
                is_shown = not re.search(b"'branch", line)
            if is_shown:
                yield line

    return digest(without_branches(), in_order=options.startswith("script"))


def _command(tool: Path, options: str, path: Path) -> Command:
    return [tool, *options.split(), "-f", "-i", path]


def _median(command: Command) -> float:
    return statistics.median(seconds(command) for _ in range(2 * ROUNDS + 1))


def _race(perfx: Path, perf: Path, kind: str, options: str, least: int, most_mb: int) -> None:
    ours, theirs = (_command(tool, options, generated(kind, SAMPLES)) for tool in (perfx, perf))
    answer, _ = with_output(ours, lambda lines: _answer(options, lines))
    expected, usage = with_output(theirs, lambda lines: _answer(options, lines))
    if answer != expected:
        raise Failure(f"perfx and perf disagree on `{' '.join(map(str, ours[1:]))}`",
                      "compare the two")
    other = usage.ru_utime if usage.ru_utime > SLOW_SECONDS else statistics.median(
        seconds(theirs) for _ in range(ROUNDS))
    own, peak = _median(ours), peak_mb(ours)
    print(f"  {kind:5}{options[:34]:35}{own:7.3f}{other:8.2f}{other / own:7.1f}{peak:7.0f}"
          f"{usage.ru_maxrss / 1000:7.0f}   {least} times: {verdict(other / own >= least)}; "
          f"{most_mb} MB: {verdict(peak <= most_mb)}", flush=True)


def _shapes_and_sizes(perfx: Path) -> None:
    even = generated("spe", SAMPLES)
    mixed, large = _with_mixed_lengths(even), generated("spe", 10 * SAMPLES)
    print(f"\nperfx alone on SPE\n\n  {'':35}{'64 B':>7}{'mixed':>7}{'ratio':>7}"
          f"{'10 times the records':>26}   target")
    for options in (options for kind, options, _, _ in RACES if kind == "spe"):
        commands = [_command(perfx, options, path) for path in (even, mixed, large)]
        first, second = (with_output(command, lambda lines: _answer(options, lines))[0]
                         for command in commands[:2])
        if first != second:
            raise Failure(f"`{options}` differs on records of mixed length", "compare the two")
        rounds = [[seconds(command) for command in commands[:2]] for _ in range(2 * ROUNDS + 1)]
        usual, uneven = (statistics.median(times) for times in zip(*rounds))
        longer = min(seconds(commands[2]) for _ in range(2))
        print(f"  {options[:34]:35}{usual:7.3f}{uneven:7.3f}{uneven / usual:7.2f}"
              f"{longer / usual:10.1f} times{peak_mb(commands[2]):7.0f} MB   "
              f"within a fifth: {verdict(uneven <= 1.2 * usual)}", flush=True)

    read = _median(["dd", f"if={large}", "bs=128K"])
    decoded = _median([perfx, "report", "--stats", "--itrace=i", "--jobs", "1", "-i", large])
    size = large.stat().st_size / 1e9
    print(f"\n  One thread decodes and counts {size / decoded:.2f} GB/s, and reads the file at "
          f"{size / read:.2f} GB/s.")


def speed(perfx: Path, perf: Path) -> None:
    if not SHARED.is_dir():
        print(f"\nThe reports on memory accesses are measured with the generator in {SHARED}.")
        return
    print(f"\n{SAMPLES} generated records; median seconds and peak MB\n")
    print(f"  {'':40}{'perfx':>7}{'perf':>8}{'ratio':>7}{'perfx':>7}{'perf':>7}   targets")
    for race in RACES:
        _race(perfx, perf, *race)
    _shapes_and_sizes(perfx)
