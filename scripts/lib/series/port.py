# SPDX-License-Identifier: GPL-2.0
"""The series on mainline: the patches for 6.12, and what patches/mainline/ changes in them.

A file there has its patch's name without the number. It gives the reason, a line "---", a line

    Replaces: PATH DIGEST

for each hunk that does not fit mainline, and a diff that is applied after the rest of the patch.
The digest is of the hunk's changed lines, so a later edit of those cannot be lost in silence.
"""

import dataclasses
import re
import shutil
from pathlib import Path
from typing import Optional

from lib import cache
from lib.series import history, linux, patches
from lib.series.patches import Patch
from lib.steps import Failure

DIRECTORY = patches.DIRECTORY / "mainline"
WORK = cache.BUILD / "port"
# Which patch is being ported, and its Replaces lines.
PENDING = WORK / ".git/perfx-port"
MISFITS = "misfits.diff"


@dataclasses.dataclass(frozen=True)
class Hunk:
    header: str
    text: str

    @property
    def name(self) -> str:
        path = self.header.split()[2].removeprefix("a/")
        return f"{path} {cache.key(*re.findall(r'^[-+].*', self.text, re.M))[:8]}"


def _hunks(diff: str) -> list[Hunk]:
    files = (re.split(r"^(?=@@ )", text, flags=re.M) for text in patches.by_file(diff))
    return [Hunk(header, text) for header, *texts in files for text in texts]


def _diff(hunks: list[Hunk]) -> str:
    return "".join(hunk.header * (not number or hunk.header != hunks[number - 1].header) + hunk.text
                   for number, hunk in enumerate(hunks))


def _file(patch: Patch) -> Path:
    return DIRECTORY / patch.name.partition("-")[2]


def _read(patch: Patch) -> tuple[str, list[str], str]:
    """The reason, the hunks that are replaced, and the diff."""
    text = _file(patch).read_text() if _file(patch).exists() else "Say what differs.\n---\n"
    port = Patch.parse(str(_file(patch)), text)
    return port.message, re.findall(r"^Replaces: (.*)", text, re.M), port.diff


def _ported(patch: Patch) -> Patch:
    _, replaced, diff = _read(patch)
    hunks = _hunks(patch.diff)
    if stale := set(replaced) - {hunk.name for hunk in hunks}:
        raise Failure(f"{patch.name} has changed where mainline differs: {', '.join(stale)}",
                      "run `make port`")
    return dataclasses.replace(patch, port=diff,
                               diff=_diff([hunk for hunk in hunks if hunk.name not in replaced]))


def series_for(source: Path) -> list[Patch]:
    """The series as the Linux in @source needs it."""
    series = patches.series()
    return series if linux.version(source) <= linux.LTS else [_ported(patch) for patch in series]


def _begin(patch: Patch) -> None:
    """Stage what fits of @patch. On top of that goes what still fits of its port."""
    def misfits(diff: str) -> list[Hunk]:
        return [hunk for hunk in _hunks(diff) if not patches.fits(WORK, _diff([hunk]))]

    replaced = misfits(patch.diff)
    dataclasses.replace(patch, port="", diff=_diff(
        [hunk for hunk in _hunks(patch.diff) if hunk not in replaced])).apply(WORK)
    history.git(WORK, "add", "--all")
    old = _read(patch)[2]
    lost = misfits(old)
    patches.apply_diff(WORK, _diff([hunk for hunk in _hunks(old) if hunk not in lost]))
    (WORK / MISFITS).write_text(_diff(replaced) + _diff(lost))
    PENDING.write_text(patch.name + "\n" + "".join(f"Replaces: {hunk.name}\n" for hunk in replaced))


def _finish() -> None:
    name, _, replaced = PENDING.read_text().partition("\n")
    [patch] = [patch for patch in patches.series() if patch.name == name]
    diff = history.without_indexes(history.git(WORK, "diff", "--no-ext-diff"))
    if replaced and not diff:
        raise Failure(f"nothing in {WORK} stands in for the hunks in {MISFITS}",
                      "edit the files there, or remove the directory to give up")
    reason = _read(patch)[0]
    _file(patch).unlink(missing_ok=True)
    if diff:
        DIRECTORY.mkdir(exist_ok=True)
        _file(patch).write_text(f"{reason}---\n{replaced}\n{diff}")


def advance(source: Path, wanted: Optional[int]) -> Optional[Patch]:
    """Keep the edits in WORK, then stop there at the next misfit, or at patch @wanted."""
    if PENDING.exists():
        _finish()
    shutil.rmtree(WORK, ignore_errors=True)
    series = patches.series()
    ports = [dataclasses.replace(patch, port=_read(patch)[2]) for patch in series]
    patches.copy_files(source, WORK, patches.edited_files(ports))
    history.start(WORK)
    for number, patch in enumerate(series, 1):
        try:
            if number != wanted:
                _ported(patch).apply(WORK)
                history.commit_all(WORK, patch.message)
                continue
        except Failure:
            history.git(WORK, "reset", "--hard")
            history.git(WORK, "clean", "--force", "-d")
        _begin(patch)
        return patch
    shutil.rmtree(WORK)
    return None
