# SPDX-License-Identifier: GPL-2.0
"""The programs that run in the guest, and upstream perf for comparison."""

import functools
import shutil
from pathlib import Path

from lib import cache, debian
from lib.arch import Arch
from lib.cache import BUILD, REPO
from lib.steps import JOBS, Step, output

# busybox's hwclock polls the clock; util-linux's waits for its interrupt.
GUEST_PACKAGES = ("busybox-static", "util-linux-extra", "libaudit1", "libcap-ng0")
TOOL_PACKAGES = ("libfmt-dev", "libfmt9", "libtraceevent-dev", "libtraceevent1", "libpfm4-dev",
                 "libdeflate-dev", "libdeflate0",
                 "libpfm4", "libelf-dev", "libelf1", "libdw-dev", "libdw1", "libiberty-dev",
                 "liblzma-dev", "liblzma5", "zlib1g-dev", "zlib1g", "libbz2-1.0", "libzstd-dev",
                 "libzstd1", "libnuma-dev", "libnuma1", "libncurses-dev", "libncursesw6",
                 "libtinfo6", "libpci-dev", "libpci3", "libudev1", "libbpf-dev", "libbpf1",
                 "libjansson-dev", "libjansson4", "libzydis-dev", "libzydis4.0", "libzycore-dev",
                 "libzycore1.4", "libvixl-dev", "libvixl5", "libdebuginfod-dev")
# The tool loads these with dlopen, so its headers do not name them. Each has its package.
LOADED_LIBRARIES = {"libvixl.so.5": "libvixl5", "libpfm.so.4": "libpfm4"}
WORKLOADS = "tools/testing/guest"
# Reports name their functions, variables and fields. Their like functions must not be merged.
WITH_DWARF = {"falseshare": ["-g", "-fno-ipa-icf"]}
SELFTESTS = "tools/testing/selftests/perf_events"
PERF_OPTIONS = ("NO_LIBPYTHON=1 NO_LIBPERL=1 NO_JVMTI=1 NO_LIBBPF=1 NO_LIBUNWIND=1 NO_LIBLLVM=1 "
                "NO_SHELLCHECK=1 NO_RUST=1 NO_JEVENTS=1 WERROR=0").split()


def sysroot(arch: Arch) -> Path:
    packages = GUEST_PACKAGES + (() if arch.native else TOOL_PACKAGES)

    def download(into: Path) -> None:
        with Step(f"downloading the {arch.name} guest's packages") as step:
            debian.unpack(step, packages, arch.debian, into)

    release = Path("/etc/os-release").read_text()
    return cache.entry("sysroots", f"{arch.name}-{cache.key(release, *packages)}", download)


@functools.cache
def tool(arch: Arch) -> Path:
    """perfx for @arch, brought up to date once in each process. The Makefile builds it."""
    variables = []
    directory = BUILD
    if not arch.native:
        directory = BUILD / arch.name
        variables = [f"O={directory}", f"CROSS_TRIPLET={arch.triplet}", f"SYSROOT={sysroot(arch)}"]
    with cache.locked(directory / "tool"), Step(f"building perfx for {arch.name}") as step:
        step.run(["make", "-C", REPO, "all", *variables])
    return directory / "perfx"


def test_programs(source: Path, arch: Arch) -> list[Path]:
    """The workloads and the kselftests. The harness comes from @source."""
    directories = (WORKLOADS, f"{WORKLOADS}/{arch.name}", SELFTESTS)
    programs = sorted(path for name in directories for path in REPO.glob(f"{name}/*.c"))
    inputs = programs + sorted(path for name in (*directories, "include/uapi/linux")
                               for path in REPO.glob(f"{name}/*.h"))
    compiler = [f"{arch.cross_compile}gcc", "-O2", "-Wall", "-Werror", "-D_GNU_SOURCE=", "-pthread"]

    def build(into: Path) -> None:
        with Step(f"building the {arch.name} test programs") as step:
            for program in programs:
                step.run([*compiler, *WITH_DWARF.get(program.stem, ["-s"]),
                          f"-ffile-prefix-map={REPO}/=", f"-I{REPO}/include/uapi",
                          f"-iquote{source / SELFTESTS}", program, "-o", into / program.stem])

    key = cache.key(source.name, *compiler, repr(WITH_DWARF), output([compiler[0], "--version"]),
                    *(path.name for path in inputs), *(path.read_bytes() for path in inputs))
    return sorted(cache.entry("programs", f"{arch.name}-{key}", build).iterdir())


def upstream_perf(source: Path) -> Path:
    def build(into: Path) -> None:
        objects = into / "objects"
        objects.mkdir()
        with Step("building upstream perf") as step:
            step.run(["make", "-C", source / "tools/perf", f"O={objects}", f"JOBS={JOBS}",
                      *PERF_OPTIONS, "perf"])
        shutil.move(objects / "perf", into)
        shutil.rmtree(objects)

    return cache.entry("perf", cache.key(source.name, *PERF_OPTIONS), build) / "perf"
