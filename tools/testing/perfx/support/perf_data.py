# SPDX-License-Identifier: GPL-2.0
"""Writes perf.data for the tests. It shares no code with perfx, and upstream perf checks it."""

import ctypes
import dataclasses
import struct

(IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCH_STACK, REGS_USER,
 STACK_USER, WEIGHT, DATA_SRC, IDENTIFIER, TRANSACTION, REGS_INTR, PHYS_ADDR, AUX, CGROUP,
 DATA_PAGE_SIZE, CODE_PAGE_SIZE, WEIGHT_STRUCT) = (1 << bit for bit in range(25))
USUAL = IDENTIFIER | IP | TID | TIME | CPU | PERIOD
KERNEL, USER = 1, 2
CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_DEFERRED = (2**64 - n for n in (128, 512, 640))
SAMPLE, COMPRESSED, COMPRESSED2 = 9, 81, 83


@dataclasses.dataclass
class Event:
    name: str = "cycles"
    fields: int = USUAL
    type: int = 0
    config: int = 0
    period: int = 1000
    read_format: int = 0
    branch_type: int = 0
    registers: int = 0
    precise: int = 0
    exclude_kernel: bool = False
    sample_id_all: bool = True
    backward: bool = False
    clock: int | None = None
    # The type, address and length of a breakpoint.
    watched: tuple = (0, 0, 0)
    sig_data: int = 0


@dataclasses.dataclass
class Seen:
    """A shared mapping in a snapshot. A run is its address, physical address and pages."""

    pid: int
    start: int
    size: int
    path: str
    inode: tuple
    runs: list
    offset: int = 0
    is_whole: bool = True
    command: str = "seen"


