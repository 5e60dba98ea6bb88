# SPDX-License-Identifier: GPL-2.0
"""The whole records among a recorder's bytes, found with none of the tool's code.

It reads what this machine's perfx wrote without a hardware trace, and is strict: it raises
ValueError at anything that a kill or a full disk cannot explain.
"""

import ctypes
import dataclasses
import struct

SAMPLE, ATTR, TRACING_DATA, COMPRESSED, LAST_TYPE = 9, 64, 66, 81, 82
IDENTIFIER = 1 << 16
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


@dataclasses.dataclass
class Contents:
    has_events: bool = False
    is_finished: bool = False
    records: int = 0
    sample_times: list[int] = dataclasses.field(default_factory=list)
    # A write had begun, and the header did not count it yet or its start was still missing.
    is_mid_write: bool = False


class _Unpacker:
    class Buffer(ctypes.Structure):
        _fields_ = [("data", ctypes.c_char_p), ("size", ctypes.c_size_t), ("at", ctypes.c_size_t)]

    def __init__(self) -> None:
        self.zstd = ctypes.CDLL("libzstd.so.1")
        self.zstd.ZSTD_createDCtx.restype = ctypes.c_void_p

    def unpack(self, packed: bytes) -> bytes:
        stream = ctypes.c_void_p(self.zstd.ZSTD_createDCtx())
        source, room = self.Buffer(packed, len(packed), 0), ctypes.create_string_buffer(1 << 20)
        pieces = []
        try:
            while True:
                out = self.Buffer(ctypes.cast(room, ctypes.c_char_p), len(room), 0)
                if self.zstd.ZSTD_decompressStream(stream, ctypes.byref(out),
                                                   ctypes.byref(source)) < 0:
                    raise ValueError("zstd rejects the compressed records")
                pieces.append(room.raw[:out.at])
                if source.at == len(packed) and out.at < len(room):
                    return b"".join(pieces)
        finally:
            self.zstd.ZSTD_freeDCtx(stream)


def _walk(data: bytes, at: int, end: int) -> tuple[list[tuple[int, bytes]], int]:
    """Each record's type and body, and where they stop."""
    records = []
    while at + 8 <= end:
        kind, _, size = struct.unpack_from("=IHH", data, at)
        if kind == TRACING_DATA and at + 12 <= end:
            size += struct.unpack_from("=I", data, at + 8)[0]
        if not 0 < kind <= LAST_TYPE or not 8 <= size <= end - at:
            break
        records.append((kind, data[at + 8:at + size]))
        at += size
    return records, at


def _of_file(data: bytes, contents: Contents) -> tuple[list[tuple[int, bytes]], bytes]:
    """The records, and the first attr."""
    if len(data) < 120:
        raise ValueError("the file has no header")
    attrs, _, start, size = struct.unpack_from("=4Q", data, 24)
    flags, sections = struct.unpack_from("=II", data, 112)
    end = start + size
    if end + 16 * sections > len(data):
        raise ValueError("the header promises more than the file has")
    table = data[end:end + 16 * sections]
    contents.is_finished = bool(flags & 1)
    contents.is_mid_write = not contents.is_finished and len(data) > end + len(table)

    records, at = _walk(data, start, end)
    if at < end:
        # The last step of a write puts its first bytes over the old table of sections.
        if not data.startswith(table, at):
            raise ValueError(f"there is no record at offset {at:#x}")
        contents.is_mid_write = True
        for resume in range(at + len(table), end):
            later, reached = _walk(data, resume, end)
            if reached == end:
                # After a gap, what compressed records hold is lost up to the next frame.
                bodies = [body for kind, body in later if kind == COMPRESSED]
                while bodies and not bodies[0].startswith(ZSTD_MAGIC):
                    del bodies[0]
                packed = b"".join(bodies)
                unpacked = _Unpacker().unpack(packed) if packed else b""
                records += [(kind, b"" if kind == COMPRESSED else body) for kind, body in later]
                records += _walk(unpacked, 0, len(unpacked))[0]
                break
    return records, data[attrs:attrs + 32]


def contents_of(data: bytes, is_pipe: bool) -> Contents:
    contents, remnant = Contents(), b""
    if is_pipe:
        records, at = _walk(data, 16, len(data))
        if at + 8 <= len(data):
            kind, _, size = struct.unpack_from("=IHH", data, at)
            if at + size <= len(data) and kind != TRACING_DATA:
                raise ValueError(f"there is no record at offset {at:#x}")
            remnant = data[at + 8:] if kind == COMPRESSED else b""
        attr = next((body for kind, body in records if kind == ATTR), b"")
    else:
        records, attr = _of_file(data, contents)
    if not attr:
        return contents

    packed = b"".join(body for kind, body in records if kind == COMPRESSED) + remnant
    unpacked = _Unpacker().unpack(packed) if packed else b""
    records += _walk(unpacked, 0, len(unpacked))[0]
    # The address and the thread come before the time.
    time_offset = 24 if struct.unpack_from("=Q", attr, 24)[0] & IDENTIFIER else 16
    contents.has_events = True
    contents.records = len(records)
    contents.sample_times = sorted(struct.unpack_from("=Q", body, time_offset)[0]
                                   for kind, body in records if kind == SAMPLE)
    return contents
