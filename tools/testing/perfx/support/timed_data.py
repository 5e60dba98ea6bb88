# SPDX-License-Identifier: GPL-2.0
"""Writes recordings of timed accesses, as model/timed_access.h defines them, and of watchpoints."""

from perf_data import ADDR, DATA_SRC, PHYS_ADDR, USUAL, WEIGHT, Event, Recording

FIELDS = USUAL | ADDR | WEIGHT | DATA_SRC | PHYS_ADDR
TICK, START = 250_000, 2 * 10**9
HEAP, QUEUE = 0x5000_0000, "/dev/shm/queue"
EXACT, INFERRED, OVERWRITTEN, UNREADABLE = 1, 3, 8, 13
# The operation, the lock and "written next". All else in a data source is "not available".
NOTHING, READ, WRITE, UPDATE, ATOMIC = 1 | 1 << 24, 2, 4, 2 | 1 << 59, 6 | 2 << 24
# It is written as a sample of the second event.
NEARBY = 4 | 1 << 24
NOT_AVAILABLE = 0x1e04080020
WATCH_W, WATCH_RW = 2, 3


def with_memory(made):
    """Each process has a heap at the same address, and the queue at its own."""
    made.features[6] = made.string("x86_64")
    for pid in (10, 20):
        made.comm(pid, f"p{pid}")
        made.mmap(pid, HEAP, 1 << 28, "[heap]", protection=3)
        made.mmap(pid, pid << 32, 1 << 20, QUEUE, protection=3, shared=True, inode=(0, 24, 7, 1))
    return made


class Timed:
    """Thread 21 is of process 20, and runs on CPU 1 unless it is told otherwise."""

    def __init__(self, period=TICK, of_cycles=False, order="<"):
        self.period = period
        self.made = with_memory(Recording(
            Event("cycles" if of_cycles else "cpu-clock", FIELDS, int(not of_cycles), period=period,
                  sig_data=int.from_bytes(b"PERFXTIM", "little")),
            Event("nearby-stores", FIELDS, 5, period=1,
                  sig_data=int.from_bytes(b"PERFXSTO", "little")), order=order))

    def run(self, tid, ticks, address=0, kind=NOTHING, width=8, finding=EXACT, **more):
        """A sample at each of `ticks`. The clocks of two threads are a little apart."""
        is_nearby, is_access = kind == NEARBY, kind != NOTHING
        for tick in ticks:
            self.made.sample(**{
                "pid": tid // 10 * 10, "tid": tid, "cpu": tid % 10, "event": int(is_nearby),
                "time": START + tick * self.period + tid * 1000, "addr": address,
                "period": 1 if is_nearby else self.period,
                "weight": self.period * (is_access and not is_nearby),
                "data_src": NOT_AVAILABLE | kind | (width << 52 | finding << 60) * is_access,
                **more})
        return self

    def file(self):
        return self.made.file()


def watched(watchpoints, hits, order="<", ip=0x1000, prepare=None):
    """A watchpoint is its type, address and length. A hit is its thread and its watchpoint."""
    made = with_memory(Recording(*(Event(f"mem:{one[1]:#x}", FIELDS, 5, period=1, watched=one)
                                   for one in watchpoints), order=order))
    if prepare:
        prepare(made)
    for number, (tid, event) in enumerate(hits):
        made.sample(ip, 10, tid, START + number * 7000, event, cpu=tid % 10,
                    addr=watchpoints[event][1], data_src=NOT_AVAILABLE | NOTHING)
    return made


def small_recordings(order):
    yield (Timed(order=order).run(10, range(12), (10 << 32) + 60, ATOMIC, phys=0x703c)
           .run(21, range(12), (20 << 32) + 64, READ).run(21, range(4), 20 << 32, NEARBY))
    yield watched([(WATCH_W, HEAP, 8), (WATCH_RW, HEAP + 8, 8)], [(10, 0), (11, 1)] * 12, order)