class Zstd:
    """One stream, flushed after each piece as perf does."""

    class Buffer(ctypes.Structure):
        _fields_ = [("data", ctypes.c_char_p), ("size", ctypes.c_size_t), ("at", ctypes.c_size_t)]

    def __init__(self):
        self.library = ctypes.CDLL("libzstd.so.1")
        self.library.ZSTD_createCCtx.restype = ctypes.c_void_p
        self.stream = ctypes.c_void_p(self.library.ZSTD_createCCtx())

    def compress(self, data, ends_frame=False):
        room = ctypes.create_string_buffer(len(data) + len(data) // 100 + 1024)
        out = self.Buffer(ctypes.cast(room, ctypes.c_char_p), len(room), 0)
        assert self.library.ZSTD_compressStream2(
            self.stream, ctypes.byref(out), ctypes.byref(self.Buffer(data, len(data), 0)),
            1 + ends_frame) == 0
        return room.raw[:out.at]


def padded(data, to=8):
    return data + bytes(-len(data) % to)


def name_bytes(name):
    return padded((name if isinstance(name, bytes) else name.encode()) + b"\0")


class Recording:
    def __init__(self, *events, order="<", attr_size=136):
        self.events, self.order, self.attr_size = events or (Event(),), order, attr_size
        self.records, self.time = [], 10**9
        self.features = {3: self.string("test-host"), 4: self.string("1.2.3-test")}

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, values):
        return self.pack(f"{len(values)}Q", *values)

    def string(self, text):
        return self.pack("I", len(name_bytes(text))) + name_bytes(text)

    def bit_fields(self, fields):
        """A word of (first bit, width, value), laid out as this byte order's compiler does."""
        return self.pack("Q", sum(value << (at if self.order == "<" else 64 - at - width)
                                  for at, width, value in fields))

    def record(self, kind, body=b"", misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def add(self, kind, body=b"", misc=0):
        self.records.append(self.record(kind, body, misc))

    def tick(self, time):
        self.time += 1000
        return self.time if time is None else time

    def side_band(self, kind, body, pid=0, tid=0, time=None, misc=0):
        event = self.events[0]
        parts = ((TID, self.pack("ii", pid, tid)), (TIME, self.words([self.tick(time)])),
                 (ID, self.words([100])), (STREAM_ID, self.words([100])), (CPU, bytes(8)),
                 (IDENTIFIER, self.words([100])))
        self.add(kind, body + b"".join(
            part for field, part in parts if event.fields & field and event.sample_id_all), misc)

    def comm(self, pid, name, tid=None, time=None, execs=False):
        tid = tid or pid
        self.side_band(3, self.pack("ii", pid, tid) + name_bytes(name), pid, tid, time, execs << 13)

    def mmap(self, pid, start, size, path, offset=0, time=None, protection=5, build_id=None,
             shared=False, inode=(0, 0, 0, 0)):
        """`inode` is the major and minor device, the number and the generation."""
        file = (self.pack("IIQQ", *inode) if build_id is None
                else struct.pack("B3x20s", len(build_id), build_id))
        self.side_band(10, self.pack("iiQQQ", pid, pid, start, size, offset) + file
                       + self.pack("II", protection, 2 - shared) + name_bytes(path), pid, pid, time,
                       (KERNEL if pid == -1 else USER) | (build_id is not None) << 14)

    def fork(self, pid, parent, tid=None, time=None, kind=7):
        tid, time = tid or pid, self.tick(time)
        self.side_band(kind, self.pack("iiiiQ", pid, parent, tid, parent, time), pid, tid, time)

    def exit(self, pid, tid=None):
        self.fork(pid, 1, tid, kind=4)

    def sample(self, ip=0x1000, pid=10, tid=None, time=None, event=0, mode=USER, cpu=0, period=1,
               addr=0, totals=(), chain=(), raw=bytes(4), branches=(), registers=(), simd=False,
               stack=b"", weight=0, weights=(0, 0), data_src=0, phys=0, cgroup=0, pages=(0, 0),
               aux=b"", irq=None):
        own = self.events[event]
        read = [len(totals)] if own.read_format & 8 else []
        for member, value in totals:
            read += [value, 100 + member]
        stacked = b"".join(
            self.words([source, target]) + self.bit_fields([(0, 1, wrong), (1, 1, 1 - wrong),
                                                            (4, 16, cycles)])
            for source, target, wrong, cycles in branches)
        saved = self.words([2 | simd << 2, *registers, *([2, 2, 1, 1, 7, 7, 7, 7, 7] * simd)]
                           if registers else [0])
        parts = (
            (IDENTIFIER, [100 + event]), (IP, [ip]), (TID, self.pack("ii", pid, tid or pid)),
            (TIME, [self.tick(time)]), (ADDR, [addr]), (ID, [100 + event]), (STREAM_ID, [7]),
            (CPU, self.pack("II", cpu, 0 if irq is None else 1 << 31 | irq)),
            (PERIOD, [period]), (READ, read),
            (CALLCHAIN, [len(chain), *chain]), (RAW, self.pack("I", len(raw)) + raw),
            (BRANCH_STACK, self.words([len(branches)] + [9] * (own.branch_type >> 17 & 1)) + stacked
             + self.words([5] * len(branches) * (own.branch_type >> 19 & 1))),
            (REGS_USER, saved),
            (STACK_USER, self.words([len(stack)]) + stack + self.words([len(stack)] * bool(stack))),
            (WEIGHT, [weight]), (WEIGHT_STRUCT, [weight | weights[0] << 32 | weights[1] << 48]),
            (DATA_SRC, [data_src]), (TRANSACTION, [3]), (REGS_INTR, saved), (PHYS_ADDR, [phys]),
            (CGROUP, [cgroup]), (DATA_PAGE_SIZE, pages[:1]), (CODE_PAGE_SIZE, pages[1:]),
            (AUX, self.words([len(aux)]) + aux))
        self.add(SAMPLE, b"".join(part if isinstance(part, bytes) else self.words(part)
                                  for field, part in parts if own.fields & field), mode)

    def build_id(self, path, digest, mode=USER):
        self.features[2] = self.features.get(2, b"") + self.record(
            0, self.pack("i", -1) + struct.pack("20sB3x", digest, len(digest))
            + padded(path.encode() + b"\0", 64), mode | 1 << 15)

    def nodes(self, cpus, blocks=None, block_size=1 << 30):
        """By node: its CPUs as text, and the numbers of its memory blocks, under 64."""
        self.features[14] = self.pack("I", len(cpus)) + b"".join(
            self.pack("IQQ", node, 0, 0) + self.string(text) for node, text in cpus.items())
        if blocks:
            self.features[22] = self.words([1, block_size, len(blocks)]) + b"".join(
                self.words([node, 64, 64, sum(1 << block for block in own)])
                for node, own in blocks.items())

    def extras(self, page_size=4096, irq_method=None, irqs=None, areas=(), snapshot=None,
               left_out=0):
        """perfx's own section. An area is its kind, start and size."""
        def text(value):
            data = padded((value if isinstance(value, bytes) else value.encode()) + b"\0", 4)
            return self.pack("I", len(data)) + data

        def listed(items):
            return self.pack("I", len(items)) + b"".join(items)

        parts = {}
        if irq_method:
            parts[1] = text(irq_method) + listed(
                [self.pack("I", irq) + text(name) for irq, name in irqs.items()])
        if areas:
            parts[2] = listed([self.pack("IQQ", *area) for area in areas])
        if snapshot is not None:
            parts[3] = self.words([left_out]) + listed([
                self.pack("i", seen.pid) + text(seen.command)
                + self.pack("QQQIIQ", seen.start, seen.size, seen.offset, *seen.inode[:3])
                + text(seen.path) + self.pack("I", seen.is_whole)
                + listed([self.words(run) for run in seen.runs])
                for seen in snapshot])
        self.features[200] = b"PERFXEXT" + self.pack("III", 1, 1, page_size) + b"".join(
            self.pack("IQ", part, len(data)) + data for part, data in parts.items())

    def tracepoints(self, *formats, strings=b""):
        """Each is a system and the text of a format file."""
        def sized(data):
            return self.pack("Q", len(data)) + data
        self.features[1] = (
            b"\x17\x08\x44tracing0.6\0" + bytes([self.order == ">", 8]) + self.pack("I", 4096)
            + b"header_page\0" + sized(b"\n") + b"header_event\0" + sized(b"\n")
            + self.pack("II", 0, len(formats))
            + b"".join(system.encode() + b"\0" + self.pack("I", 1) + sized(text.encode())
                       for system, text in formats)
            + self.pack("II", 0, len(strings)) + strings + bytes(8))

    def compress(self, kind=COMPRESSED, piece=1000, cut=None):
        """Pieces of the records are flushed one by one, and then cut into records again."""
        zstd, data = Zstd(), b"".join(self.records)
        self.records = []
        for at in range(0, len(data), piece):
            packed = zstd.compress(data[at:at + piece])
            for start in range(0, len(packed), cut or len(packed)):
                part = packed[start:start + (cut or len(packed))]
                sized = padded(self.words([len(part)]) + part)
                self.add(kind, part if kind == COMPRESSED else sized)
            self.add(68)
        self.features[27] = self.pack("5I", 1, 1, 1, 1, 1 << 20)
        return self

    def attr(self, event):
        flags = self.bit_fields([(5, 1, event.exclude_kernel), (15, 2, event.precise),
                                 (18, 1, event.sample_id_all), (25, 1, event.clock is not None),
                                 (27, 1, event.backward)])
        return (self.pack("IIQQQQ", event.type, self.attr_size, event.config, event.period,
                          event.fields, event.read_format) + flags
                + self.pack("4xIQQ", *event.watched)
                + self.pack("QQ4xiQ16xQ", event.branch_type, event.registers, event.clock or 0,
                            event.registers, event.sig_data)
                ).ljust(self.attr_size, b"\0")[:self.attr_size]

    def all_features(self):
        names = self.pack("II", len(self.events), self.attr_size) + b"".join(
            self.attr(event) + self.pack("I", 1) + self.string(event.name) + self.words([100 + i])
            for i, event in enumerate(self.events))
        return dict(sorted({12: names, **self.features}.items()))

    @property
    def data_offset(self):
        return 104 + len(self.events) * (8 + self.attr_size + 16)

    def file(self, finished=True, long_size=8):
        count, data = len(self.events), b"".join(self.records)
        features = self.all_features()
        bits = sum(1 << number for number in features)
        bitmap = b"".join((bits >> at & 2**(8 * long_size) - 1).to_bytes(
            long_size, "little" if self.order == "<" else "big")
            for at in range(0, 256, 8 * long_size))
        head = self.words([0x32454c4946524550, 104, self.attr_size + 16, 104 + 8 * count,
                           count * (self.attr_size + 16), self.data_offset, len(data) * finished,
                           0, 0]) + bitmap + self.words(range(100, 100 + count))
        head += b"".join(self.attr(event) + self.words([104 + 8 * i, 8])
                         for i, event in enumerate(self.events))
        if not finished:
            return head + data
        table, at = b"", len(head) + len(data) + 16 * len(features)
        for section in features.values():
            table += self.words([at, len(section)])
            at += len(section)
        return head + data + table + b"".join(features.values())

    def pipe(self):
        out = self.words([0x32454c4946524550, 16])
        out += b"".join(self.record(64, self.attr(event) + self.words([100 + i]))
                        for i, event in enumerate(self.events))
        for number, section in self.all_features().items():
            if number == 1:
                out += self.record(66, self.pack("II", len(padded(section)), 0)) + padded(section)
            elif number not in (2, 200):
                out += self.record(80, self.words([number]) + section)
        return out + b"".join(self.records)


def tracepoint_format(number, name, fields, print_format):
    """Each field is its declaration, offset and size."""
    def lines(some):
        return "".join(f"\tfield:{text};\toffset:{at};\tsize:{size};\tsigned:0;\n"
                       for text, at, size in some)
    common = [("unsigned short common_type", 0, 2), ("unsigned char common_flags", 2, 1),
              ("unsigned char common_preempt_count", 3, 1), ("int common_pid", 4, 4)]
    return (f"name: {name}\nID: {number}\nformat:\n{lines(common)}\n{lines(fields)}\n"
            f"print fmt: {print_format}\n")


def with_every_field(order="<", simd=False):
    """Two events with all that a sample can hold, in a process with some history."""
    every = 2**25 - 1 & ~WEIGHT & ~READ
    recording = Recording(
        Event("mem-loads", every, type=4, config=0x1cd, branch_type=8 | 1 << 17, registers=0b111),
        Event("test:point", USUAL | RAW, type=2, config=77), order=order)
    recording.features[6] = recording.string("x86_64")
    recording.tracepoints(("test", tracepoint_format(
        77, "point", [("unsigned int count", 8, 4), ("__data_loc char[] name", 12, 4)],
        '"count=%u name=%s", REC->count, __get_str(name)')))
    recording.comm(10, "first")
    recording.mmap(10, 0x1000, 0x1000, "/nowhere/first")
    recording.fork(11, 10)
    recording.side_band(19, recording.words([42]) + name_bytes("/slice"))
    for n in range(1, 4):
        recording.sample(
            0x1000 + n, 11, cpu=n, period=n * 10, addr=0xabc0 + n, raw=bytes(12), aux=bytes(16),
            chain=[CONTEXT_USER, 0x1000 + n, 0x1800], branches=[(0x1010, 0x1020, n % 2, 300 + n)],
            registers=[n, 2, 3], simd=simd, stack=bytes(8 * n), weight=50 + n, weights=(6, 7),
            data_src=0x68100142, phys=0x7000 + n, cgroup=42, pages=(4096, 2 << 20))
        payload = recording.pack("HBBiII", 77, 0, 0, 10, n, 4 << 16 | 16) + b"abc\0"
        recording.sample(event=1, raw=payload)
    recording.exit(11)
    return recording


def with_shared_pages(order="<"):
    """Two processes on two nodes share four pages, and perfx's section has all its parts."""
    recording = Recording(Event("mem-loads", USUAL | ADDR | WEIGHT | DATA_SRC | PHYS_ADDR, type=4),
                          order=order)
    recording.nodes({0: "0", 1: "1"}, {0: [0], 1: [1]})
    for pid in (10, 20):
        recording.mmap(pid, pid << 20, 0x4000, "/dev/shm/queue", shared=True, inode=(0, 24, 7, 1))
        recording.sample(pid=pid, cpu=pid // 20, addr=(pid << 20) + 8, phys=0x50008, irq=34)
    recording.extras(irq_method="kernel", irqs={34: "disk"}, areas=[(1, 2**64 - 2**44, 2**40)],
                     snapshot=[Seen(10, 10 << 20, 0x4000, "/dev/shm/queue", (0, 24, 7),
                                    [(10 << 20, 0x50000, 4)])])
    return recording
