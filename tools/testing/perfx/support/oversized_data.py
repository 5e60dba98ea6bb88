# SPDX-License-Identifier: GPL-2.0
"""oversized_data.py NAME: write that input of scripts/lib/stress/oversized.py, as ./input.

The counts are such that a linear algorithm takes about a second, and a quadratic one minutes.
"""

import os
import random
import struct
import sys
import tarfile
from pathlib import Path

import perf_data as pd
import spe_data
from perf_data import Event, Recording

MANY = 200_000
MEMORY = pd.USUAL | pd.ADDR | pd.WEIGHT | pd.DATA_SRC | pd.PHYS_ADDR
# A load that found its line modified in another core's cache.
CONTENDED = 0x2 | 0x42 << 5 | 0x10 << 19
INPUT = Path("input")


def of_accesses(fields=0):
    recording = Recording(Event("mem-loads", MEMORY | fields, type=4))
    recording.comm(10, "first")
    return recording


def access(recording, **fields):
    recording.sample(**{"addr": 0x2000, "phys": 0x7000, "weight": 9, "data_src": CONTENDED}
                     | fields)


def small():
    recording = of_accesses(pd.CALLCHAIN)
    recording.mmap(10, 0x1000, 0x4000, "/nowhere", shared=True, inode=(0, 24, 7, 1))
    for n in range(8):
        access(recording, cpu=n % 2, chain=[pd.CONTEXT_USER, 0x1000 + n, 0x1800])
    return recording


def with_hole(start, size, end=b""):
    with INPUT.open("wb") as file:
        file.write(start)
        file.seek(size, os.SEEK_CUR)
        file.write(end)
        file.truncate()


def zeros():
    with_hole(b"", 4 << 30)


def hole(size=2 << 30):
    recording = small()
    with_hole(recording.file(finished=False), size, b"".join(recording.records))


def terabyte_hole():
    hole(1 << 40)


def hole_in_a_trace():
    recording = spe_data.SpeRecording().trace(spe_data.record())
    recording.add(71, recording.pack("QQQIiiI", 1 << 30, 0, 0, 0, -1, 0, 0))
    with_hole(recording.pipe(), 1 << 30)


def hole_in_a_section():
    recording = small()
    recording.features[11] = struct.pack("<I", 2**32 - 1)
    data = bytearray(recording.file())
    entry = (recording.data_offset + sum(map(len, recording.records))
             + 16 * list(recording.all_features()).index(11))
    struct.pack_into("<QQ", data, entry, len(data), 250 << 20)
    with_hole(data + recording.features[11], 250 << 20)


def noise():
    return small().file(finished=False) + random.Random(1).randbytes(100 << 20)


def false_headers():
    """Every eighth byte starts what could be a long record."""
    return small().file(finished=False) + b"".join(
        struct.pack("<IHH", kind, 0, 65528) * (1 << 18) for kind in (9, 10, 3, 200))


def gaps():
    recording = small()
    return recording.file(finished=False) + (b"".join(recording.records[-3:]) + b"\xff" * 8) * MANY


def declared_sizes():
    data = bytearray(small().file())
    struct.pack_into("<Q", data, 48, 2**63)
    return data


def declared_counts():
    recording = small()
    for section in (11, 13, 14, 16, 17, 28, 30, 31):
        recording.features[section] = b"\xff" * 64
    recording.features[7] = struct.pack("<II", 2**32 - 1, 2**32 - 1)
    recording.features[22] = recording.words([1, 1, 2**63, 0, 2**63, 2**63])
    recording.extras(page_size=4096, snapshot=[
        pd.Seen(10, 0x1000, 2**62, "/nowhere", (0, 24, 7), [(0x1000, 0x1000, 2**50)]),
        pd.Seen(11, 0x1000, 2**62, "/nowhere", (0, 24, 7), [(0x1000, 0x1000, 2**50)])])
    access(recording, cpu=2**31 - 1, weight=2**64 - 1, period=2**64 - 1, time=2**64 - 1)
    return recording


