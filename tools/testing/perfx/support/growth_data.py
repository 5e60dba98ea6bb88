# SPDX-License-Identifier: GPL-2.0
"""growth_data.py AXIS SIZE DIRECTORY: write a recording that is large along one axis.

The directory gets perf.data and truth.json, which has the totals that a reader must find. It is
also the build-id cache that has the binaries. The number of samples is in proportion to the size.
"""

import collections
import json
import random
import struct
import subprocess
import sys
from pathlib import Path

import perf_data as pd
from oversized_data import CONTENDED, MEMORY

FUNCTIONS = 64
PERIOD = 1000
L1_LOAD, L1_STORE = 0x2 | 0x0a << 5 | 0x2 << 19, 0x4 | 0x0a << 5 | 0x1 << 19
SHARED_LINES = 8
MAPPING_SIZE = 1 << 20
FIRST_PID = 1000


class Scene:
    """Processes that run small libraries, and that contend for a few lines of one segment."""

    def __init__(self, directory, fields=0, cpus=8):
        self.cache, self.cpus = directory / ".build-id/ab", cpus
        self.rng = random.Random(1)
        self.recording = pd.Recording(pd.Event("mem-loads", MEMORY | fields, type=4))
        self.recording.features[7] = struct.pack("<II", cpus, cpus)
        self.recording.nodes({0: f"0-{cpus - 1}"})
        self.recording.comm(1, "init")
        self.truth = {"functions": collections.Counter(), "loads": 0, "stores": 0, "hits": 0}
        self.next_address = 0x7e0000000000
        self.cache.mkdir(parents=True)
        self.image, self.offsets = self.compile(directory / "template.so")

    @staticmethod
    def compile(path):
        source = "".join(f"int fn_{n}(int *p) {{ return p[{n}] * p[{n + 1}] + p[{n + 2}]; }}\n"
                         for n in range(FUNCTIONS))
        subprocess.run(["gcc", "-g", "-shared", "-fPIC", "-Wl,--build-id=0x" + "ab" * 20, "-o",
                        path, "-xc", "-"], input=source, text=True, check=True)
        rows = map(str.split, subprocess.check_output(["nm", path], text=True).splitlines())
        found = {row[2]: int(row[0], 16) for row in rows if row[-1].startswith("fn_")}
        return path.read_bytes(), [found[f"fn_{n}"] for n in range(FUNCTIONS)]

    def library(self, number):
        """The path of a copy that has a build id of its own."""
        build_id = b"\xab" * 16 + struct.pack("<I", number)
        (self.cache / build_id[1:].hex()).write_bytes(self.image.replace(b"\xab" * 20, build_id))
        self.recording.build_id(f"/lib{number}.so", build_id)
        return f"/lib{number}.so"

    def map(self, pid, path, **how):
        """Every mapping has an address of its own, as with ASLR."""
        self.next_address += 2 * MAPPING_SIZE
        self.recording.mmap(pid, self.next_address, MAPPING_SIZE, path, **how)
        return self.next_address

    def process(self, pid, library):
        """Returns the addresses of its code, its private memory and the segment."""
        self.recording.fork(pid, 1)
        self.recording.comm(pid, f"job-{pid % 100}", execs=True)
        return (self.map(pid, library), self.map(pid, "//anon", protection=3),
                self.map(pid, "/dev/shm/queue", protection=3, shared=True, inode=(0, 24, 7, 1)))

    def sample(self, pid, places, tid=None, cpu=None, time=None, callers=None):
        """A quarter of the samples are of the shared lines, and half of those are hits."""
        code, private, shared = places
        bits, tid = self.rng.getrandbits(40), tid or pid
        function, source = bits % FUNCTIONS, L1_STORE if bits & 64 else L1_LOAD
        if bits >> 7 & 3 == 0:
            offset = (bits >> 9) % SHARED_LINES * 64 + tid % 8 * 8
            address, physical = shared + offset, 0x10000000 + offset
            source = CONTENDED if source == L1_LOAD else source
        else:
            address = private + (bits >> 9 & 0xff8)
            physical = (pid << 32) + (address & 0xffffffff)
        self.truth["functions"][f"fn_{function}"] += 1
        self.truth["stores" if source == L1_STORE else "loads"] += 1
        self.truth["hits"] += source == CONTENDED
        ip = code + self.offsets[function] + 4
        chain = [] if callers is None else [len(callers) + 2, pd.CONTEXT_USER, ip, *callers]
        # Recording.sample() would take ten times as long.
        self.recording.records.append(struct.pack(
            f"<IHHQQiiQQQ{len(chain) + 4}Q", pd.SAMPLE, pd.USER, 88 + 8 * len(chain), 100, ip, pid,
            tid, self.recording.tick(time), address, tid % self.cpus if cpu is None else cpu,
            PERIOD, *chain, 20 + (bits >> 32 & 3), source, physical))
        if len(self.recording.records) % 4096 == 0 and time is None:
            self.end_round()

    def end_round(self):
        self.recording.add(68)


