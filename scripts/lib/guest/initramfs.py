# SPDX-License-Identifier: GPL-2.0
"""The guest's root file system."""

import functools
import re
import stat
from pathlib import Path, PurePosixPath
from typing import Mapping

from lib.arch import Arch
from lib.cache import REPO
from lib.guest import userland
from lib.steps import Failure, output

# A file's content, or the target of a symbolic link.
Files = dict[str, bytes | str]


def _add_program(files: Files, name: str, program: Path, search: list[Path]) -> None:
    """Add @program with its loader and libraries."""
    if name in files:
        return
    files[name] = program.read_bytes()
    headers = output(["readelf", "--wide", "--dynamic", "--program-headers", program],
                     env={"LC_ALL": "C"})
    needed = re.findall(r"interpreter: /(\S+)\]", headers)
    needed += [f"lib/{library}" for library in re.findall(r"Shared library: \[(\S+)\]", headers)]
    if name == "usr/bin/perfx":
        needed += [f"lib/{library}" for library in userland.LOADED_LIBRARIES]
    for path in needed:
        candidates = (directory / PurePosixPath(path).name for directory in search)
        found = next((candidate for candidate in candidates if candidate.exists()), None)
        if not found:
            raise Failure(f"{program.name} needs /{path}, which is not here", "run `make deps`")
        _add_program(files, path, found, search)


@functools.cache
def contents(source: Path, arch: Arch, with_tool: bool) -> Mapping[str, bytes | str]:
    root = userland.sysroot(arch)
    search = [root / "usr/lib" / arch.triplet, root / "lib" / arch.triplet,
              Path(f"/usr/lib/{arch.triplet}" if arch.native else f"/usr/{arch.triplet}/lib")]
    files: Files = {"init": (REPO / "tools/testing/guest/init").read_bytes(),
                    "usr/bin/iommumodel": (REPO / "tools/testing/guest/iommumodel").read_bytes(),
                    "bin/sh": "busybox", "usr/bin/perf": "perfx",
                    "etc/passwd": b"root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n",
                    "etc/group": b"root:x:0:\nnogroup:x:65534:\n"}
    # For the live screens, and the names of devices.
    for data in (*Path("/lib/terminfo").glob("*/*"), Path("/usr/share/misc/pci.ids")):
        files[str(data).lstrip("/").replace("lib/terminfo", "etc/terminfo")] = data.read_bytes()
    _add_program(files, "bin/busybox", root / "bin/busybox", search)
    tools = [userland.tool(arch)] if with_tool else []
    for program in (*tools, root / "sbin/hwclock", *userland.test_programs(source, arch)):
        _add_program(files, f"usr/bin/{program.name}", program, search)
    return files


def archive(files: Mapping[str, bytes | str]) -> bytes:
    """A cpio archive in the "newc" format."""
    out = bytearray()

    def add(name: str, mode: int, data: bytes = b"") -> None:
        fields = (len(out), mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0)
        for part in (b"070701" + b"%08x" * len(fields) % fields + name.encode() + b"\0", data):
            out.extend(part)
            out.extend(bytes(-len(out) % 4))

    directories = {str(parent) for name in files for parent in PurePosixPath(name).parents}
    for directory in sorted(directories):
        add(directory, stat.S_IFDIR | 0o755)
    for name, content in files.items():
        if isinstance(content, str):
            add(name, stat.S_IFLNK | 0o777, content.encode())
        else:
            add(name, stat.S_IFREG | 0o755, content)
    add("TRAILER!!!", 0)
    return bytes(out)
