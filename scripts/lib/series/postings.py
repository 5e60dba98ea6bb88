# SPDX-License-Identifier: GPL-2.0
"""The postings: parts of the series that apply to Linux each by itself.

The patches are kept as one stack, so one's context can be lines of another posting. To take them
apart, this follows each line of each file through the stack, and notes which patch added it and
which removed it. A posting's tree then has the lines of Linux and of its own patches.
"""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Optional, Sequence

from lib.series import history, patches, port
from lib.series.patches import Patch
from lib.steps import Failure

# It has the cover letter of each, as NAME.txt: the subject, an empty line, and the text.
DIRECTORY = patches.DIRECTORY / "postings"
HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? .*\n((?:[-+].*\n)*)", re.M)


@dataclass
class _Line:
    text: str
    # These are patches' names. Linux's own lines were added by none.
    added_by: Optional[str] = None
    removed_by: Optional[str] = None


@dataclass(frozen=True)
class Commit:
    patch: Patch
    # Every file in which the tree differs from Linux after this commit.
    overlay: dict[str, bytes]


def names() -> list[str]:
    return sorted(path.stem for path in DIRECTORY.glob("*.txt"))


def _follow(lines: list[_Line], diff: str, name: str) -> None:
    """Notes in @lines what patch @name does. Its @diff is of one file, and has no context."""
    present = [index for index, line in enumerate(lines) if not line.removed_by]
    for first, count, body in reversed(HUNK.findall(diff)):
        removed = int(count or 1)
        # A hunk that removes nothing names the line after which it adds.
        end = int(first) + max(removed - 1, 0)
        for index in present[end - removed:end]:
            lines[index].removed_by = name
        place = present[end - 1] + 1 if end else 0
        lines[place:place] = [_Line(text, name) for text in re.findall(r"^\+(.*\n)", body, re.M)]


class Stack:
    """The whole series on one Linux tree."""

    def __init__(self, source: Path) -> None:
        self.source = source
        self.series = port.series_for(source)
        edited = patches.edited_files(self.series)
        self._files = {path: [_Line(text) for text in
                              re.findall(r".*\n", (source / path).read_bytes().decode())]
                       for path in edited}
        with tempfile.TemporaryDirectory() as scratch:
            # The files that the series edits are all that git needs of Linux.
            tree = Path(scratch)
            patches.copy_files(source, tree, edited)
            history.start(tree)
            history.commit_series(tree, self.series, keep_tags=False)
            for patch, commit in zip(self.series, history.commits(tree)):
                diff = history.git(tree, "diff", "--no-ext-diff", "--no-renames", "--unified=0",
                                   f"{commit}^", commit)
                for text in patches.by_file(diff):
                    _follow(self._files.setdefault(patches.paths_in(text)[0], []), text, patch.name)

    def commits(self, chosen: Sequence[Patch]) -> list[Commit]:
        """What Linux becomes with @chosen, and no other patch."""
        applied: set[Optional[str]] = {None}
        overlay: dict[str, bytes] = {}
        commits = []
        for patch in chosen:
            applied.add(patch.name)
            for path in (*patch.edited_files, *patch.own_files):
                lines = self._files[path]
                for line in lines:
                    if line.removed_by == patch.name and line.added_by not in applied:
                        raise Failure(f"{patch.name} changes a line of {path} that {line.added_by} "
                                      "added", "add a line of its own, or post both together")
                overlay[path] = "".join(
                    line.text for line in lines if line.added_by in applied
                    and not (line.removed_by and line.removed_by in applied)).encode()
            commits.append(Commit(patch, dict(overlay)))
        return commits

    def posting(self, name: str) -> list[Commit]:
        return self.commits([patch for patch in self.series if name in patch.postings])
