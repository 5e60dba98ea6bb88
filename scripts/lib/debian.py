# SPDX-License-Identifier: GPL-2.0
"""Unpacking Debian packages of any architecture or suite, without installing them."""

import platform
import re
import shutil
import tempfile
from pathlib import Path
from typing import Sequence

from lib import cache
from lib.steps import Failure, Step, output


def _sources(suite: str) -> str:
    """One-line apt sources for @suite (or the system's own), from the system's mirror."""
    def targets(*conditions: str) -> list[tuple[str, ...]]:
        listing = output(["apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE)",
                          "Component: main", "Created-By: Packages", *conditions])
        return sorted({tuple(line.split()) for line in listing.splitlines()}, key=lambda s: s[1])

    # A container's apt has often lost the lists that tell each source's origin.
    codename = platform.freedesktop_os_release().get("VERSION_CODENAME")
    sources = targets("Origin: Debian") or [
        source for source in targets("--no-release-info")
        if source[1] in (codename, f"{codename}-updates", f"{codename}-security")]
    if not sources:
        raise Failure("apt knows of no Debian mirror", "add one to /etc/apt/sources.list")
    if suite:
        sources = [(sources[0][0], suite)]
    return "".join(f"deb {uri} {release} main\n" for uri, release in sources)


def unpack(step: Step, packages: Sequence[str], architecture: str, into: Path,
           suite: str = "") -> None:
    """Unpack @packages. A name that ends in "*" means the highest version that it matches."""
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        for directory in ("lists/partial", "cache", "debs", "empty"):
            (work / directory).mkdir(parents=True)
        (work / "sources.list").write_text(_sources(suite))
        options = [f"-o{option}" for option in (
            f"Dir::Etc::SourceList={work}/sources.list", f"Dir::Etc::SourceParts={work}/empty",
            f"Dir::State::Lists={work}/lists", f"Dir::Cache={work}/cache",
            "Dir::State::Status=/dev/null", "Acquire::Languages=none", "APT::Sandbox::User=root",
            f"APT::Architecture={architecture}", f"APT::Architectures={architecture}")]
        step.run(["apt-get", *options, "update"])

        def resolve(name: str) -> str:
            if not name.endswith("*"):
                return name
            found = output(["apt-cache", *options, "pkgnames", name[:-1]]).split()
            if not found:
                raise Failure(f"Debian's {suite} has no package {name}")
            return max(found, key=lambda n: [int(part) for part in re.findall(r"\d+", n)])

        step.run(["apt-get", *options, "download", *map(resolve, packages)], cwd=work / "debs")
        for package in sorted((work / "debs").glob("*.deb")):
            step.run(["dpkg-deb", "--extract", package, into])


def program(package: str, pattern: str) -> Path:
    """One program of a package that would bring a server or a whole toolchain if installed."""
    architecture = output(["dpkg", "--print-architecture"]).strip()
    name = Path(pattern).name

    def download(into: Path) -> None:
        with Step(f"downloading {name}") as step:
            unpack(step, [package], architecture, into / "package")
        shutil.move(next((into / "package").glob(pattern)), into)
        shutil.rmtree(into / "package")

    return cache.entry("downloads", cache.key(package, pattern, architecture), download) / name
