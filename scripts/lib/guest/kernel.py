# SPDX-License-Identifier: GPL-2.0
"""Building the guest kernels.

An image is cached by everything that went into it. It is built in a workspace that lasts,
so that an edit recompiles only what it touches.
"""

import contextlib
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Mapping, Sequence

from lib import cache
from lib.arch import Arch
from lib.series import patches, port
from lib.series.patches import Patch
from lib.steps import JOBS, Failure, Step, output

FLAVOURS = ("patched", "stock", "debug", "rt")
# The workspaces whose objects are mostly the same.
ALIKE = ("stock", "patched")
# Mainline has these features by default, and no longer these options.
GONE_IN_MAINLINE = ("CONFIG_PROC_SYSCTL=y", "CONFIG_ARM64_USE_LSE_ATOMICS=y")
NOT_IN_THE_IMAGE = ("Documentation/", "tools/", "MAINTAINERS")
# A module fits one kernel only, so each image has its own in its built-in initramfs. The guest's
# root file system is unpacked over that. This list, among the objects, says what goes in.
BUILT_IN_FILES = "initramfs.list"
# Kernels have a ccache of their own, so that they do not push out the tool's objects. Its faster
# depend mode must stay off: that does not see .incbin, and would reuse a stale initramfs.
COMPILER_CACHE = {"CCACHE_DIR": str(cache.CACHE / "ccache-kernels"), "CCACHE_NODEPEND": "1"}


