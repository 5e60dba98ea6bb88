# SPDX-License-Identifier: GPL-2.0
"""Building the kernel after each patch of each posting, as a bisection would, with W=1 and
sparse. The whole series comes last, for the patches that are in no posting."""

import concurrent.futures
import difflib
import re
from pathlib import Path
from typing import Mapping, Sequence

from lib import cache
from lib.arch import ARCHES, ARM32, Arch
from lib.guest import kernel
from lib.series import postings
from lib.series.patches import Patch
from lib.steps import Failure, output

DIAGNOSTIC = re.compile(r"^(?:\.\./|\./)*(\S+?):(\d+):(?:\d+:)? (?:warning|error): .*", re.M)
X86_ONLY = ("arch/x86/", "drivers/iommu/amd/")


def _function_at(lines: Sequence[bytes], line: int) -> tuple[int, int]:
    """Its first and last line, with whatever stands between it and the function before."""
    ends = [number for number, text in enumerate(lines, 1) if text == b"}"]
    return (max((end for end in ends if end < line), default=0) + 1,
            min((end for end in ends if end >= line), default=len(lines)))


def complaints(log: str, source: Path, overlay: Mapping[str, bytes]) -> list[str]:
    """The diagnostics in @log about lines that the series wrote. Linux's own have plenty."""
    def ours(path: str, line: int, message: str) -> bool:
        if path not in overlay or not (source / path).exists():
            return path in overlay
        lines = overlay[path].splitlines()
        # Sparse blames a whole function for its locks, and often names only its head.
        first, last = _function_at(lines, line) if "context imbalance" in message else (line, line)
        matcher = difflib.SequenceMatcher(None, (source / path).read_bytes().splitlines(), lines)
        return not any(block.b < first and last <= block.b + block.size
                       for block in matcher.get_matching_blocks())

    return [found[0] for found in DIAGNOSTIC.finditer(log)
            if ours(found[1], int(found[2]), found[0])]


def _options(arch: Arch, series: Sequence[Patch]) -> list[str]:
    options = kernel.fragments("series", f"{arch.name}-series") + kernel.options_of(
        arch, [patch for patch in series if arch is not ARM32 or not patch.test_aid])
    # The real driver and its stand-in exclude each other.
    if arch.name == "arm64" and not any("ARM_SPE_REPLAY" in option for option in options):
        options.append("CONFIG_ARM_SPE_PMU=y")
    return options


def _code_of(patch: Patch) -> list[str]:
    return [path for path in (*patch.own_files, *patch.edited_files)
            if not path.startswith(kernel.NOT_IN_THE_IMAGE)]


def _build(workspace: kernel.Workspace, title: str, files: Sequence[str],
           overlay: Mapping[str, bytes], options: Sequence[str]) -> set[str]:
    """Returns those of @files that were compiled."""
    with workspace.opened(title) as step:
        workspace.lay(overlay)
        workspace.configure(step, options)
        # What this configuration builds of them comes back.
        objects = {path: workspace.objects / f"{path[:-1]}o" for path in files
                   if path.endswith(".c")}
        for stale in objects.values():
            stale.unlink(missing_ok=True)
        workspace.make(step, "W=1", "vmlinux", "modules")
        built = {path for path, product in objects.items() if product.exists()}
        if built:
            workspace.make(step, "W=1", "C=2", *(f"{path[:-1]}o" for path in built))
        log = step.text()
    if unchecked := [path for path in built if f"CHECK   ../{path}" not in log]:
        raise Failure(f"{title}: sparse did not read {', '.join(unchecked)}")
    if found := complaints(log, workspace.source, overlay):
        raise Failure(f"{title} is not clean:\n" + "\n".join(found))
    return built


def _check_one(workspace: kernel.Workspace, label: str, commits: Sequence[postings.Commit],
               state: str, files: Sequence[str]) -> set[str]:
    """What has passed is remembered, so that a run goes on where the last one failed."""
    source, arch = workspace.source, workspace.arch
    title = f"{arch.name}, {label}, options {state}, patch {len(commits)}"
    overlay = {path: content for path, content in commits[-1].overlay.items()
               if not path.startswith(kernel.NOT_IN_THE_IMAGE)}
    options = _options(arch, [commit.patch for commit in commits if state == "on"])
    checkers = [output([program, "--version"])
                for program in (f"{arch.cross_compile}gcc", "sparse")]

    def build(into: Path) -> None:
        (into / "built").write_text("\n".join(_build(workspace, title, files, overlay, options)))

    key = cache.key(source.name, *checkers, *options, *overlay, *overlay.values())
    built = (cache.entry("lint", f"{arch.name}-{key}", build) / "built").read_text().split()
    print(f"{title}: clean", flush=True)
    return set(built)


def check_on(arch: Arch, stack: postings.Stack) -> set[str]:
    """Returns the files that were compiled."""
    workspace = kernel.Workspace(stack.source, arch, "series")
    elsewhere = () if arch.name == "x86_64" else X86_ONLY
    whole = stack.commits(stack.series)
    compiled: set[str] = set()
    # All with the options on and then all with them off, which rebuilds the least.
    for state in ("on", "off"):
        for name in postings.names():
            commits = stack.posting(name)
            for count, commit in enumerate(commits, 1):
                if any(not path.startswith(elsewhere) for path in _code_of(commit.patch)):
                    compiled |= _check_one(workspace, name, commits[:count], state,
                                           _code_of(commit.patch))
        compiled |= _check_one(workspace, "the whole series", whole, state,
                               [path for patch in stack.series for path in _code_of(patch)])
    return compiled


def check(stack: postings.Stack) -> None:
    # Side by side, as configuring and linking use one CPU.
    with concurrent.futures.ThreadPoolExecutor() as pool:
        built = {path for paths in pool.map(lambda arch: check_on(arch, stack),
                                            (ARM32, *ARCHES.values())) for path in paths}
    if missed := {path for patch in stack.series for path in _code_of(patch) if path.endswith(".c")
                  } - built:
        raise Failure(f"no configuration builds {', '.join(sorted(missed))}",
                      "add its option to scripts/config/*series.config")
    print("Each posting builds alone after each of its patches, and is clean. So is the series.")
