# SPDX-License-Identifier: GPL-2.0
"""Unmodified Linux source trees, in the cache."""

import hashlib
import os
import re
from pathlib import Path

from lib import cache, debian
from lib.steps import Failure, Step

BASES = ("6.12", "mainline")
LTS = (6, 12)
LTS_TARBALL = Path("/usr/src/linux-source-6.12.tar.xz")
MAINLINE_SUITE = "trixie-backports"


def check_tree(tree: Path) -> None:
    if not (tree / "kernel/events/core.c").is_file():
        raise Failure(f"LINUX={tree} is not a Linux source tree",
                      "name the directory that holds the kernel's top Makefile")


def version(tree: Path) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"^(?:VERSION|PATCHLEVEL) = (\d+)",
                                     (tree / "Makefile").read_text(), re.M)))


def release(tree: Path) -> str:
    """The name of its tag, without the v: 6.12.5, 7.3 or 7.4-rc1."""
    major, minor, stable, extra = re.findall(
        r"^(?:VERSION|PATCHLEVEL|SUBLEVEL|EXTRAVERSION) = ?(.*)", (tree / "Makefile").read_text(),
        re.M)
    return f"{major}.{minor}{'' if stable == '0' else '.' + stable}{extra}"


def digest_of(tarball: Path) -> str:
    def digest() -> str:
        with open(tarball, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]

    # Hashing takes long, so it is done only when the file has been replaced.
    status = tarball.stat()
    stamp = cache.key(f"{tarball} {status.st_size} {status.st_ino} {status.st_ctime_ns}")
    return cache.text("digests", stamp, digest)


def _from_tarball(tarball: Path) -> Path:
    def extract(into: Path) -> None:
        with Step(f"unpacking {tarball.name}") as step:
            step.run(["tar", "-xf", tarball, "--strip-components=1", "--no-same-owner", "-C", into])

    return cache.entry("sources", digest_of(tarball), extract)


def _from_directory(tree: Path) -> Path:
    """A copy, so that the user's tree is never written to. Hashing it all would take minutes."""
    check_tree(tree)
    stamps = []
    for directory, subdirectories, files in os.walk(tree):
        subdirectories[:] = sorted(set(subdirectories) - {".git"})
        for name in sorted(files):
            status = os.lstat(os.path.join(directory, name))
            stamps.append(f"{directory}/{name} {status.st_size} {status.st_mtime_ns}")

    def copy(into: Path) -> None:
        with Step(f"copying {tree}") as step:
            step.run(["cp", "-a", "--reflink=auto",
                      *(path for path in tree.iterdir() if path.name != ".git"), into])
            step.run(["make", "-C", into, "mrproper"])

    return cache.entry("sources", cache.key(*stamps), copy)


def _download_mainline(into: Path) -> None:
    with Step("downloading mainline Linux") as step:
        debian.unpack(step, ["linux-source-*"], "amd64", into, MAINLINE_SUITE)


def source(base: str = BASES[0]) -> Path:
    """The tree that LINUX names, or else @base. Its directory's name is its content key."""
    if tree := os.environ.get("LINUX"):
        return _from_directory(Path(tree).expanduser().resolve())
    if base == "mainline":
        package = cache.entry("downloads", "mainline", _download_mainline)
        return _from_tarball(next(package.glob("usr/src/linux-source-*.tar.xz")))
    if not LTS_TARBALL.exists():
        raise Failure(f"{LTS_TARBALL} is missing", "run `make deps`, or set LINUX=path")
    return _from_tarball(LTS_TARBALL)
