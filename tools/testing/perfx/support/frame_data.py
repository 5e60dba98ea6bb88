# SPDX-License-Identifier: GPL-2.0
"""Writes zstd frames with summaries as perfx-recordings(7) has them, with none of perfx's code."""

import collections
import struct
import zlib

from perf_data import COMPRESSED, SAMPLE, Zstd

SWITCH, SWITCH_CPU_WIDE, FINISHED_ROUND = 14, 15, 68
NO_TIME = 2**64 - 1


def index_of(recording, records):
    """The events must have the usual fields, which puts each record's time in a known place."""
    index = {"flags": 1, "sample_times": [], "other_times": [], "counts": collections.Counter(),
             "offsets": [], "copies": b""}
    offset = 0
    for record in records:
        kind, = struct.unpack_from(recording.order + "I", record)
        if kind == SAMPLE:
            index["sample_times"] += struct.unpack_from(recording.order + "Q", record, 32)
        elif kind < 64:
            index["other_times"] += struct.unpack_from(recording.order + "Q", record, -24)
        if kind in (SWITCH, SWITCH_CPU_WIDE, FINISHED_ROUND):
            index["counts"][kind] += 1
        elif kind != SAMPLE:
            index["offsets"].append(offset)
            index["copies"] += record
        offset += len(record)
    return index


def _index_bytes(recording, flags, sample_times, other_times, counts, offsets, copies):
    times = [time for some in (sample_times, other_times)
             for time in (min(some, default=NO_TIME), max(some, default=0))]
    listed = recording.pack(f"{len(offsets)}I", *offsets) + copies
    return (recording.pack("II4QI", flags, len(sample_times), *times, len(counts))
            + b"".join(recording.pack("II", *count) for count in counts.items())
            + recording.pack("I", len(offsets))
            + (Zstd().compress(listed, ends_frame=True) if offsets else b""))


def frame(recording, records, has_index=True, piece=30000, size=None, **lies):
    """The compressed records of one frame. `size` and `lies` replace what the summary would say."""
    zstd, data = Zstd(), b"".join(records)
    *pieces, last = (zstd.compress(data[at:at + piece], ends_frame=at + piece >= len(data))
                     for at in range(0, len(data), piece))
    index = (_index_bytes(recording, **index_of(recording, records) | lies) if has_index
             else recording.pack("I", 0))
    body_size = 12 + 8 * (len(pieces) + 1) + len(index)
    summary_size = 8 + body_size + 16
    packed = [recording.record(COMPRESSED, one) for one in pieces]
    packed.append(recording.record(COMPRESSED, last + bytes(summary_size))[:-summary_size])
    body = (recording.pack("III", sum(map(len, packed)) + summary_size, size or len(data),
                           len(packed))
            + b"".join(recording.pack("II", len(one), zlib.crc32(one)) for one in packed) + index)
    packed[-1] += (struct.pack("<II", 0x184d2a50, body_size + 16) + body
                   + recording.pack("II", body_size, zlib.crc32(body)) + b"PERFXSUM")
    return packed


def in_frames(recording, count, has_index=True):
    """Replaces the records by frames of `count` each."""
    records = recording.records
    recording.records = [packed for at in range(0, len(records), count)
                         for packed in frame(recording, records[at:at + count], has_index)]
    recording.features[27] = recording.pack("5I", 1, 1, 1, 1, 1 << 16)
    return recording
