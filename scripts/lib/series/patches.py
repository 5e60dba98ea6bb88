# SPDX-License-Identifier: GPL-2.0
"""The files in patches/, and what they do to a Linux tree.

A patch file is a commit message, a line "---", tags, and a diff:

    New-file: PATH    the patch brings this file, which the repository keeps at the same path
    Posting: NAME     the patch is mailed with that posting; see postings.py
    Config: SYMBOL    the guest kernels turn this option on; with SYMBOL=m, they load it at boot;
                      with ARCH:SYMBOL, only that architecture's do
    Test-aid: yes     the patch stands in for hardware, so the stock guest kernel has it too

The repository has each new file in its last form, and a patched tree gets it so. A later patch's
diff can say what that patch adds to the file. Taking those hunks out again, from the last patch
to the first, gives the forms that the file has in the commits.
"""

import re
import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Sequence

from lib.cache import REPO, key
from lib.steps import Failure, output

DIRECTORY = REPO / "patches"
WRITTEN_FOR = "the latest Linux 6.12 LTS and for Linux 7.3"


@dataclass(frozen=True)
class Patch:
    name: str
    message: str
    new_files: tuple[str, ...]
    configs: tuple[str, ...]
    test_aid: bool
    postings: tuple[str, ...]
    # The edits to Linux's files, and those to the new files of earlier patches.
    diff: str
    growth: str = ""
    # On mainline only: see port.py.
    port: str = ""

    @staticmethod
    def parse(name: str, text: str) -> "Patch":
        message, separator, rest = text.partition("\n---\n")
        if not separator:
            raise Failure(f"{name} has no `---` line after its commit message")
        tags, start, diff = rest.partition("diff --git ")

        def values(tag: str) -> tuple[str, ...]:
            return tuple(re.findall(rf"^{tag}: (\S+)$", tags, re.M))

        return Patch(name, message.strip() + "\n", values("New-file"), values("Config"),
                     values("Test-aid") == ("yes",), values("Posting"), start + diff)

    def text(self) -> str:
        tags = [f"New-file: {path}\n" for path in self.new_files]
        tags += [f"Posting: {name}\n" for name in self.postings]
        tags += [f"Config: {symbol}\n" for symbol in self.configs]
        tags += ["Test-aid: yes\n"] * self.test_aid
        return f"{self.message}---\n{''.join(tags)}\n{self.diff}{self.growth}".rstrip("\n") + "\n"

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    def configs_of(self, arch: str) -> list[str]:
        return [symbol for only, _, symbol in (config.rpartition(":") for config in self.configs)
                if only in ("", arch)]

    @property
    def edited_files(self) -> list[str]:
        return paths_in(self.diff + self.port)

    @property
    def own_files(self) -> list[str]:
        return [*self.new_files, *paths_in(self.growth)]

    def apply(self, tree: Path) -> None:
        try:
            apply_diff(tree, self.diff)
            copy_files(REPO, tree, self.new_files)
            apply_diff(tree, self.port)
        except Failure as failure:
            raise Failure(f"{self.name} does not apply to this Linux tree: {failure}",
                          f"the series is written for {WRITTEN_FOR}") from None


def paths_in(diff: str) -> list[str]:
    return re.findall(r"^diff --git a/(\S+) ", diff, re.M)


def by_file(diff: str) -> list[str]:
    return re.split(r"^(?=diff --git )", diff, flags=re.M)[1:]


def apply_diff(tree: Path, diff: str, *options: str) -> None:
    # Of three lines of context on each side, the outermost can differ.
    if diff:
        output(["git", "apply", "-C2", *options], cwd=tree, stdin=diff,
               env={"GIT_CEILING_DIRECTORIES": str(tree.parent)})


def fits(tree: Path, diff: str) -> bool:
    try:
        apply_diff(tree, diff, "--check")
    except Failure:
        return False
    return True


def with_growth(patches: Sequence[Patch]) -> list[Patch]:
    """Moves the edits to the series' new files from each patch's diff to its growth."""
    new = {path for patch in patches for path in patch.new_files}

    def part(patch: Patch, of_new_files: bool) -> str:
        return "".join(text for text in by_file(patch.diff)
                       if (paths_in(text)[0] in new) == of_new_files)

    return [replace(patch, diff=part(patch, False), growth=part(patch, True)) for patch in patches]


def series() -> list[Patch]:
    return with_growth([Patch.parse(path.name, path.read_text())
                        for path in sorted(DIRECTORY.glob("*.patch"))])


def forms(patches: Sequence[Patch]) -> list[dict[str, bytes]]:
    """For each patch of a whole series, its own files as it leaves them."""
    found = []
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch)
        copy_files(REPO, tree, [path for patch in patches for path in patch.new_files])
        for patch in reversed(patches):
            found.append({path: (tree / path).read_bytes() for path in patch.own_files})
            try:
                apply_diff(tree, patch.growth, "--reverse")
            except Failure as failure:
                raise Failure(f"a file has changed where {patch.name} adds to it: {failure}",
                              "change that hunk too, or put the edit aside with `git stash`, run "
                              "`make tree`, and make it in build/linux") from None
    return found[::-1]


def digest(patches: Sequence[Patch]) -> str:
    """Changes whenever applying @patches would give something else."""
    files = [REPO / path for patch in patches for path in patch.new_files]
    return key(*(patch.text() + patch.port for patch in patches),
               *(path.read_bytes() if path.is_file() else b"" for path in files))


def copy_files(origin: Path, tree: Path, paths: Sequence[str]) -> None:
    for path in paths:
        if not (origin / path).is_file():
            raise Failure(f"the series needs {path}, which is not in {origin}")
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(origin / path, tree / path)


def edited_files(patches: Sequence[Patch]) -> list[str]:
    """Those of Linux's own."""
    return sorted({path for patch in patches for path in patch.edited_files})


def overlay(source: Path, patches: Sequence[Patch]) -> dict[str, bytes]:
    """Every file in which @source with @patches differs from @source."""
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch)
        copy_files(source, tree, edited_files(patches))
        for patch in patches:
            patch.apply(tree)
        return {str(path.relative_to(tree)): path.read_bytes()
                for path in sorted(tree.rglob("*")) if path.is_file()}
