# SPDX-License-Identifier: GPL-2.0
"""Writes jitdump files for the tests, by Linux's jitdump-specification.txt."""

import struct

from perf_data import Recording

CODE, PATH = 0x7000_0000, "/run/jit-10.dump"


class Dump:
    def __init__(self, order="<", pid=10, created=0, counter=False, v8=False):
        self.order, self.pid, self.loads = order, pid, 0
        self.data = self.pack("6I2Q", 0x4a695444, 1, 40, 62, 0xdeadbeef * v8, pid, created, counter)

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def add(self, kind, time, body):
        self.data += self.pack("IIQ", kind, 16 + len(body), time) + body

    def load(self, time, address, name, size=0x100, pid=None, with_code=True):
        """Returns the function's index."""
        self.loads += 1
        self.add(0, time, self.pack("II4Q", pid or self.pid, 1, address, address, size, self.loads)
                 + name.encode() + b"\0" + b"\x90" * size * with_code)
        return self.loads

    def move(self, time, index, old, new, size=0x100):
        self.add(1, time, self.pack("II5Q", self.pid, 1, new, old, new, size, index))

    def lines(self, address, *entries):
        """Each entry is an offset, a line and a file."""
        self.add(2, 0, self.pack("QQ", address, len(entries)) + b"".join(
            self.pack("QII", address + offset, line, 0) + file + b"\0"
            for offset, line, file in entries))


def store(recording, dump, readings=(), original_size=None, path=PATH):
    """As perfx's recorder does for process 10, in a zstd frame of one uncompressed block."""
    frame = (b"\x28\xb5\x2f\xfd\xa0" + struct.pack("<I", len(dump.data))
             + (len(dump.data) << 3 | 1).to_bytes(3, "little") + dump.data)
    part = (recording.pack("I", len(readings)) + b"".join(map(recording.words, readings))
            + recording.pack("Ii", 1, 10) + recording.string(path)
            + recording.words([0, original_size or len(dump.data), 0, len(frame)]) + frame)
    recording.extras()
    recording.features[200] += recording.pack("IQ", 10, len(part)) + part


def with_every_record(order="<"):
    dump = Dump(order)
    dump.lines(CODE, (0, 1, b"a.js"), (8, 2, b"\xff"))
    dump.add(4, 0, bytes(24))
    dump.move(2, dump.load(1, CODE, "moved", 16), CODE, CODE + 32, 16)
    dump.load(3, CODE + 8, "later", 16, with_code=False)
    dump.load(4, CODE + 64, "of a child", 16, pid=11)
    dump.add(3, 5, b"")
    return dump


def with_a_stored_dump(order="<"):
    recording = Recording(order=order)
    recording.mmap(10, 0x1000, 0x1000, PATH)
    recording.fork(11, 10)
    for offset in (0, 8, 32, 64):
        recording.sample(CODE + offset, 10 + offset // 64)
    store(recording, with_every_record(order), [(10**9, 0, 1), (2 * 10**9, 10**6, 2)])
    return recording
