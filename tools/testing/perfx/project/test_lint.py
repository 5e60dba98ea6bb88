# SPDX-License-Identifier: GPL-2.0
"""The linters and type checkers. Slow ones remember, by content, what has passed."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import reuse
from lib import cache
from lib.arch import ARCHES
from lib.cache import REPO
from lib.guest import kernel
from lib.series import mail, patches, postings
from lib.steps import output

FILES = [name for name in output(["git", "ls-files", "--cached", "--others", "--exclude-standard"],
                                 REPO).splitlines() if (REPO / name).is_file()]


def files(suffix, interpreter="none"):
    return [name for name in FILES if name.endswith(suffix)
            or (REPO / name).read_bytes().startswith(f"#!{interpreter}".encode())]


PYTHON = files(".py", "/usr/bin/python3")
CPP = [name for name in files((".cpp", ".h", ".bpf.c")) if name.startswith("tools/perfx/")]


def check(*command):
    done = subprocess.run(command, cwd=REPO, capture_output=True, text=True)
    if done.returncode:
        raise AssertionError(done.stdout + done.stderr)


def test_clang_format():
    check("clang-format", "--dry-run", "--Werror", *CPP)


def test_checkpatch(source, tmp_path):
    workloads = [REPO / name for name in files(".c") if "testing/guest" in name]

    def run():
        stack = postings.Stack(source)
        mails = mail.format_patches(source, stack.commits(stack.series), tmp_path / "mails")
        # It leaves files where it runs, and its licence check needs git and Debian's Python.
        output(["git", "init"], tmp_path)
        checkpatch = ["env", "-C", tmp_path, "PATH=/usr/bin:/bin", source / "scripts/checkpatch.pl",
                      f"--root={source}", "--strict", "--quiet", "--show-types"]
        # Signing off is the sender's, and the files that a patch adds are under existing entries.
        # The source has no history in which to look up a commit.
        check(*checkpatch, "--no-signoff", "--ignore=FILE_PATH_CHANGES,UNKNOWN_COMMIT_ID", *mails)
        check(*checkpatch, "--file", *workloads)

    inputs = [*workloads, *sorted(REPO.glob("scripts/lib/series/*.py")), Path(__file__)]
    reuse.remembered("checkpatch", cache.key(source.name, patches.digest(patches.series()),
                                             *(path.read_bytes() for path in inputs)), run)


@pytest.mark.parametrize("arch", ARCHES.values(), ids=ARCHES)
def test_sparse_and_extra_warnings(source, arch):
    series = patches.series()
    overlay = kernel.code_overlay(source, series)
    options = kernel.options(arch, "debug", series)
    # What both can build is checked on arm64.
    ours = [path for patch in series for path in patch.new_files if path in overlay
            and (patch.configs_of("arm64") != patch.configs_of("x86_64")) == (arch.name != "arm64")]

    def run():
        workspace = kernel.Workspace(source, arch, "lint")
        with workspace.opened("checking the kernel files with sparse") as step:
            workspace.lay(overlay)
            workspace.configure(step, options)
            objects = [path[:-1] + "o" for path in ours if path.endswith(".c")]
            for stale in objects:
                (workspace.objects / stale).unlink(missing_ok=True)
            workspace.make(step, "W=1", "C=1", *objects)
            log = step.text()
        assert all(f"CHECK   ../{name[:-1]}c" in log for name in objects), log
        assert not [line for line in log.splitlines()
                    if re.search("warning|error", line) and any(path in line for path in ours)]

    reuse.remembered(f"sparse and W=1 on {arch.name}",
                     cache.key(source.name, output(["sparse", "--version"]), *options,
                               *overlay.values()), run)


def test_shellcheck():
    check("shellcheck", *files((".sh", ".bash"), "/bin/sh"))


def test_eslint():
    # Only Debian's own Node.js looks there by itself.
    check("env", "NODE_PATH=/usr/share/nodejs", "eslint", "--format=unix", *files(".js"))


def test_flake8():
    check(sys.executable, "-m", "flake8", *PYTHON)


def test_mypy():
    check(sys.executable, "-m", "mypy", *(name for name in PYTHON if name.startswith("scripts/")))


@pytest.mark.parametrize("name", files(".rst"))
def test_rst(name):
    check("/usr/bin/rst2man", "--halt=warning", name, "/dev/null")


def test_every_source_file_has_a_licence():
    exempt = ("COPYING", "README.md", "MAINTAINERS", ".gitignore", "CHANGELOG.md", "patches/",
              "tools/testing/perfx/read/versions/", "Documentation/ABI/")
    assert not [name for name in FILES if not name.startswith(exempt)
                and "SPDX-License-Identifier: GPL-2.0" not in (REPO / name).read_text()[:200]]