@dataclass(frozen=True)
class Workspace:
    """A tree of hard links to the source, with the series' files laid over it.

    The objects lie directly below it, which makes Kbuild use relative paths: so one
    workspace can start from a copy of another's objects.
    """

    source: Path
    arch: Arch
    name: str

    @property
    def tree(self) -> Path:
        return cache.CACHE / "workspaces" / f"{self.source.name}-{self.arch.name}-{self.name}"

    @property
    def objects(self) -> Path:
        return self.tree / "obj"

    @contextlib.contextmanager
    def opened(self, title: str) -> Iterator[Step]:
        """Lock it, and create it if it is new."""
        # Those that can start from each other's objects share a lock.
        family = ALIKE if self.name in ALIKE else (self.name,)
        relatives = [Workspace(self.source, self.arch, name) for name in family]
        with cache.locked(relatives[0].tree), Step(title) as step:
            if not self.tree.exists():
                self._create(step, [w for w in relatives if (w.objects / w.arch.image).exists()])
            yield step

    def _create(self, step: Step, seeds: Sequence["Workspace"]) -> None:
        partial = Path(f"{self.tree}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        if seeds:
            seed = seeds[0]
            partial.mkdir()
            step.run(["cp", "-al", *(set(seed.tree.iterdir()) - {seed.objects}), partial])
            step.run(["cp", "-a", "--reflink=auto", seed.objects, partial])
        else:
            step.run(["cp", "-al", self.source, partial])
        partial.rename(self.tree)

    def lay(self, overlay: Mapping[str, bytes]) -> None:
        """Make the tree the source plus @overlay, touching only what changes."""
        manifest = self.tree / ".overlay"
        before = manifest.read_text().split() if manifest.exists() else []
        _replace(manifest, "\n".join(sorted({*before, *overlay})).encode())
        for path in set(before) - set(overlay):
            if (self.source / path).exists():
                _replace(self.tree / path, (self.source / path).read_bytes())
            else:
                (self.tree / path).unlink(missing_ok=True)
        for path, content in overlay.items():
            _replace(self.tree / path, content)

    def make(self, step: Step, *arguments: str) -> None:
        step.run(["make", f"-j{JOBS}", "O=obj", f"ARCH={self.arch.name}",
                  f"CROSS_COMPILE={self.arch.cross_compile}",
                  f"CC=ccache {self.arch.cross_compile}gcc", "KBUILD_BUILD_USER=perfx",
                  "KBUILD_BUILD_HOST=guest", *arguments], cwd=self.tree, env=COMPILER_CACHE)

    def configure(self, step: Step, options: Sequence[str]) -> None:
        """tinyconfig plus @options, all of which must take effect."""
        # Another file name, so that the detour through tinyconfig does not make objects stale.
        self.make(step, "KCONFIG_CONFIG=.config.tiny", "tinyconfig")
        config = self.objects / ".config"
        config.write_text((self.objects / ".config.tiny").read_text() + "\n".join(options) + "\n")
        self.make(step, "olddefconfig")
        result = [*config.read_text().splitlines(), *GONE_IN_MAINLINE]
        if lost := [line for line in options if line.startswith("CONFIG_") and line not in result]:
            raise Failure(f"the kernel's configuration did not take {', '.join(lost)}",
                          "add what they depend on to scripts/config/")

    def make_image(self, step: Step) -> None:
        """The kernel, with its modules in /lib/modules."""
        listing = self.objects / BUILT_IN_FILES
        lines = ["dir /dev 755 0 0", "nod /dev/console 600 0 0 c 5 1", "dir /lib 755 0 0",
                 "dir /lib/modules 755 0 0"]
        # Modules are linked against the kernel's objects, and the initramfs is one of them.
        if not listing.exists():
            listing.write_text("")
        self.make(step, "vmlinux_o", "modules")
        for module in (self.objects / "modules.order").read_text().split():
            path = Path(module).with_suffix(".ko")
            lines.append(f"file /lib/modules/{path.name} {path} 644 0 0")
        _replace(listing, "".join(f"{line}\n" for line in lines).encode())
        self.make(step, Path(self.arch.image).name)


def _replace(path: Path, content: bytes) -> None:
    """Never write in place: the file may be a hard link to the source."""
    if not path.exists() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_bytes(content)


def fragments(*names: str) -> list[str]:
    """The options in those of these files in scripts/config that exist."""
    paths = (cache.REPO / f"scripts/config/{name}.config" for name in names)
    return re.findall(r"^(?:# )?CONFIG_.*",
                      "".join(path.read_text() for path in paths if path.exists()), re.M)


def options_of(arch: Arch, series: Sequence[Patch]) -> list[str]:
    return [f"CONFIG_{option}" if "=" in option else f"CONFIG_{option}=y"
            for patch in series for option in patch.configs_of(arch.name)]


def options(arch: Arch, flavour: str, series: Sequence[Patch]) -> list[str]:
    # PREEMPT_RT has no transparent huge pages.
    return [line for line in fragments("common", arch.name, flavour, f"{arch.name}-{flavour}")
            if flavour != "rt" or "TRANSPARENT_HUGEPAGE" not in line] + options_of(arch, series)


def code_overlay(source: Path, series: Sequence[Patch]) -> dict[str, bytes]:
    return {path: content for path, content in patches.overlay(source, series).items()
            if not path.startswith(NOT_IN_THE_IMAGE)}


def image(source: Path, arch: Arch, flavour: str) -> Path:
    series = [patch for patch in port.series_for(source) if flavour != "stock" or patch.test_aid]
    config = [*options(arch, flavour, series), f'CONFIG_INITRAMFS_SOURCE="{BUILT_IN_FILES}"']
    compiler = output([f"{arch.cross_compile}gcc", "--version"])

    def content_key() -> str:
        overlay = code_overlay(source, series)
        return cache.key(source.name, compiler, *config, *overlay, *overlay.values())

    # An edit to a selftest or a page changes the series, but not the kernel. Finding that out means
    # applying the patches, so it is done once for each state of the series.
    key = cache.text("digests", cache.key(source.name, compiler, *config, patches.digest(series)),
                     content_key)

    def build(into: Path) -> None:
        workspace = Workspace(source, arch, flavour)
        with workspace.opened(f"building the {flavour} {arch.name} kernel") as step:
            workspace.lay(code_overlay(source, series))
            workspace.configure(step, config)
            workspace.make_image(step)
            for product in (arch.image, "System.map", ".config"):
                shutil.copy(workspace.objects / product, into)

    return cache.entry("kernels", f"{arch.name}-{flavour}-{key}", build) / Path(arch.image).name
