# SPDX-License-Identifier: GPL-2.0
"""Packs Linux's event lists into the one file that live/events/vendor_events.cpp reads.

The file is an index, an empty line, and the tables. A table has the events of one PMU of one CPU
model, sorted by name, and is compressed by itself, so that the tool unpacks only what it looks in.
Both are lines of text with tabs between the fields. A table's fields are those of encoding.Event.
The index has these:

  kind     "cpuid" for x86, "midr" for arm64, or "identifier" for a PMU that names its own model
  pattern  what that id must match; of the CPU models, the first that matches wins
  pmu      without its number and "uncore_"
  offset, packed size and size of the table
"""

import collections
import csv
import json
import zlib
from pathlib import Path
from typing import Iterable, Iterator, Mapping

from lib.events import encoding
from lib.events.encoding import Entry, Event
from lib.steps import Failure

KIND_OF_ARCH = {"x86": "cpuid", "arm64": "midr"}


def _entries(directory: Path) -> Iterator[Entry]:
    for path in sorted(directory.glob("*.json")):
        try:
            content = json.loads(path.read_bytes())
        except ValueError as error:
            raise Failure(f"{path} is not JSON: {error}") from None
        # The others describe groups of metrics.
        if isinstance(content, list):
            yield from content


def _models(arch: Path) -> list[tuple[str, str]]:
    """Each one's pattern and directory. The first line is a heading."""
    rows = csv.reader((arch / "mapfile.csv").read_text().splitlines()[1:])
    return [(row[0], row[2]) for row in rows if row and not row[0].startswith("#")]


class _Packer:
    def __init__(self) -> None:
        self.index: list[str] = []
        self.data = bytearray()
        self.places: dict[bytes, str] = {}

    def add(self, kind: str, pattern: str, entries: Iterable[Entry],
            standard: Mapping[str, Entry]) -> None:
        by_pmu: dict[str, dict[str, Event]] = collections.defaultdict(dict)
        for entry in entries:
            if event := encoding.event_of(entry, standard):
                by_pmu[encoding.pmu_of(entry)].setdefault(event.name, event)
        for pmu, events in sorted(by_pmu.items()):
            text = "".join("\t".join(event) + "\n" for event in sorted(events.values())).encode()
            # Related models have many tables in common.
            if text not in self.places:
                packed = zlib.compress(text, 9)
                self.places[text] = f"{len(self.data)}\t{len(packed)}\t{len(text)}"
                self.data += packed
            self.index.append(f"{kind}\t{pattern}\t{pmu}\t{self.places[text]}\n")


def pack(lists: Path) -> bytes:
    """@lists is tools/perf/pmu-events/arch."""
    packer = _Packer()
    for arch, kind in KIND_OF_ARCH.items():
        standard = {entry["EventName"].lower(): entry for entry in _entries(lists / arch)
                    if "EventName" in entry}
        for pattern, model in _models(lists / arch):
            packer.add(kind, pattern, _entries(lists / arch / model), standard)
        by_identifier = collections.defaultdict(list)
        for directory in sorted((lists / arch).rglob("sys")):
            for entry in _entries(directory):
                if "Compat" in entry:
                    by_identifier[entry["Compat"]].append(entry)
        for pattern, entries in by_identifier.items():
            packer.add("identifier", pattern, entries, standard)
    return "".join([*packer.index, "\n"]).encode() + packer.data
