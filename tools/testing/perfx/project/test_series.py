# SPDX-License-Identifier: GPL-2.0
"""The series survives the mail, the way back from an assembled tree, and a user's own tree."""

import dataclasses
import errno
import itertools
import os
import re

import pytest
from lib.cache import REPO
from lib.series import each_patch, history, mail, own_tree, patches, port, postings
from lib.steps import Failure, output


@pytest.fixture
def tree(source, tmp_path):
    directory = tmp_path / "linux"
    patches.copy_files(source, directory, patches.edited_files(patches.series()) + ["README"])
    history.start(directory)
    return directory


@pytest.fixture(scope="module")
def stack(source):
    return postings.Stack(source)


@pytest.fixture(scope="module")
def mails(stack, tmp_path_factory):
    return mail.write(stack, tmp_path_factory.mktemp("series"))


def test_the_whole_stack_gives_the_tree_that_the_guests_run(source, stack):
    assert stack.commits(stack.series)[-1].overlay == patches.overlay(source, patches.series())


# A word that the posting's code has, and no other's.
SUBJECTS = {"amd-iommu": "perf_iommu_", "phys-addr": "perf_walk_page",
            "rfc-irq-events": "perf_irq_", "rfc-overhead": "perf_overhead_"}


@pytest.mark.parametrize("name", SUBJECTS)
def test_a_posting_applies_alone_and_has_only_its_own(source, tree, stack, mails, name):
    assert sorted(mails) == sorted(SUBJECTS)
    cover, *posted = mails[name]
    release = output(["make", "-s", "-C", source, "kernelversion"]).strip()
    assert "***" not in cover.read_text() and f"apply to Linux {release}," in cover.read_text()
    assert ("Subject: [RFC PATCH" in cover.read_text()) == name.startswith("rfc-")

    history.git(tree, "am", "--whitespace=error", *map(str, posted))
    commits = stack.posting(name)
    assert len(posted) == len(commits)
    for path, content in commits[-1].overlay.items():
        assert (tree / path).read_bytes() == content
    diff = history.git(tree, "diff", history.BASE_TAG)
    assert [word for word in SUBJECTS.values() if word in diff] == [SUBJECTS[name]]
    assert not re.search("irqgen.h|physgen.h|dmagen|pc_model|spe_replay|DETACH_EXIT\\)\\)", diff)
    for commit in history.commits(tree):
        counts = history.git(tree, "show", "--numstat", "--format=", commit, "--", ":!tools")
        assert sum(int(line.split()[0]) for line in counts.splitlines()) <= 700, counts


def test_only_tests_and_the_hotplug_fix_are_in_no_posting():
    assert [patch.subject for patch in patches.series() if not patch.postings and not (
        patch.test_aid or patch.subject.startswith("selftests/"))
            ] == ["perf: End the events of a CPU that goes offline"]
    assert {name for patch in patches.series() for name in patch.postings} == set(SUBJECTS)


def test_a_patch_that_changes_another_posting_s_line_is_refused(stack):
    [sources] = [patch for patch in stack.series if "softirqs-threaded" in patch.name]
    with pytest.raises(Failure, match="changes a line of .* that 00.* added"):
        stack.commits([sources])


def test_an_edit_to_what_a_later_patch_adds_is_named():
    series = [dataclasses.replace(patch, growth=patch.growth.replace("Hence the", "Thus the"))
              for patch in patches.series()]
    with pytest.raises(Failure, match="has changed where .*-fence-the-counter-reads"):
        patches.forms(series)


def test_every_kernel_file_is_in_a_patch():
    files = output(["git", "ls-files", "--cached", "--others", "--exclude-standard", "arch",
                    "drivers", "include", "kernel", "Documentation/admin-guide",
                    "Documentation/ABI", "tools/testing/selftests"], REPO)
    assert set(files.split()) == {path for patch in patches.series() for path in patch.new_files}


def test_commits_read_back_as_the_same_patches(tree):
    history.commit_series(tree, patches.series(), keep_tags=True)
    assert history.read_series(tree) == patches.series()


def test_an_edit_goes_to_the_patch_that_owns_its_file(tree):
    history.commit_series(tree, patches.series(), keep_tags=True)
    with open(tree / "kernel/irq/handle.c", "a") as file:
        file.write("/* edited */\n")
    history.fold_edits(tree)
    [changed] = [patch for patch in history.read_series(tree) if patch not in patches.series()]
    assert changed.subject.startswith("genirq,") and "+/* edited */" in changed.diff

    (tree / "README").write_text("edited")
    with pytest.raises(Failure, match="no patch touches README"):
        history.fold_edits(tree)


