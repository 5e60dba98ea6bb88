# SPDX-License-Identifier: GPL-2.0
"""Installing the tool and its manual, and the Debian package of them."""

import contextlib
import email.utils
import gzip
import hashlib
import os
import re
import tempfile
from pathlib import Path
from typing import Mapping

from lib.arch import Arch, native
from lib.cache import BUILD, REPO
from lib.guest import userland
from lib.package import manual
from lib.series import history
from lib.steps import Failure, output

PROGRAM = "bin/perfx"
DOCS = "share/doc/perfx"
DESCRIPTION = """counters and profiles, down to one interrupt handler
 perfx speaks perf's language. It shows what an interrupt handler costs, which
 physical memory is hot and shared, why loads are slow on Arm SPE, which device
 loads the IOMMU, and what the profiler itself cost. It works on any kernel,
 and does better with its own patches, which are not in this package.
"""
COPYRIGHT = """Copyright the perfx contributors.

perfx is under the GNU General Public License, version 2, whose text is in
/usr/share/common-licenses/GPL-2.

The program holds the event names and descriptions of Linux's
tools/perf/pmu-events, which are their authors' and under the same licence.
"""


def contents(tool: Path, prefix: str) -> dict[str, bytes]:
    """By their paths below @prefix."""
    completion = REPO / "tools/perfx/completion"
    # Debian's zsh looks in the first for what is packaged, and every zsh in the second.
    zsh = "vendor-completions" if prefix == "/usr" and Path("/etc/debian_version").exists() \
        else "site-functions"
    return {PROGRAM: tool.read_bytes(),
            "share/bash-completion/completions/perfx": (completion / "perfx.bash").read_bytes(),
            f"share/zsh/{zsh}/_perfx": (completion / "perfx.zsh").read_bytes(),
            **{f"share/man/{name}": page for name, page in manual.man_pages(tool).items()},
            **{f"{DOCS}/{path.name}": path.read_bytes()
               for pattern in ("tools/perfx/guide/*.rst", "admin-guide/perf/*.rst")
               for path in sorted((REPO / "Documentation").glob(pattern))}}


def install(files: Mapping[str, bytes], root: Path) -> None:
    os.umask(0o022)
    try:
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            # A running program cannot be written to, but it can be replaced.
            partial = root / f"{name}.partial"
            partial.write_bytes(content)
            partial.chmod(0o755 if name == PROGRAM else 0o644)
            partial.replace(root / name)
    except OSError as error:
        raise Failure(f"cannot install: {error}",
                      "run it as root, or for yourself: make install PREFIX=~/.local") from None


def uninstall(files: Mapping[str, bytes], root: Path) -> None:
    try:
        for name in files:
            (root / name).unlink(missing_ok=True)
    except OSError as error:
        raise Failure(f"cannot uninstall: {error}", "run it as root") from None
    with contextlib.suppress(OSError):
        (root / DOCS).rmdir()


def _libraries(program: Path) -> set[str]:
    return set(re.findall(r"NEEDED.*\[(lib.*)\]", output(["readelf", "-d", program])))


def _depends(own: Path, program: Path, scratch: Path) -> str:
    """dpkg knows only this machine's libraries. They have the same packages everywhere."""
    if more := _libraries(program) - _libraries(own):
        raise Failure(f"{program} needs {', '.join(more)}, and this machine's build does not")
    (scratch / "debian").mkdir()
    (scratch / "debian/control").touch()
    linked = output(["dpkg-shlibdeps", "-O", own], scratch).strip().partition("=")[2]
    return ", ".join((linked, *userland.LOADED_LIBRARIES.values()))


def deb(arch: Arch) -> Path:
    own = userland.tool(native())
    program, version = userland.tool(arch), manual.version(own)
    maintainer = "{} <{}>".format(*history.identity())
    date = email.utils.formatdate(int(os.environ.get("SOURCE_DATE_EPOCH", 0)) or None, True)
    changelog = (f"perfx ({version}) unstable; urgency=medium\n\n  * Built by `make deb`.\n\n"
                 f" -- {maintainer}  {date}\n")
    files = {f"{DOCS}/copyright": COPYRIGHT.encode()}
    for name, content in {**contents(own, "/usr"),
                          f"{DOCS}/changelog": changelog.encode()}.items():
        packs = name.startswith(("share/man/", DOCS))
        files[name + ".gz" * packs] = gzip.compress(content, mtime=0) if packs else content

    package = BUILD / f"perfx_{version}_{arch.debian}.deb"
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        output([f"{arch.cross_compile}strip", "-R", ".comment", "-o", scratch / "perfx", program])
        files[PROGRAM] = (scratch / "perfx").read_bytes()
        control = {"Package": "perfx", "Version": version, "Architecture": arch.debian,
                   "Maintainer": maintainer, "Section": "devel", "Priority": "optional",
                   "Installed-Size": str(sum(len(text) // 1024 + 1 for text in files.values())),
                   "Depends": _depends(own, program, scratch), "Recommends": "libdebuginfod1",
                   "Description": DESCRIPTION}
        install(files, scratch / "root/usr")
        install({"control": "\n".join(f"{key}: {value}" for key, value in control.items()).encode(),
                 "md5sums": "".join(f"{hashlib.md5(content).hexdigest()}  usr/{name}\n"
                                    for name, content in files.items()).encode()},
                scratch / "root/DEBIAN")
        output(["dpkg-deb", "--root-owner-group", "--build", scratch / "root", package])
    return package
