# SPDX-License-Identifier: GPL-2.0
"""Writes Arm SPE packets, and recordings of them. It shares no code with the tool."""

import struct

from perf_data import CPU, IDENTIFIER, IP, TID, TIME, Event, Recording, padded

N1, AMPERE, HIP12, UNKNOWN = 0x410fd0c0, 0xc00fac40, 0x480fd060, 0x000f0510
PMU = 900
LOAD, STORE, BRANCH, OTHER = b"\x49\x00", b"\x49\x01", b"\x4a\x01", b"\x48\x00"
L1, L1_MISS, TLB, TLB_MISS, LLC, LLC_MISS, REMOTE = (1 << bit for bit in (2, 3, 4, 5, 8, 9, 10))
NON_SECURE = 1 << 63
ADDRESS_BITS = (1 << 56) - 1


def sized(header, value, size):
    """An events or data-source packet."""
    return bytes([header | (size.bit_length() - 1) << 4]) + value.to_bytes(size, "little")


def packets(pc=0x1000, op=LOAD, time=2 * 10**9, tid=10, events=L1, virt=0x2000, phys=None, total=9,
            issue=2, xlat=1, source=None, target=0x1004, level=0, extended=False, events_size=2):
    """One record's, in the order of a Neoverse. None leaves one out."""
    def indexed(header, layout, value):
        return b"" if value is None else b"\x20" * extended + struct.pack(layout, header, value)

    found = [indexed(0xb0, "<BQ", pc & ADDRESS_BITS | NON_SECURE | level << 61),
             b"" if tid is None else struct.pack("<BI", 0x65, tid), op,
             sized(0x42, events, events_size), indexed(0x99, "<BH", issue),
             indexed(0x98, "<BH", total)]
    if op in (LOAD, STORE):
        found += [indexed(0xb2, "<BQ", virt), indexed(0x9a, "<BH", xlat),
                  indexed(0xb3, "<BQ", phys and phys | NON_SECURE),
                  b"" if source is None else sized(0x43, source, 1 + extended)]
    elif op == BRANCH:
        found.append(indexed(0xb1, "<BQ", target | NON_SECURE))
    return [*filter(None, found), b"\x01" if time is None else struct.pack("<BQ", 0x71, time)]


def record(**fields):
    return b"".join(packets(**fields))


class SpeRecording(Recording):
    """`midrs`, by CPU, makes the metadata of version 2. `clock` is what TIME_CONV holds."""

    def __init__(self, midr=N1, midrs=None, clock=(0, 1, 0), short=None, order="<", config=3):
        fields = IDENTIFIER | IP | TID | TIME | CPU
        super().__init__(Event("arm_spe_0//", fields, type=PMU, config=config), order=order)
        self.features[9] = self.string(f"{midr:#018x}")
        if clock:
            self.add(79, self.words([*clock, *(short or (0, 0))]) + bytes([1, bool(short)])
                     + bytes(6))
        words = [PMU, 1]
        if midrs:
            words = [2, 4, PMU, len(midrs)]
            for cpu, own in midrs.items():
                words += [0x1010101010101010, cpu, 4, own, PMU, 1024, 0]
        self.add(70, self.pack("II", 4, 0) + self.words(words))

    def trace(self, data, cpu=0, tid=-1):
        data = padded(data)
        self.records.append(self.record(71, self.pack("QQQIiiI", len(data), 0, 0, max(cpu, 0), tid,
                                                      cpu, 0)) + data)
        return self

    def switch(self, time, own, other=None, out=True, cpu=0):
        """Each thread is its pid and tid. Without `other`, it is a thread's own record."""
        self.add(15 if other else 14, self.pack("ii", *other) if other else b"", out << 13)
        trailer = self.pack("iiQIIQ", *own, time, cpu, 0, 100)
        last = self.records.pop()
        self.records.append(last[:6] + self.pack("H", len(last) + len(trailer)) + last[8:]
                            + trailer)

    def aux(self, flags):
        self.side_band(11, self.words([0, 64, flags]))


def random_fields(rng, time, ops=(LOAD, LOAD, STORE, BRANCH, OTHER)):
    return {"pc": rng.randrange(1 << 46), "op": rng.choice(ops), "time": time,
            "tid": rng.choice((10, 11, 20)), "events": rng.getrandbits(11) & ~0x80,
            "virt": rng.randrange(1, 1 << 47), "total": rng.randrange(4096),
            "phys": rng.choice((None, rng.randrange(1, 1 << 44))),
            "source": rng.choice((0, 8, 9, 10, 11, 12, 13, 14)),
            "extended": rng.random() < 0.1, "events_size": rng.choice((2, 2, 2, 4, 8))}


def in_any_shape(rng, fields):
    """With padding anywhere, and now and then in another order."""
    *body, end = packets(**fields)
    if rng.random() < 0.05:
        rng.shuffle(body)
    return b"".join(packet + bytes(rng.randrange(40) if rng.random() < 0.04 else 0)
                    for packet in [*body, end])
