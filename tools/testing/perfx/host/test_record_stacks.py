# SPDX-License-Identifier: GPL-2.0
"""`record -g` unwinds while it records."""

import os
import re
import subprocess
import sys

import pytest
from build import PERFX
from reading import report, run
from recorder import eventually, go_on, needs_root, record, recording, started, upstream
from stepping import chains_in, compiled

# A recorder that is kept waiting gives up stacks. These buffers let it wait a third of a second.
ROOM = ("-m", "128M") * (os.geteuid() == 0)
USER_CLOCK = ("-e", "cpu-clock:u")
CLOCK = (*ROOM, *USER_CLOCK)
INNERMOST = ["spin", "middle", "outer"]


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return compiled("known_stacks", tmp_path_factory.mktemp("known") / "known", "gcc", "-pthread",
                    "-fomit-frame-pointer")


def names(directory, **options):
    return [[name for _, name in chain] for chain in chains_in(directory / "perf.data", **options)]


def spinning(directory, **options):
    """The distinct stacks of the samples in spin(), without its known callers."""
    chains = [chain for chain in names(directory, **options) if chain[0] == "spin"]
    assert len(chains) > 5 and all(chain[:3] == INNERMOST for chain in chains)
    return {tuple(chain[3:]) for chain in chains}


@pytest.mark.parametrize("options", ["-g", "--call-graph dwarf", "-g -z", "-g -N", "-g -e cs",
                                     "--call-graph dwarf,4096 -g -d -W", "-g --per-thread"])
def test_stacks_are_whole_and_the_file_holds_none(tmp_path, known, options):
    done = record(tmp_path, *CLOCK, *options.split(), known, 100, "plain")
    (stack,) = spinning(tmp_path)
    assert stack[0] == "main" and stack[-1] == "_start" and len(stack) == 4
    assert not re.search("STACK_USER|REGS_USER", run("evlist", "-v", cwd=tmp_path).out)
    assert b"the password" not in (tmp_path / "perf.data").read_bytes()
    assert "lost" not in done.err


@pytest.mark.parametrize("step, first, entry", [
    ("signal", "on_signal", "_start"), ("fork", "main", "_start"), ("jit", "[unknown]", "_start"),
    ("thread", "in_thread", None), ("orphan", "in_thread", None), ("context", "in_context", None)])
def test_each_kind_of_caller(tmp_path, known, step, first, entry):
    record(tmp_path, *CLOCK, "-g", known, 100, step)
    (stack,) = spinning(tmp_path)
    assert stack[0] == first and not stack[-1].startswith("[unfinished")
    assert entry is None or (stack[-4], stack[-1]) == ("main", entry)
    assert step != "jit" or stack[1] == "through_jit"


def test_a_deep_stack_is_whole(tmp_path, known):
    """It has about 50 KB, where perf takes 8, and more frames than the kernel would walk."""
    record(tmp_path, *CLOCK, "-g", known, 100, 220)
    (stack,) = spinning(tmp_path)
    assert stack[:221] == ("descend",) * 220 + ("main",) and stack[-1] == "_start"


def test_a_stack_beyond_the_copy_is_marked_and_counted(tmp_path, known):
    done = record(tmp_path, *CLOCK, "--call-graph", "dwarf,2000", known, 100, 50)
    (stack,) = spinning(tmp_path)
    assert set(stack[:-1]) == {"descend"} and stack[-1] == "[unfinished: beyond the copy]"
    marked = sum(chain[-1].startswith("[unfinished") for chain in names(tmp_path))
    assert f"could not finish {marked} of" in done.err
    assert sum(report(cwd=tmp_path)["losses"].values()) == marked


def test_the_untouched_part_of_a_buffer_ends_only_the_first_stacks(tmp_path, known):
    def ends():
        return [chain[3:][-1:] for chain in names(tmp_path, status=None) if chain[0] == "spin"]

    with recording(tmp_path, *CLOCK, "-g", "-F", 500, known, 10, "hole"):
        eventually(lambda: ends()[-20:] == [["_start"]] * 20)
        assert ends()[0] == ["[unfinished: beyond the copy]"]


def test_frame_pointers_go_on_where_the_copy_ends(tmp_path):
    framed = compiled("known_stacks", tmp_path / "framed", "gcc", "-fno-omit-frame-pointer")
    record(tmp_path, *CLOCK, "--call-graph", "dwarf,2000", framed, 100, 50)
    (stack,) = spinning(tmp_path)
    assert stack[:51] == ("descend",) * 50 + ("main",)


def test_a_depth_of_its_own(tmp_path, known):
    record(tmp_path, *ROOM, "-e", "cpu-clock/call-graph=dwarf,max-stack=4/u", known, 100, "plain")
    assert spinning(tmp_path) == {("main",)}


