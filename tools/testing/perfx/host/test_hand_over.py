# SPDX-License-Identifier: GPL-2.0
"""What is left to the machine's own perf, and how many of perf's command lines work."""

import os
import shlex
import shutil
from pathlib import Path

import pytest
from build import PERFX
from reading import run
from recorder import needs_root, started


def perf_in(directory, script):
    directory.mkdir()
    (directory / "perf").write_text(f"#!/bin/sh\n{script}\n")
    (directory / "perf").chmod(0o755)


@pytest.fixture
def own_perfs(tmp_path):
    """A PATH in which every perf leads to perfx: a link, a copy and a script."""
    for name, make in (("link", os.symlink), ("copy", shutil.copy)):
        (tmp_path / name).mkdir()
        make(PERFX, tmp_path / name / "perf")
    perf_in(tmp_path / "script", f'{PERFX} "$@"')
    return ":".join(str(tmp_path / name) for name in ("link", "copy", "script"))


@pytest.mark.parametrize("words", [("sched", "latency", "a b"), ("--no-pager", "trace", "-s"),
                                   ("stat", "record", "true")])
def test_perf_gets_the_same_arguments(tmp_path, words):
    perf_in(tmp_path / "bin", "printf '%s|' \"$@\"; exit 7")
    done = run(*words, status=7, env={"PATH": str(tmp_path / "bin")})
    assert done.out == "|".join(words) + "|"
    assert done.err.count("\n") == 1 and f"{tmp_path}/bin/perf runs it" in done.err


def test_perfx_never_hands_over_to_itself(tmp_path, own_perfs):
    link = tmp_path / "link/perf"
    assert "no other perf" in run("lock", program=link, status=2, env={"PATH": own_perfs}).err
    perf_in(tmp_path / "bin", "echo real")
    assert run("lock", program=link, env={"PATH": f"{own_perfs}:{tmp_path}/bin"}).out == "real\n"


@pytest.mark.parametrize("first,error", [("copy", ""), ("adding", ""), ("appending", "back")])
def test_one_false_perf_before_the_true_one(tmp_path, own_perfs, first, error):
    perf_in(tmp_path / "adding", f'exec {PERFX} --no-pager "$@"')
    perf_in(tmp_path / "appending", f'{PERFX} "$@" -v')
    perf_in(tmp_path / "bin", "echo real")
    done = run("lock", status=2 if error else 0, env={"PATH": f"{tmp_path / first}:{tmp_path}/bin"})
    assert error in done.err if error else done.out == "real\n"


@pytest.mark.parametrize("words,own_way", [
    (("record", "-b", "--", "echo", "it's", "$HOME"), ""),
    (("record", "--overwrite", "true"), "--switch-output"),
    (("stat", "-e", "cs", "record", "true"), ""), (("--debug", "verbose=1", "list"), ""),
    (("report", "-s", "symbol_from"), ""), (("script", "-s", "my.py"), "--format json")])
def test_a_refusal_gives_the_whole_command(words, own_way):
    hint = run(*words, status=2).err.splitlines()[1]
    assert shlex.split(hint.split("`")[-2]) == ["perf", *words] and own_way in hint


@needs_root
@pytest.mark.slow
def test_perfs_everyday_command_lines(tmp_path, perf, work):
    commands = [line for line in Path(__file__).with_name("everyday.txt").read_text().splitlines()
                if line and line[0] != "#"]
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/perf").symlink_to(PERFX)
    (tmp_path / "work").symlink_to(work)
    refused, handed_over = [], []
    with started("nice", work, "forever") as busy:
        env = {"PATH": f"{tmp_path}/bin:{perf.parent}:{os.environ['PATH']}", "PID": str(busy.pid)}
        for command in commands:
            # perf mounts tracefs for all to see if it is not mounted.
            done = run("-m", "sh", "-c", command, program="unshare", cwd=tmp_path, env=env,
                       status=None)
            is_refused = done.returncode == 2 and "run Linux's own `perf " in done.err
            assert is_refused or (done.returncode == 0 and done.out + done.err), (
                f"{command}\n{done.err}")
            refused += [command] * is_refused
            handed_over += [command] * ("runs it" in done.err)
    print(f"{len(commands)} command lines: {len(refused)} refused, {len(handed_over)} handed over")
    assert len(commands) >= 100 and len(refused) <= len(commands) / 10, refused
    assert len(handed_over) < len(commands) / 4
