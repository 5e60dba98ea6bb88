# SPDX-License-Identifier: GPL-2.0
"""The series as git commits on a Linux tree, and back again."""

import dataclasses
import re
import subprocess
from pathlib import Path
from typing import Mapping, Sequence

from lib.cache import REPO
from lib.series import patches
from lib.series.patches import Patch
from lib.steps import Failure, Step, output

BASE_TAG = "perfx-base"


def identity() -> tuple[str, str]:
    """The name and address of whoever runs this. Without a git identity, a placeholder."""
    def setting(name: str, default: str) -> str:
        found = subprocess.run(["git", "config", name], cwd=REPO, capture_output=True, text=True)
        return found.stdout.strip() or default

    return setting("user.name", "perfx"), setting("user.email", "perfx@example.org")


def git_command(*arguments: str) -> list[str]:
    plain = ("commit.gpgSign=false", "core.hooksPath=/dev/null", "diff.noprefix=false",
             "diff.mnemonicPrefix=false", "color.ui=never", "gc.auto=0", "core.compression=1")
    name, address = identity()
    settings = (f"user.name={name}", f"user.email={address}", *plain)
    return ["git", *(word for setting in settings for word in ("-c", setting)), *arguments]


def git(tree: Path, *arguments: str, stdin: str = "") -> str:
    return output(git_command(*arguments), cwd=tree, stdin=stdin, env={"GIT_SEQUENCE_EDITOR": ":"})


def commit_all(tree: Path, message: str) -> None:
    git(tree, "add", "--all", "--force")
    git(tree, "commit", "--quiet", "--allow-empty", "--cleanup=verbatim", "--file=-", stdin=message)


def start(tree: Path) -> None:
    """Make the files in @tree the base commit."""
    git(tree, "init", "--quiet")
    # As in Linux's .gitattributes, so that a part of the tree gives the hunk headers of the whole.
    (tree / ".git/info").mkdir(exist_ok=True)
    (tree / ".git/info/attributes").write_text("*.[ch] diff=cpp\n")
    with Step("committing Linux") as step:
        step.run(git_command("add", "--all", "--force"), cwd=tree)
    commit_all(tree, "Linux")
    git(tree, "tag", BASE_TAG)


def write_files(tree: Path, files: Mapping[str, bytes]) -> None:
    for path, content in files.items():
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        (tree / path).write_bytes(content)


def commits(tree: Path) -> list[str]:
    return git(tree, "rev-list", "--reverse", f"{BASE_TAG}..").split()


def commit_series(tree: Path, series: Sequence[Patch], keep_tags: bool) -> None:
    """With @keep_tags, each message ends with the tags that the commit itself cannot show."""
    for patch, files in zip(series, patches.forms(series)):
        patch.apply(tree)
        write_files(tree, files)
        tags_only = dataclasses.replace(patch, new_files=(), diff="", growth="")
        commit_all(tree, tags_only.text() if keep_tags else patch.message)


def fold_edits(tree: Path) -> None:
    """Squash each uncommitted edit into the last commit that touches its file."""
    changed = git(tree, "diff", "--name-only", "HEAD").splitlines()
    changed += git(tree, "ls-files", "--others", "--exclude-standard").splitlines()
    owners = {path: git(tree, "rev-list", "-1", f"{BASE_TAG}..HEAD", "--", path).strip()
              for path in changed}
    if strays := [path for path, owner in owners.items() if not owner]:
        raise Failure(f"no patch touches {', '.join(strays)}",
                      f"in {tree}, commit that as a new patch, or with `git commit --fixup`")
    for path, owner in owners.items():
        git(tree, "commit", "--quiet", f"--fixup={owner}", "--", path)
    git(tree, "rebase", "--quiet", "--interactive", "--autosquash", BASE_TAG)


def without_indexes(diff: str) -> str:
    """They would change with every edit of an earlier patch."""
    return re.sub(r"^index \w+\.\.\w+.*\n", "", diff, flags=re.M)


def read_series(tree: Path) -> list[Patch]:
    series = []
    for number, commit in enumerate(commits(tree), 1):
        text = git(tree, "log", "-1", "--format=%B", commit)
        slug = git(tree, "log", "-1", "--format=%f", commit).strip().lower()
        diff = ("diff", "--no-ext-diff", "--no-renames", f"{commit}^", commit)
        series.append(dataclasses.replace(
            Patch.parse(f"{number:04}-{slug}.patch", text + "\n---\n"),
            new_files=tuple(git(tree, *diff, "--name-only", "--diff-filter=A").split()),
            diff=without_indexes(git(tree, *diff, "--diff-filter=MD"))))
    return patches.with_growth(series)


def write_back(tree: Path) -> None:
    """Make the repository's patches and new files those of @tree's commits."""
    series = read_series(tree)
    dropped = {path for patch in patches.series() for path in patch.new_files}
    dropped -= {path for patch in series for path in patch.new_files}
    for old in [*patches.DIRECTORY.glob("*.patch"), *(REPO / path for path in dropped)]:
        old.unlink()
    for patch in series:
        (patches.DIRECTORY / patch.name).write_text(patch.text())
        patches.copy_files(tree, REPO, patch.new_files)
