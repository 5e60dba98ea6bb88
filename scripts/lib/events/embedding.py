# SPDX-License-Identifier: GPL-2.0
"""Finding Linux's event lists, and keeping a build directory's tables up to date with them."""

import os
from pathlib import Path

from lib import cache
from lib.events import tables
from lib.series import linux
from lib.steps import Failure, Step

LISTS = "tools/perf/pmu-events/arch"
# The assembler takes the bytes as they are, where the compiler would need seconds for an array.
SOURCE = """// {stamp}
#include "live/events/vendor_tables.h"
asm(R"(.pushsection .rodata
perfx_tables_start: .incbin "{path}"
perfx_tables_end:
.popsection)");
extern "C" [[gnu::visibility("hidden")]] const char perfx_tables_start[], perfx_tables_end[];
std::string_view perfx::packed_vendor_tables() {{
    return {{perfx_tables_start, perfx_tables_end}};
}}
"""


def _lists_of_tarball() -> Path:
    """Unpacking all of Linux would take 1.5 GB."""
    def extract(into: Path) -> None:
        with Step(f"taking the event lists from {linux.LTS_TARBALL.name}") as step:
            step.run(["tar", "-I", "xz -T0", "-xf", linux.LTS_TARBALL, "--strip-components=1",
                      "--no-same-owner", "-C", into, "--wildcards", f"*/{LISTS}"])

    return cache.entry("event-lists", linux.digest_of(linux.LTS_TARBALL), extract) / LISTS


def _files(lists: Path) -> list[Path]:
    return sorted(path for arch in tables.KIND_OF_ARCH for path in (lists / arch).rglob("*.*"))


def _packed(lists: Path, generator: str) -> bytes:
    def fill(into: Path) -> None:
        (into / "tables").write_bytes(tables.pack(lists))

    files = _files(lists)
    key = cache.key(generator, *(str(path.relative_to(lists)) for path in files),
                    *(path.read_bytes() for path in files))
    return (cache.entry("event-tables", key, fill) / "tables").read_bytes()


def update(source: Path) -> None:
    """Writes @source and its tables, from the tree that LINUX names or else from Debian's."""
    tree = os.environ.get("LINUX")
    # The Makefile's variables are relative to the repository.
    lists = cache.REPO / Path(tree).expanduser() / LISTS if tree else None
    if lists and not all((lists / arch / "mapfile.csv").is_file() for arch in tables.KIND_OF_ARCH):
        raise Failure(f"LINUX={tree} lacks the event lists in {LISTS}",
                      "name the directory that holds the kernel's top Makefile")
    if not lists and not linux.LTS_TARBALL.exists():
        raise Failure(f"the vendors' event names come from Linux's source, and {linux.LTS_TARBALL} "
                      "is missing", "name an unpacked tree, as in `make LINUX=~/linux`")

    # The stamp needs no cache, so `sudo make install` does not fill root's.
    generator = cache.key(*(path.read_bytes()
                            for path in sorted(Path(__file__).parent.glob("*.py"))))
    inputs = _files(lists) if lists else [linux.LTS_TARBALL]
    stamp = cache.key(generator, *(f"{path} {path.stat().st_size} {path.stat().st_ctime_ns}"
                                   for path in inputs))
    packed = source.with_suffix(".bin")
    text = SOURCE.format(stamp=stamp, path=packed)
    if not (source.exists() and packed.exists() and source.read_text() == text):
        packed.write_bytes(_packed(lists or _lists_of_tarball(), generator))
        source.write_text(text)
