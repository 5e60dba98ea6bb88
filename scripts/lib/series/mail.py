# SPDX-License-Identifier: GPL-2.0
"""The series as a maintainer expects it: a cover letter and whole patches."""

import shutil
import tempfile
from pathlib import Path

from lib.series import history, patches, port


def write(source: Path, directory: Path) -> list[Path]:
    series = port.series_for(source)
    shutil.rmtree(directory, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        # The files that the series edits are all that git needs of Linux.
        tree = Path(scratch)
        patches.copy_files(source, tree, patches.edited_files(series))
        history.start(tree)
        history.commit_series(tree, series, keep_tags=False)
        history.git(tree, "format-patch", "--cover-letter", "--no-signature", "--no-signoff",
                    "--no-base", "--output-directory", str(directory), history.BASE_TAG)

    subject, _, body = (patches.DIRECTORY / "cover-letter.txt").read_text().partition("\n")
    cover = directory / "0000-cover-letter.patch"
    cover.write_text(cover.read_text().replace("*** SUBJECT HERE ***", subject)
                     .replace("*** BLURB HERE ***", body.strip()))
    return sorted(directory.iterdir())