def samples(directory, size):
    scene = Scene(directory)
    library = scene.library(0)
    places = [scene.process(FIRST_PID + n, library) for n in range(4)]
    for n in range(size):
        scene.sample(FIRST_PID + n // 64 % 4, places[n // 64 % 4])
    return scene


def stacks(directory, size):
    scene = Scene(directory, pd.CALLCHAIN)
    places = scene.process(FIRST_PID, scene.library(0))
    returns = [places[0] + offset + 8 for offset in scene.offsets]
    for n in range(size):
        # The stacks share their outer frames, and branch four ways at each level.
        scene.sample(FIRST_PID, places,
                     callers=[returns[4 * level + (n >> 2 * level & 3)] for level in range(12)])
    return scene


def processes(directory, size):
    scene = Scene(directory)
    library = scene.library(0)
    for pid in range(FIRST_PID, FIRST_PID + size):
        places = scene.process(pid, library)
        for _ in range(8):
            scene.sample(pid, places)
        scene.recording.exit(pid)
    return scene


def threads(directory, size):
    scene = Scene(directory)
    places = scene.process(FIRST_PID, scene.library(0))
    for tid in range(FIRST_PID + 1, FIRST_PID + 1 + size):
        scene.recording.fork(FIRST_PID, FIRST_PID, tid)
        scene.recording.comm(FIRST_PID, f"thread-{tid}", tid)
        for _ in range(8):
            scene.sample(FIRST_PID, places, tid)
        scene.recording.exit(FIRST_PID, tid)
    return scene


def mappings(directory, size):
    scene = Scene(directory)
    library = scene.library(0)
    shared = scene.process(FIRST_PID, library)[2]
    for _ in range(size // 2):
        places = scene.map(FIRST_PID, library), scene.map(FIRST_PID, "//anon", protection=3), shared
        for _ in range(8):
            scene.sample(FIRST_PID, places)
    return scene


def binaries(directory, size):
    scene = Scene(directory)
    _, private, shared = scene.process(FIRST_PID, scene.library(0))
    for n in range(size):
        places = scene.map(FIRST_PID, scene.library(n + 1)), private, shared
        for _ in range(8):
            scene.sample(FIRST_PID, places)
    return scene


def cpus(directory, size):
    """As a recorder does, each round takes the CPUs' buffers in turn, which overlap in time."""
    scene = Scene(directory, cpus=size)
    places = scene.process(FIRST_PID, scene.library(0))
    for cpu in range(1, size):
        scene.recording.fork(FIRST_PID, FIRST_PID, FIRST_PID + cpu)
    start, step, in_a_round = scene.recording.tick(None), 10_000, 1024
    for first in range(0, 4 * in_a_round, in_a_round):
        for cpu in range(size):
            for n in range(first, first + in_a_round):
                scene.sample(FIRST_PID, places, FIRST_PID + cpu, cpu, start + n * step + cpu)
        scene.end_round()
    return scene


AXES = {axis.__name__: axis
        for axis in (samples, stacks, processes, threads, mappings, binaries, cpus)}


def write(axis, size, directory):
    """Returns the truth."""
    scene = AXES[axis](directory, size)
    (directory / "perf.data").write_bytes(scene.recording.file())
    (directory / "truth.json").write_text(json.dumps(scene.truth))
    return scene.truth


if __name__ == "__main__":
    write(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
