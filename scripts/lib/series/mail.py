# SPDX-License-Identifier: GPL-2.0
"""The postings as a maintainer expects them: a cover letter and whole patches."""

import shutil
import tempfile
from pathlib import Path
from typing import Sequence

from lib.series import history, linux, patches, postings


def format_patches(source: Path, commits: Sequence[postings.Commit], directory: Path,
                   *options: str) -> list[Path]:
    """Writes a mail for each of @commits. The @options are those of git format-patch."""
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch)
        patches.copy_files(source, tree, patches.edited_files([each.patch for each in commits]))
        history.start(tree)
        for commit in commits:
            history.write_files(tree, commit.overlay)
            history.commit_all(tree, commit.patch.message)
        history.git(tree, "format-patch", *options, "--no-signature", "--no-signoff", "--no-base",
                    "--output-directory", str(directory), history.BASE_TAG)
    return sorted(directory.iterdir())


def write(stack: postings.Stack, directory: Path) -> dict[str, list[Path]]:
    """Writes each posting to a folder of its name, and returns its mails, the cover first."""
    shutil.rmtree(directory, ignore_errors=True)
    base = f"The patches apply to Linux {linux.release(stack.source)}, and need no other series."
    mails = {}
    for name in postings.names():
        mails[name] = format_patches(stack.source, stack.posting(name), directory / name,
                                     "--cover-letter", *["--rfc"] * name.startswith("rfc-"))
        subject, _, body = (postings.DIRECTORY / f"{name}.txt").read_text().partition("\n")
        cover = mails[name][0]
        cover.write_text(cover.read_text().replace("*** SUBJECT HERE ***", subject)
                         .replace("*** BLURB HERE ***", f"{body.strip()}\n\n{base}"))
    return mails