def nodes():
    recording = small()
    recording.features[7] = struct.pack("<II", 1 << 20, 1 << 20)
    recording.nodes({node: "0-1048575" for node in range(20000)})
    return recording


def bomb():
    recording, zstd = small(), pd.Zstd()
    filler = recording.records[-1] * 100_000
    first, rest = zstd.compress(filler), zstd.compress(filler)
    for packed in [first] + [rest] * 10_000:
        recording.add(pd.COMPRESSED, packed)
    return recording


def threads():
    recording = of_accesses()
    recording.mmap(10, 0x1000, 0x4000, "/nowhere")
    for tid in range(11, MANY):
        recording.fork(10, 10, tid)
        recording.comm(10, f"thread-{tid}", tid)
        access(recording, tid=tid, cpu=tid % 4096)
    return recording


def forks():
    """Each process is the child of the last, and maps one more page."""
    recording = of_accesses()
    for pid in range(11, MANY // 2):
        recording.fork(pid, pid - 1)
        recording.mmap(pid, pid << 12, 0x1000, "/dev/shm/one", shared=True, inode=(0, 24, 7, 1))
        access(recording, pid=pid, ip=pid // 2 << 12, addr=pid << 12)
    return recording


def maps():
    recording = of_accesses()
    for n in range(MANY // 2, 0, -1):
        recording.mmap(10, n << 13, 0x1000, f"/nowhere/{n}", shared=True, inode=(0, 24, n, 1))
        access(recording, ip=n << 13, addr=n << 13, phys=n << 12)
    return recording


def overlapping_maps():
    recording = of_accesses()
    for n in range(MANY):
        recording.mmap(10, n << 12, MANY - n << 13, "/nowhere", offset=n << 13)
        access(recording, ip=n << 11, addr=n << 12)
    return recording


def events():
    count = 65536
    recording = Recording(*(Event(f"event-{n}", MEMORY, config=n) for n in range(count)))
    for n in range(count):
        access(recording, event=n, ip=n)
    return recording


def event_updates():
    """A pipe names its events in records."""
    count = 65536
    recording = Recording(*(Event("", MEMORY, config=n) for n in range(count)))
    recording.all_features = dict
    for n in range(count):
        recording.add(78, recording.words([2, 100 + n]) + pd.name_bytes(f"event-{n}"))
    access(recording)
    return recording.pipe()


def deep_chains():
    """As deep as a record can hold: of one frame, of two, and with every frame different."""
    recording, depth = of_accesses(pd.CALLCHAIN), 8170
    recording.mmap(10, 0, 1 << 40, "/nowhere")
    for n in range(30):
        frames = [0x1000 + (0, frame % 2, frame + (frame < n * 250) * n * depth)[n % 3]
                  for frame in range(depth)]
        access(recording, ip=frames[0], chain=[pd.CONTEXT_USER, *frames])
    return recording


def long_names():
    recording = Recording(Event("e" * (1 << 20), MEMORY, type=4))
    recording.features[3] = recording.string("h" * (8 << 20))
    recording.comm(10, "c" * 4000)
    recording.mmap(10, 0x1000, 0x1000, "/a" * 2000)
    recording.mmap(10, 0x2000, 0x1000, "/" + "b" * 65000)
    recording.mmap(10, 0x100000, 0x100000, "//anon")
    recording.extras(irq_method="kernel", irqs={34: "i" * (1 << 20)})
    names = ["f" * (4 << 20), "_Z1fI" + "P" * (1 << 20) + "iEvv", "_ZN" + "1a" * (1 << 19) + "E",
             "_R" + "Nv" * (1 << 19), "\x1b" * (1 << 20), *map(str, range(2000))]
    jit_map(f"{0x100000 + 16 * n:x} 10 {name}\n" for n, name in enumerate(names))
    for n in range(len(names)):
        access(recording, ip=0x100000 + 16 * n, irq=34 if n < 5 else None)
    for ip in (0x1000, 0x2000):
        access(recording, ip=ip)
    return recording


def jit_map(lines):
    Path("symfs/tmp/perf-10.map").write_text("".join(lines))


def symbols():
    """Each lies inside the one before."""
    recording = of_accesses()
    recording.mmap(10, 0, 1 << 40, "//anon")
    jit_map(f"{n * 16:x} {(5 * MANY - n) * 32:x} f{n}\n" for n in range(5 * MANY))
    for n in range(0, 5 * MANY, 100):
        access(recording, ip=n * 16)
    return recording


def lines():
    recording = of_accesses()
    recording.mmap(10, 0x1000, 1 << 40, "/nowhere")
    for n in range(MANY):
        access(recording, addr=0x10000 + n // 2 * 64, phys=n // 2 * 4096, cpu=n % 2, ip=0x1000 + n)
    return recording


def trace_buffers():
    recording = spe_data.SpeRecording()
    for n in range(MANY // 2):
        recording.trace(spe_data.record(time=2 * 10**9 + n), cpu=n)
    return recording


def trace_without_ends():
    """Each byte could start a record, which then runs on to the longest that there can be."""
    return spe_data.SpeRecording().trace(b"\x01\x9b\xad" * (1 << 20))


def trace_of_alignment():
    """What each packet skips could be the end of a record."""
    return spe_data.SpeRecording().trace(b"\xff" * 16 + (b"\x23\0" + b"\x01" * 14) * MANY + b"\xff")


def tracepoints():
    count = 20000
    recording = Recording(*(Event(f"a:b{n}", pd.USUAL | pd.RAW, type=2, config=n)
                            for n in range(1, count)))
    recording.tracepoints(*(("a", pd.tracepoint_format(n, f"b{n}", [("int n", 8, 4)],
                                                       '"%d", REC->n')) for n in range(1, count)))
    for n in range(1, count):
        recording.sample(event=n - 1, raw=struct.pack("<H6xi", n, n))
    return recording


def member(name, size):
    entry = tarfile.TarInfo(name)
    entry.size = size
    return entry.tobuf(tarfile.GNU_FORMAT)


def packed_recording():
    data = small().file()
    return member("perf.data", len(data)) + pd.padded(data, 512)


def archive_of_many():
    return packed_recording() + b"".join(member(f"symfs/{n}", 0) for n in range(MANY)) + bytes(1024)


def archive_with_hole():
    with_hole(packed_recording() + member("ignored", 4 << 30), (4 << 30) + 1024)


def archive_bomb():
    """64 GiB, in members that are each below the limit. A frame is written block by block."""
    def block(kind, size, content):
        return (size << 3 | kind << 1).to_bytes(3, "little") + content

    def stored(data):
        return block(0, len(data), data)

    half_a_gib = block(1, 1 << 17, b"\0") * 4096
    return b"\x28\xb5\x2f\xfd\0\x38" + stored(packed_recording()) + b"".join(
        stored(member(f"ignored-{n}", 1 << 29)) + half_a_gib for n in range(128))


def sysfs():
    """A machine with 8,192 CPUs, 2,000 PMUs, one of them with 5,000 events, and 4,096 devices."""
    files = {"devices/system/cpu/online": "0-8191"}
    for n in range(2000):
        pmu = f"bus/event_source/devices/uncore_box_{n}"
        files |= {f"{pmu}/type": 1000 + n, f"{pmu}/cpumask": 0, f"{pmu}/events/e0": "config=1"}
    files |= {f"{pmu}/events/e{n}": f"config={n}" for n in range(5000)}
    for n in range(4096):
        files[f"bus/pci/devices/0000:{n >> 5:02x}:{n & 31:02x}.0/vendor"] = "0x8086"
    for name, text in files.items():
        (INPUT / name).parent.mkdir(parents=True, exist_ok=True)
        (INPUT / name).write_text(f"{text}\n")


def main(name):
    Path("symfs/tmp").mkdir(parents=True, exist_ok=True)
    made = globals()[name]()
    if made is not None:
        INPUT.write_bytes(made.file() if isinstance(made, Recording) else made)


if __name__ == "__main__":
    main(*sys.argv[1:])
