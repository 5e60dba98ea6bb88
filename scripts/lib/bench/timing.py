# SPDX-License-Identifier: GPL-2.0
"""What the benchmarks of the reading commands share."""

import hashlib
import os
import resource
import subprocess
import time
from pathlib import Path
from typing import Callable, Iterable, Sequence

from lib import cache
from lib.cache import REPO
from lib.steps import Failure, Step

SHARED = REPO.parent / "shared"
SAMPLES = 2_000_000
ROUNDS = 5
Command = Sequence[str | Path]


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def generated(kind: str, samples: int) -> Path:
    generator = SHARED / "tools/make-recording"

    def write(into: Path) -> None:
        with Step(f"generating {samples} samples") as step:
            step.run([generator, kind, into / "perf.data", "--samples", str(samples)])

    return cache.entry("recordings", cache.key(generator.read_bytes(), kind, str(samples)),
                       write) / "perf.data"


def seconds(command: Command) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start


def peak_mb(command: Command) -> float:
    done = subprocess.run(["time", "-f", "%M", *command], check=True, stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE)
    return int(done.stderr.split()[-1]) / 1000


def digest(lines: Iterable[bytes], in_order: bool) -> object:
    """Of the lines but for spacing and comments. None if there are none."""
    count, ordered, unordered = 0, hashlib.sha256(), 0
    for line in lines:
        line = b" ".join(line.split())
        if line and not line.startswith(b"#"):
            count += 1
            if in_order:
                ordered.update(line + b"\n")
            unordered += hash(line)
    return (count, ordered.digest() if in_order else b"%d" % unordered) if count else None


def with_output(command: Command, read: Callable[[Iterable[bytes]], object]
                ) -> tuple[object, resource.struct_rusage]:
    """What @read makes of the lines, and what the command used."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                          bufsize=1 << 20) as child:
        result = read(child.stdout or ())
        _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode or not result:
        raise Failure(f"`{' '.join(map(str, command))}` failed", "run it to see why")
    return result, usage
