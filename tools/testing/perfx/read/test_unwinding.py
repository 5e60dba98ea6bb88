# SPDX-License-Identifier: GPL-2.0
"""Unwinding perf's DWARF recordings, against the true stack at every instruction."""

import array
import lzma
import platform
import random
import shutil
import subprocess

import perf_data
import pytest
from reading import report, run, saved, tally
from stepping import PC, Step, chains_in, compiled, recording_of, steps_of, wrong_chains

MACHINE = platform.machine()
NO_EH_FRAME = ("gcc", "-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
BUILDS = {
    "gcc": ("gcc",),
    "clang and lld": ("clang", "-fuse-ld=lld"),
    "mold": ("gcc", "-fuse-ld=mold"),
    "at a fixed address": ("gcc", "-Os", "-no-pie", "-fuse-ld=gold"),
    ".debug_frame": NO_EH_FRAME,
    "compressed .debug_frame": (*NO_EH_FRAME, "-gz"),
    ".zdebug_frame": (*NO_EH_FRAME, "-gz=zlib-gnu"),
}


@pytest.fixture(scope="module")
def stepper(tmp_path_factory):
    return compiled("stepper", tmp_path_factory.mktemp("stepper") / "stepper", "gcc")


def stepped(stepper, directory, *command):
    program = compiled("frame_shapes", directory / "shapes", *command)
    subprocess.check_call([stepper, program])
    return program, steps_of(program)


@pytest.fixture(scope="module")
def usual(stepper, tmp_path_factory):
    return stepped(stepper, tmp_path_factory.mktemp("usual"), "gcc")


def check(program, steps):
    chains = chains_in(recording_of(program, MACHINE, steps))
    assert wrong_chains(chains, steps, MACHINE)[:2] == []
    return chains


def losses(path):
    return report("-i", path)["losses"]


@pytest.mark.parametrize("build", BUILDS)
def test_every_instruction_has_its_true_stack(stepper, tmp_path, build):
    chains = check(*stepped(stepper, tmp_path, *BUILDS[build]))
    assert {chain[-1][1] for chain in chains} == {"_start"}
    leaves = {chain[0][1] for chain in chains}
    assert {"by_hand", "realigned", "on_signal", "finish", "compare"} <= leaves
    # The last call is the function's last instruction.
    assert [name for _, name in chains[-1] if name in ("finish", "shapes", "main")] == [
        "finish", "shapes", "main"]


@pytest.mark.parametrize("where", ["a debug file", "MiniDebugInfo", "nowhere"])
def test_tables_that_were_stripped(stepper, tmp_path, where):
    program, steps = stepped(stepper, tmp_path, *NO_EH_FRAME)
    subprocess.check_call(["objcopy", "--only-keep-debug", "shapes", "debug"], cwd=tmp_path)
    (tmp_path / "mini").write_bytes(lzma.compress((tmp_path / "debug").read_bytes()))
    link = {"a debug file": ["--add-gnu-debuglink=debug"], "nowhere": [],
            "MiniDebugInfo": ["--add-section", ".gnu_debugdata=mini"]}[where]
    subprocess.check_call(["objcopy", "--strip-debug", *link, "shapes"], cwd=tmp_path)
    if where != "nowhere":
        check(program, steps)
    elif MACHINE == "x86_64":
        path = recording_of(program, MACHINE, steps)
        assert_true_as_far_as_they_go(chains_in(path), steps)
        assert losses(path)["stacks_in_code_without_tables"] > len(steps) / 2


def test_a_file_without_section_headers(usual, tmp_path):
    program, steps = usual
    image = bytearray(program.read_bytes())
    image[40:48], image[60:64] = bytes(8), bytes(4)
    bare = saved(tmp_path, image, "bare")
    # Only its sections tell where the PLT is, but the linker's own table covers that on x86-64.
    chains = chains_in(recording_of(program, MACHINE, steps,
                                    lambda path: str(bare) if path == str(program) else path))
    assert len(wrong_chains(chains, steps, MACHINE)) <= (0 if MACHINE == "x86_64" else 40)


def assert_true_as_far_as_they_go(chains, steps):
    for chain, step in zip(chains, steps, strict=True):
        callers = [address for address, name in chain[1:] if not name.startswith("[unfinished")]
        assert callers[:len(step.callers)] == list(reversed(step.callers))[:len(callers)], chain


def test_a_short_copy_is_marked_and_counted(usual):
    program, steps = usual
    steps = [step._replace(stack=step.stack[:6]) for step in steps]
    path = recording_of(program, MACHINE, steps)
    chains = chains_in(path)
    assert_true_as_far_as_they_go(chains, steps)
    assert {chain[-1][1] for chain in chains} == {"[unfinished: beyond the copy]"}
    assert losses(path) == {"stacks_beyond_the_copy": len(steps)}
    for command in ("report", "script"):
        said = run(command, "-i", path, "--strict").err
        assert f"go beyond the part that was copied: {len(steps)}" in said


def test_a_missing_binary_is_marked_and_counted(usual):
    program, steps = usual
    path = recording_of(program, MACHINE, steps, lambda path: path.replace("shapes", "gone"))
    chains = chains_in(path)
    assert_true_as_far_as_they_go(chains, steps)
    assert {chain[-1][1] for chain in chains} == {"[unfinished: binary missing]"}
    assert losses(path) == {"stacks_in_missing_binaries": len(steps)}


def test_a_precise_event_is_unwound_from_where_it_was_interrupted(usual):
    """As with AMD's IBS, the address is of an earlier instruction than the other registers."""
    def skewed(step, earlier):
        registers = array.array("Q", step.registers)
        registers[PC[MACHINE]] = earlier.registers[PC[MACHINE]]
        return step._replace(registers=registers,
                             walked=[perf_data.CONTEXT_USER, step.registers[PC[MACHINE]]])

    program, steps = usual
    path = recording_of(program, MACHINE, list(map(skewed, steps[20:], steps)), precise=2)
    assert wrong_chains(chains_in(path), steps[20:], MACHINE)[:2] == []


def test_a_missing_binary_keeps_the_kernels_chain(usual):
    program, steps = usual
    step = next(step for step in steps if len(step.callers) == 2)
    truth = [step.registers[PC[MACHINE]], *reversed(step.callers)]
    walked = [perf_data.CONTEXT_USER, truth[0], truth[1] + 1, truth[2] + 1, 0x1234, truth[1]]
    path = recording_of(program, MACHINE, [step._replace(walked=walked, stack=step.stack[1:2])],
                        lambda path: path.replace("shapes", "gone"))
    assert [address or name for address, name in chains_in(path)[0]] == [
        *truth, "[unfinished: binary missing]"]


def test_the_depth_can_be_limited(usual):
    program, steps = usual
    path = recording_of(program, MACHINE, steps)
    assert chains_in(path, "--max-stack", 3) == [chain[:3] for chain in chains_in(path)]


def test_callers_get_their_shares_with_any_number_of_threads(usual):
    program, steps = usual
    path = recording_of(program, MACHINE, steps)
    one, four = (report("-i", path, "-s", "sym", "--jobs", jobs)["tables"] for jobs in (1, 4))
    shares = {row["sym"]: row["children_samples"] for row in one[0]["rows"]}
    assert one == four and shares["_start"] == shares["main"] == shares["shapes"] == len(steps)


@pytest.mark.parametrize("seed", range(4))
def test_damaged_tables_and_stacks_lead_only_to_code(usual, tmp_path, seed):
    program, steps = usual
    chance = random.Random(seed)
    headers = subprocess.check_output(["readelf", "-SW", program], text=True)
    offset, size = (int(word, 16) for word in headers.split(" .eh_frame ")[1].split()[2:4])
    image = bytearray(program.read_bytes())
    for _ in range(size // 30):
        image[offset + 8 + chance.randrange(size - 8)] = chance.choice([255, chance.randrange(256)])
    damaged = saved(tmp_path, image, "damaged")

    def shuffled(step):
        pool = [*step.stack, *step.registers]
        return Step(step.registers, (), array.array("Q", (
            chance.choice(pool) if chance.random() < 0.2 else word for word in step.stack)))

    path = recording_of(program, MACHINE, [shuffled(step) for step in steps[seed::8]],
                        lambda path: str(damaged) if path == str(program) else path)
    shutil.move(path, tmp_path / "perf.data")
    text = run("script", "-F", "ip,dso", "--no-inline", cwd=tmp_path).out
    assert "([unfinished])" in text and "([unknown])" not in text


def frame_pointer_recording(tmp_path, *chains, architecture="x86_64"):
    recording = perf_data.Recording(perf_data.Event(fields=perf_data.USUAL | perf_data.CALLCHAIN))
    recording.features[6] = recording.string(architecture)
    recording.mmap(10, 0x1000, 0x1000, "/nowhere/code")
    recording.mmap(10, 0x8000, 0x1000, "//anon", protection=3)
    for chain in chains:
        recording.sample(chain[0], chain=[perf_data.CONTEXT_USER, *chain])
    return saved(tmp_path, recording.file())


def test_a_chain_from_frame_pointers_ends_where_it_leaves_code(tmp_path):
    path = frame_pointer_recording(
        tmp_path, [0x1100, 0x1200, 0x9bf79ce1914cd200, 0x1300], [0x1100, 0x8010], [0x1100, 0x2000],
        [0x5000, 0x6000])
    assert [[address or name for address, name in chain] for chain in chains_in(path)] == [
        [0x1100, 0x1200, "[unfinished: broken frame pointer]"],
        [0x1100, "[unfinished: broken frame pointer]"],
        # A call can be the mapping's last instruction, and a process's mappings can be unknown.
        [0x1100, 0x2000], [0x5000, 0x6000]]
    assert losses(path) == {"stacks_with_broken_frame_pointers": 2}
    assert "left the mapped code: 2" in run("report", "-i", path).err


def test_powers_chains_keep_their_gaps(tmp_path):
    path = frame_pointer_recording(tmp_path, [0x1100, 0x7, 0x1300], architecture="ppc64le")
    assert [address for address, _ in chains_in(path)[0]] == [0x1100, 0x7, 0x1300]


def test_a_marker_is_not_the_kernels_code(browser, tmp_path):
    path = frame_pointer_recording(tmp_path, [0x1100, 0x8010])
    assert "[unfinished: broken frame pointer]" in tally("srcline", "-i", path)
    browser.open("report", "-i", path)
    kinds = [classes.split() for classes, text
             in browser.each("#flame .frame", "[e.getAttribute('class'), e.textContent]")
             if "[unfinished" in text]
    assert len(kinds) == 1 and "unresolved" in kinds[0]