@pytest.mark.parametrize("which", ["6.12", "Debian's"])
def test_any_perf_reads_the_stacks(tmp_path, known, perf, which):
    record(tmp_path, *CLOCK, "--call-graph", "dwarf,2000", known, 100, "plain", 50)
    program = perf if which == "6.12" else "/usr/bin/perf"
    stacks = spinning(tmp_path, program=program)
    assert {(stack[0], stack[-1]) for stack in stacks} == {("main", "_start"),
                                                           ("descend", "[unknown]")}


def test_a_pipe_has_the_same(tmp_path, known):
    done = record(tmp_path, *CLOCK, "-g", "-o", "-", known, 100, "plain")
    (tmp_path / "perf.data").write_bytes(done.stdout)
    assert {stack[-1] for stack in spinning(tmp_path)} == {"_start"}


@pytest.mark.parametrize("target", ["-p", pytest.param("-a", marks=[
    needs_root, pytest.mark.unsanitized("TSan's recorder cannot keep up with a whole machine")])])
def test_a_process_that_was_running(tmp_path, known, target):
    with started(known, 100, "forever") as process:
        busy = ["sh", "-c", f"read -r _ _ _ _ _ _ _ _ _ _ _ _ _ from _ </proc/{process.pid}/stat;"
                f"until [ $(cut -d' ' -f14 /proc/{process.pid}/stat) -gt $((from + 5)) ];"
                "do sleep 0.02; done"]
        record(tmp_path, *CLOCK, "-g", target, *[process.pid] * (target == "-p"), "--", *busy)
    chains = chains_in(tmp_path / "perf.data", "--pid", process.pid)
    assert len(chains) > 5 and {chain[-1][1] for chain in chains} == {"_start"}


def test_short_processes_that_are_gone_before_they_are_unwound(tmp_path, known):
    record(tmp_path, *CLOCK, "-g", "sh", "-c", f"for i in $(seq 40); do {known} 2 plain; done")
    assert {stack[-1] for stack in spinning(tmp_path)} == {"_start"}
    assert report(cwd=tmp_path)["losses"].get("stacks_in_missing_binaries") is None


@needs_root
def test_a_file_system_can_be_unmounted_after_its_program_has_run(tmp_path, known):
    (tmp_path / "mounted").mkdir()
    with recording(tmp_path, *CLOCK, "-gN", "unshare", "-m", "sh", "-c",
                   f"mount -t tmpfs none mounted && cp {known} mounted/copy && "
                   "{ mounted/copy 1 forever & read _; kill $!; wait; umount mounted; }"
                   ) as recorder:
        eventually(lambda: (tmp_path / "perf.data").exists() and "mounted/copy" in run(
            "script", "-F", "ip,dso", cwd=tmp_path, status=None).out)
        go_on(recorder)
        assert recorder.wait(60) == 0, recorder.stderr.read()


def test_a_distributions_program(tmp_path):
    record(tmp_path, *ROOM, "-g", sys.executable, "-c", "import json, decimal, unittest, asyncio")
    chains = [chain for chain in names(tmp_path) if "Py_BytesMain" in chain or any(
        name.startswith(("Py", "_Py")) for name in chain)]
    assert len(chains) > 20
    assert sum(chain[-1] == "_start" for chain in chains) >= 0.99 * len(chains)


def test_perfs_own_recording_has_the_stacks_that_perf_finds(tmp_path, known, perf):
    upstream(perf, tmp_path, "record", "-o", "perf.data", "-qN", *USER_CLOCK, "-F", 500,
             "--call-graph", "dwarf", known, 100, "plain", "thread", "signal", 10)

    def addresses(**options):
        return [[address for address, _ in chain]
                for chain in chains_in(tmp_path / "perf.data", **options) if chain[0][1] == "spin"]
    assert len(spinning(tmp_path)) == 4 and addresses() == addresses(program=perf)


def test_small_buffers_lower_the_rate_and_say_so(tmp_path, known):
    # A buffer must hold 30 ms of stacks of 60 KiB, and 1 MiB holds 17.
    done = record(tmp_path, *USER_CLOCK, "-g", "-m", "1M", known, 1)
    assert "sampling is at 560 Hz, as buffers of 1024 KiB hold no more" in done.err
    assert "sample_freq }: 560," in run("evlist", "-v", cwd=tmp_path).out
    said = record(tmp_path, *USER_CLOCK, "-g", "-m1M", "-F1000", known, 1).err
    assert "sampling is at" not in said and "stacks are copied up to 34 KiB" in said


def test_the_command_lines_of_cargo_flamegraph(tmp_path, known):
    os.symlink(PERFX, tmp_path / "perf")
    subprocess.check_output(["./perf", "--help"], cwd=tmp_path)
    run("record", "-F", 997, "--call-graph", "dwarf,64000", "-g", "-o", "perf.data", "-z", known,
        300, "plain", program="./perf", cwd=tmp_path)
    for options in (["--force"], ["--force", "--no-inline"]):
        text = run("script", *options, "-i", "perf.data", program="./perf", cwd=tmp_path).out
        assert re.search(r"\n\t *\w+ spin\+0x\w+ \(\S+\)\n\t *\w+ middle\+0x", text)
