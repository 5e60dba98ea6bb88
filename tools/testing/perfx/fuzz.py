# SPDX-License-Identifier: GPL-2.0
"""fuzz.py BUILD_DIRECTORY MINUTES: seed the fuzzer's corpus, and run it."""

import os
import random
import sys
from pathlib import Path

import perf_data
import spe_data

# fuzz/recording.cpp picks a command by the input's size.
COMMANDS = 18
LARGEST = 16384
SHARED = Path(__file__).resolve().parents[4] / "shared"


def with_spe(order):
    rng = random.Random(1)
    recording = spe_data.SpeRecording(midrs={0: spe_data.N1, 1: spe_data.HIP12}, order=order)
    recording.comm(10, "traced")
    recording.mmap(10, 0, 1 << 47, "/dev/shm/all", shared=True, inode=(1, 2, 3, 0))
    recording.switch(2 * 10**9 + 5, (10, 10), (10, 11))
    for cpu in 0, 1:
        recording.trace(b"".join(
            spe_data.in_any_shape(rng, spe_data.random_fields(rng, 2 * 10**9 + i)
                                  | ({"tid": None} if i % 3 else {"phys": 0x1000 + 8 * cpu}))
            for i in range(20)), cpu)
    return recording


def seeds():
    for order in "<>":
        for kind in (None, perf_data.COMPRESSED, perf_data.COMPRESSED2):
            recording = perf_data.with_every_field(order, simd=True)
            if kind:
                recording.compress(kind)
            yield from (recording.file(), recording.pipe(), recording.file(finished=False))
        yield perf_data.with_shared_pages(order).file()
        yield from (with_spe(order).file(), with_spe(order).pipe())
    for path in sorted(SHARED.glob("recordings/*/*")):
        if path.read_bytes().startswith(b"PERFILE2"):
            yield path.read_bytes()[:LARGEST - COMMANDS]


def main(directory, minutes):
    # What it finds, and the sanitizer's reports from child processes, land where it runs.
    os.chdir(directory)
    corpus = Path("corpus")
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(seeds()):
        for extra in range(COMMANDS):
            (corpus / f"seed-{number}-{extra}").write_bytes(seed + bytes(extra))
    # A large quarantine makes each fork slow, and the entropic schedule each run.
    # libtraceevent leaks on a damaged format, and the commands exit anyway.
    os.environ.setdefault("ASAN_OPTIONS",
                          "quarantine_size_mb=8:malloc_context_size=2:detect_leaks=0")
    os.execv("./fuzz_recording", [
        "fuzz_recording", corpus, f"-max_total_time={int(float(minutes) * 60)}",
        f"-max_len={LARGEST}", "-timeout=10", "-malloc_limit_mb=512", "-detect_leaks=0",
        "-entropic=0", "-close_fd_mask=3", "-print_final_stats=1"])


if __name__ == "__main__":
    main(*sys.argv[1:])
