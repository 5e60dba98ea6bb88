# SPDX-License-Identifier: GPL-2.0
"""Writes the records of `record --allocations`, as perfx-recordings.rst describes them."""

from perf_data import ADDR, USUAL, Event, Recording, padded

HEAP, MAPPING, OF_ONE_STACK, UNCERTAIN, UNTRACKED = range(1, 6)


class AllocationRecording(Recording):
    def __init__(self, order="<"):
        super().__init__(Event("page-faults", USUAL | ADDR, type=1, config=2), order=order)

    def entry(self, kind, data):
        self.add(65, padded(b"PERFXALC" + self.pack("II", kind, 1) + data))

    def stack(self, number, frames, pid=10, time=10**15, whole=True):
        self.entry(1, self.pack("IiQII", number, pid, time, whole, len(frames))
                   + self.words(frames))

    def span(self, kind, low, end, first, last, stack=0, pid=10, whole=None):
        """`whole` is the start and the size of a mapping that has been cut."""
        more = [first] * (kind <= MAPPING) + list(whole or (low, end - low)) * (kind == MAPPING)
        self.entry(2, self.pack("IiI", kind, pid, stack)
                   + self.words([first, last, low, end, *more]))

    def complete(self, until=2**64 - 1):
        self.entry(3, self.words([until]))


def with_every_span(order="<"):
    recording = AllocationRecording(order)
    recording.comm(10, "allocator")
    recording.mmap(10, 0x400000, 0x1000, "/missing/maker")
    recording.stack(1, [0x400010, 0x400020], whole=False)
    for kind in range(HEAP, UNTRACKED + 1):
        recording.span(kind, 0x1000 * kind, 0x1000 * kind + 64, 0, 10**15, stack=1)
        recording.sample(addr=0x1000 * kind + 8)
    recording.complete()
    return recording
