# SPDX-License-Identifier: GPL-2.0
"""The linters and type checkers. Slow ones remember, by content, what has passed."""

import json
import re
import subprocess
import sys

import pytest
from lib import cache, kernel, mail, patches
from lib.arch import ARCHES
from lib.cache import BUILD, REPO
from lib.steps import output

FILES = [name for name in output(["git", "ls-files", "--cached", "--others", "--exclude-standard"],
                                 REPO).splitlines() if (REPO / name).is_file()]


def files(suffix, interpreter="none"):
    return [name for name in FILES if name.endswith(suffix)
            or (REPO / name).read_bytes().startswith(f"#!{interpreter}".encode())]


PYTHON = files(".py", "/usr/bin/python3")
CPP = [name for name in files((".cpp", ".h")) if name.startswith("tools/perfx/")]


def check(*command):
    done = subprocess.run(command, cwd=REPO, capture_output=True, text=True)
    if done.returncode:
        raise AssertionError(done.stdout + done.stderr)


def test_clang_format():
    check("clang-format", "--dry-run", "--Werror", *CPP)


def with_includes(name, seen):
    if name not in seen:
        seen[name] = (REPO / name).read_text()
        for header in re.findall(r'^#include "(.*)"', seen[name], re.M):
            with_includes(f"tools/perfx/{header}", seen)
        for header in re.findall(r"^#include <(linux/.*)>", seen[name], re.M):
            if f"include/uapi/{header}" in FILES:
                with_includes(f"include/uapi/{header}", seen)
    return seen


def tidy_key(name):
    """All that clang-tidy's verdict on a file depends on, wherever the checkout is."""
    commands = json.loads((BUILD / "objects/compile_commands.json").read_text())
    flags = [entry["command"].replace(str(REPO), "") for entry in commands
             if entry["file"] == str(REPO / name)]
    settings = [(REPO / path).read_text() for path in FILES if path.endswith(".clang-tidy")]
    return cache.key(*flags, *settings, *with_includes(name, {}).values())


def test_clang_tidy(pool):
    version = output(["clang-tidy", "--version"])

    def tidy(name):
        # The analyzer would spend its time inside the test frameworks' macros.
        checks = ["--checks=-clang-analyzer-*"] if name.endswith("_test.cpp") else []
        cache.entry("lint", cache.key(version, tidy_key(name)),
                    lambda _: check("clang-tidy", "--quiet", "-p", BUILD / "objects", *checks,
                                    "--extra-arg=-Wno-unknown-warning-option", name))

    jobs = [pool.submit(tidy, name) for name in CPP if name.endswith(".cpp")]
    errors = [str(job.exception()) for job in jobs if job.exception()]
    assert not errors, "\n".join(errors)


def test_a_layer_cannot_reach_around_the_build():
    assert not [name for name in CPP if re.search(r'#include ["<]\.\.', (REPO / name).read_text())]


def test_checkpatch(source, tmp_path):
    _, *mails = mail.write(source, tmp_path)
    # It leaves files where it runs, and its licence check needs git and the distribution's Python.
    output(["git", "init"], tmp_path)
    checkpatch = ["env", "-C", tmp_path, "PATH=/usr/bin:/bin", source / "scripts/checkpatch.pl",
                  f"--root={source}", "--strict", "--quiet", "--show-types"]
    # Signing off is the sender's, and the files that a patch adds are under existing entries.
    check(*checkpatch, "--no-signoff", "--ignore=FILE_PATH_CHANGES", *mails)
    check(*checkpatch, "--file", *(REPO / name for name in files(".c") if "testing/guest" in name))


@pytest.mark.parametrize("arch", ARCHES.values(), ids=ARCHES)
def test_sparse_and_extra_warnings(source, arch):
    series = patches.series()
    overlay = kernel.code_overlay(source, series)
    options = kernel.options(arch, "debug", series)
    # What both can build is checked on arm64.
    ours = [path for patch in series for path in patch.new_files if path in overlay
            and (patch.configs_of("arm64") != patch.configs_of("x86_64")) == (arch.name != "arm64")]

    def run(_):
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

    cache.entry("lint", cache.key(source.name, *options, *overlay.values()), run)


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
    exempt = ("COPYING", "README.md", "MAINTAINERS", ".gitignore", "patches/",
              "tools/testing/perfx/versions/", "Documentation/ABI/")
    assert not [name for name in FILES if not name.startswith(exempt)
                and "SPDX-License-Identifier: GPL-2.0" not in (REPO / name).read_text()[:200]]