def contents(directory):
    return {path: (path.read_bytes(), path.stat().st_mode) if path.is_file() else None
            for path in directory.rglob("*") if ".git" not in path.parts}


@pytest.fixture
def own(source, tmp_path):
    directory = tmp_path / "my linux"
    patches.copy_files(source, directory, patches.edited_files(patches.series()) + ["Makefile"])
    return directory


def test_make_kernel_patches_a_tree_as_the_guests_have_it(source, own):
    # As after `cp -al`.
    os.link(own / "kernel/events/core.c", own / "core.c")
    said = output(["make", "-C", REPO, "kernel", f"LINUX={own}"])
    assert "scripts/config -e PERF_EVENTS -e PERF_IRQ_EVENTS -e PERF_OVERHEAD\n" in said
    expected = patches.overlay(source, patches.series())
    assert {str(path.relative_to(own)): found[0] for path, found in contents(own).items() if found
            } == {**expected, "Makefile": (source / "Makefile").read_bytes(),
                  "core.c": (source / "kernel/events/core.c").read_bytes()}
    with pytest.raises(Failure, match="has the series already"):
        own_tree.patch(own)


def test_a_patch_that_does_not_apply_leaves_the_tree_as_it_was(own):
    (own / "kernel/softirq.c").write_text("/* The first sixteen patches do not need this. */\n")
    before = contents(own)
    with pytest.raises(Failure, match="0017.* does not apply(.|\n)*kernel/softirq.c"):
        own_tree.patch(own)
    assert contents(own) == before


@pytest.mark.parametrize("call", ["replace", "chmod"])
def test_a_write_that_fails_leaves_the_tree_as_it_was(own, monkeypatch, call):
    real, calls = getattr(os, call), itertools.count()

    def failing(path, *arguments, **options):
        if str(path).startswith(str(own)) and next(calls) == 30:
            raise OSError(errno.ENOSPC, "No space left on device")
        real(path, *arguments, **options)

    before = contents(own)
    monkeypatch.setattr(os, call, failing)
    with pytest.raises(Failure, match="No space left"):
        own_tree.patch(own)
    assert contents(own) == before


def test_the_port_to_mainline_is_of_today_s_patches(tmp_path):
    (tmp_path / "Makefile").write_text("VERSION = 7\nPATCHLEVEL = 3\n")
    ported = {patch.name.partition("-")[2] for patch in port.series_for(tmp_path) if patch.port}
    assert ported == {path.name for path in port.DIRECTORY.iterdir()}


def test_a_change_to_a_replaced_hunk_is_not_lost_on_mainline(tmp_path, monkeypatch):
    (tmp_path / "Makefile").write_text("VERSION = 7\nPATCHLEVEL = 3\n")
    [clock] = [patch for patch in patches.series() if "task-clock" in patch.name]
    monkeypatch.setattr(patches, "series", lambda: [
        dataclasses.replace(clock, diff=clock.diff.replace("+\tu64 time", "+\ts64 time"))])
    with pytest.raises(Failure, match="has changed where mainline differs"):
        port.series_for(tmp_path)


def test_only_warnings_about_the_series_own_lines_count(tmp_path):
    (tmp_path / "old.c").write_text("one\ntwo\nthree\n")
    overlay = {"old.c": b"one\nadded\ntwo\nthree\n", "new.c": b"new\n"}
    lines = [f"../{place}:1: warning: odd" for place in
             ("old.c:2", "new.c:1", "old.c:1", "old.c:3", "other.c:2")]
    assert each_patch.complaints("\n".join(lines), tmp_path, overlay) == lines[:2]


@pytest.mark.parametrize("body", ["\tlock();\n\tlock();\n\tunlock();\n", "\tlock();\n"])
def test_unbalanced_locks_count_anywhere_in_a_function_that_the_series_changed(tmp_path, body):
    text = "int f()\n{\n}\nint g()\n{\n%s}\nint h()\n{\n}\n"
    (tmp_path / "old.c").write_text(text % "\tlock();\n\tunlock();\n")
    heads = {"g": 4, "f": 1, "h": 7 + body.count("\n")}
    lines = [f"../old.c:{line}:5: warning: context imbalance in '{name}' - wrong count at exit"
             for name, line in heads.items()] + ["../old.c:4:5: warning: odd"]
    overlay = {"old.c": (text % body).encode()}
    assert each_patch.complaints("\n".join(lines), tmp_path, overlay) == lines[:1]
