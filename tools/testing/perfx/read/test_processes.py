# SPDX-License-Identifier: GPL-2.0
"""Threads, maps and symbols over time."""

import collections
import os
import random
import shutil
import subprocess

import perf_data as pd
import pytest
from perf_data import Event, Recording
from reading import Program, lines, report, run, saved, tally

SOURCE = """
struct Pair { long first, second; };
Pair left_one, right_one;
char far_beyond_the_file[3 << 12];
namespace space { __attribute__((noinline)) int twice(int n) { return 2 * n; } }
extern "C" __attribute__((noinline)) int plain(int n) {
    return n + 1;
}
int main(int count, char**) { return space::twice(plain(count)) + left_one.first; }
"""
BASE = 0x5500_0000_0000


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return Program(tmp_path_factory.mktemp("program") / "program", SOURCE)


def test_fork_exec_rename_exit_and_a_reused_id():
    recording = Recording(Event(fields=pd.USUAL | pd.CALLCHAIN))
    expected = []

    def sample(pid, tid, text, **more):
        recording.sample(0x1000, pid, tid, **more)
        expected.append(text)

    recording.comm(10, "shell")
    recording.mmap(10, 0x1000, 0x1000, "/no/shell")
    recording.fork(20, 10)
    recording.fork(10, 10, tid=11)
    recording.mmap(10, 0x1000, 0x1000, "/no/later")
    sample(20, 20, "shell (/no/shell)")
    sample(10, 11, "shell (/no/later)")
    sample(10, 12, ":12 (/no/later)")
    recording.comm(10, "renamed", tid=11)
    sample(10, 11, "renamed (/no/later)")
    sample(10, 10, "shell (/no/later)")
    recording.comm(20, "ls", execs=True)
    sample(20, 20, "ls ([unknown])")
    recording.mmap(20, 0x1000, 0x1000, "/no/ls")
    sample(20, 20, "ls (/no/ls)")
    recording.exit(10)
    sample(10, 11, "renamed (/no/later)")
    recording.exit(20)
    sample(20, 20, ":20 (/no/ls)")
    recording.fork(20, 99)
    sample(20, 20, ":20 ([unknown])")
    sample(0, 0, "swapper ([unknown])")

    # Their times order them, and not their places in the file.
    random.Random(1).shuffle(recording.records)
    assert [line.replace(" 1000", "") for line in lines("comm,ip,dso", "-G", data=recording.file())
            ] == expected
    assert tally("comm", data=recording.file())["ls"] == 3


def test_an_id_that_is_used_again_after_a_lost_fork():
    recording = Recording()
    recording.mmap(10, 0x1000, 0x1000, "/no/first")
    recording.fork(10, 10, tid=20)
    recording.comm(20, "other", execs=True)
    recording.sample()
    assert tally("dso", data=recording.file()) == {"first": 1}


def test_maps_that_the_recorder_lists_at_its_end():
    recording = Recording()
    recording.mmap(10, 0x2000, 0x1000, "/no/before", time=0)
    recording.comm(10, "new", execs=True)
    recording.sample(0x1000)
    recording.sample(0x2000)
    recording.mmap(10, 0x1000, 0x1000, "/no/after", time=0)
    assert tally("dso", data=recording.file()) == {"after": 1, "[unknown]": 1}


def test_a_cache_line_is_shared_only_through_a_shared_file():
    recording = Recording(Event(fields=pd.USUAL | pd.ADDR))
    for pid in (1, 2):
        recording.mmap(pid, pid << 20, 0x1000, "/no/queue", protection=3, shared=True)
        recording.mmap(pid, 0x9000, 0x1000, "[heap]", protection=3)
        recording.sample(pid=pid, addr=(pid << 20) + 0x40 + 8 * pid)
        recording.sample(pid=pid, addr=0x9008)
    found = report("-s", "dcacheline", data=recording.file())
    assert [(row["dcacheline"], row["samples"]) for row in found["tables"][0]["rows"]] == [
        ("0x40", 2), ("0x9000", 1), ("0x9000", 1)]
    assert found["symbol_problems"] == []


def test_without_a_build_id_a_newer_binary_names_nothing(program, tmp_path):
    recording = Recording()
    program.map_into(recording, 10, BASE)
    recording.sample(BASE + program.symbols["plain"])
    path = saved(tmp_path, recording.file())
    assert run("report", "-i", path).err == ""
    os.utime(path, (1000, 1000))
    assert f"{program.path} seems to have been replaced" in run("report", "-i", path).err

    # Only on the machine that made the recording is that proof.
    recording.features[3] = recording.string(os.uname().nodename)
    assert tally("sym", "-i", saved(tmp_path, recording.file())) == {"plain": 1}
    os.utime(path, ns=(0, program.path.stat().st_mtime_ns - 1))
    assert f"{program.path} has been replaced" in run("report", "-i", path).err
    assert "plain" not in tally("sym", "-i", path)
    assert tally("sym", "-i", path, "--symfs", "/") == {"plain": 1}


def test_inside_execve_the_callers_are_the_old_programs():
    recording = Recording(Event(fields=pd.USUAL | pd.CALLCHAIN))
    recording.mmap(10, 0x1000, 0x1000, "/no/old")
    recording.comm(10, "new", execs=True)
    recording.sample(mode=pd.KERNEL, chain=[pd.CONTEXT_USER, 0x1010])
    recording.sample(chain=[pd.CONTEXT_USER, 0x1010])
    assert lines("ip,dso", data=recording.file()) == ["1010 (/no/old)", "1010 ([unknown])"]


@pytest.mark.parametrize("timed", [True, False])
def test_overlapping_maps_against_a_list_of_pages(timed):
    rng = random.Random(1)
    recording = Recording(Event(sample_id_all=timed))
    pages, expected = {10: {}}, []
    for step in range(6000):
        pid, page, action = rng.choice(list(pages)), rng.randrange(1, 60), rng.random()
        # A coarse clock, so that the place in the file often decides.
        time = 1000 + step // 5
        if action < 0.15:
            size = rng.randrange(1, 12)
            recording.mmap(pid, page << 12, size << 12, f"/no/{step}", 0x100000, time)
            pages[pid].update({page + n: (step, 0x100 + n) for n in range(size)})
        elif action < 0.16:
            recording.fork(100 + step, pid, time=time)
            pages[100 + step] = dict(pages[pid])
        elif action < 0.165:
            recording.comm(pid, "new", time=time, execs=True)
            pages[pid] = {}
        else:
            within = rng.choice([0, 0xfff])
            recording.sample(page << 12 | within, pid, time=time)
            name, offset = pages[pid].get(page, (None, 0))
            expected.append("([unknown])" if name is None
                            else f"(/no/{name}+{offset << 12 | within:#x})")
    assert [line.split()[1] for line in lines("ip,dsoff", data=recording.file())] == expected


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_report_follows_each_change_of_a_thread(program, jobs):
    """There are more names than a counting thread keeps at once, and samples at each change."""
    rng = random.Random(2)
    recording = Recording()
    text = next(segment for segment in program.segments
                if segment[1] <= program.symbols["plain"] < segment[1] + segment[3])
    names, files, expected = {10: ":10"}, {10: {}}, collections.Counter()
    for step in range(60000):
        pid, action = rng.choice(list(names)[-5:]), rng.random()
        start, time = BASE + (rng.randrange(3) << 16), 1000 + step // 5
        if action < 0.05:
            files[pid][start] = rng.choice([str(program.path), "/no/other"])
            recording.mmap(pid, start, 0x1000, files[pid][start], text[0], time)
        elif action < 0.052:
            recording.fork(100 + step, pid, time=time)
            names[100 + step], files[100 + step] = names[pid], dict(files[pid])
        elif action < 0.25 or step == 0:
            names[pid] = f"name{step}"
            execs = rng.random() < 0.02
            recording.comm(pid, names[pid], time=time, execs=execs)
            files[pid] = {} if execs else files[pid]
        elif names[pid] != ":10":
            function, period = rng.choice(["plain", "main"]), rng.randrange(1, 9)
            recording.sample(start + program.symbols[function] - text[1], pid, time=time,
                             period=period)
            file = os.path.basename(files[pid].get(start, "[unknown]"))
            expected[names[pid], file, function if file == "program" else None] += period
    found = collections.Counter()
    for (name, file, function), period in tally("comm,dso,sym", "--jobs", jobs, of="period",
                                                data=recording.file()).items():
        found[name, file, function if file == "program" else None] += period
    assert len({name for name, *_ in expected}) > 4096 and found == expected


def test_functions_lines_and_demangling(program):
    recording = Recording()
    program.map_into(recording, 10, BASE)
    for name, offset in (("plain", 1), ("_ZN5space5twiceEi", 0), ("plain", 0)):
        recording.sample(BASE + program.symbols[name] + offset)
    data = recording.file()
    assert tally("sym", data=data) == {"plain": 2, "space::twice(int)": 1}
    assert tally("sym", "--no-demangle", data=data) == {"plain": 2, "_ZN5space5twiceEi": 1}
    assert tally("srcline", data=data) == {"program.cpp:7": 2, "program.cpp:5": 1}
    assert lines("ip,sym,symoff", data=data)[0].endswith(" plain+0x1")
    for spelling in ("space::twice", "space::twice(int)", "_ZN5space5twiceEi",
                     "a(b, c),space::twice"):
        assert tally("sym", "-S", spelling, data=data) == {"space::twice(int)": 1}


def test_adjacent_structs_in_bss(program):
    recording = Recording(Event(fields=pd.USUAL | pd.ADDR))
    program.map_into(recording, 10, BASE)
    places = [("left_one", 0), ("left_one", 15), ("right_one", 0), ("right_one", 8),
              ("far_beyond_the_file", 0x2ff0)]
    for name, offset in places:
        recording.sample(addr=BASE + program.symbols[name] + offset)
    assert tally("symbol_daddr,dso_daddr", data=recording.file()) == {
        (f"{name}+{offset:#x}", "program"): 1 for name, offset in places}


def test_kernel_text_data_modules_and_bpf_after_kaslr(tmp_path):
    text, slide, module = 0xffffffff81000000, 0x1e00000, 0xffffffffc0001000
    (tmp_path / "kallsyms").write_text(
        f"{text:x} T _text\n{text + 0x100:x} T schedule\n{text + 0x200:x} T _etext\n"
        f"{text + 0x5000:x} D jiffies\n{text + 0x5008:x} D other\n{module:x} t fill\t[my_disk]\n")
    recording = Recording(Event(fields=pd.USUAL | pd.ADDR))
    recording.mmap(-1, text + slide, 0x200, "[kernel.kallsyms]_text", text + slide)
    recording.mmap(-1, module, 0x1000, "/lib/modules/1.2.3/my-disk.ko.xz")
    recording.side_band(17, recording.pack("QIHH", module + 0x8000, 64, 1, 0)
                        + pd.name_bytes("bpf_prog_1"))
    for ip in (text + slide + 0x110, module + 4, module + 0x8010):
        recording.sample(ip, mode=pd.KERNEL, addr=text + slide + 0x5004)
    assert tally("sym,dso,symbol_daddr", "--kallsyms", tmp_path / "kallsyms",
                 data=recording.file()) == {("schedule", "[kernel.kallsyms]", "jiffies+0x4"): 1,
                                            ("fill", "[my_disk]", "jiffies+0x4"): 1,
                                            ("bpf_prog_1", "bpf_prog_1", "jiffies+0x4"): 1}
    # This machine's kernel is not the recorded one.
    assert f"{text + slide + 0x110:#x}" in tally("sym", data=recording.file())


def test_jit_code(tmp_path):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tmp/perf-10.map").write_text("7000 20 LazyCompile:*f a.js:1\n")
    recording = Recording()
    recording.mmap(10, 0x7000, 0x1000, "//anon", 0x7000, protection=7)
    recording.sample(0x7010)
    assert tally("sym,dso", "--symfs", tmp_path, data=recording.file()) == {
        ("LazyCompile:*f a.js:1", "[JIT] tid 10"): 1}


@pytest.mark.parametrize("in_mapping", [False, True])
def test_a_binary_with_another_build_id_is_not_used(program, in_mapping, tmp_path):
    own = Program(tmp_path / "program", SOURCE)
    recording = Recording()
    own.map_into(recording, 10, BASE, in_mapping)
    if not in_mapping:
        recording.build_id(str(own.path), own.build_id)
    recording.sample(BASE + own.symbols["plain"])
    data, cache = recording.file(), ("--buildid-dir", tmp_path / "cache")
    assert run("buildid-list", data=data).out == f"{own.build_id.hex()} {own.path}\n"
    assert run("buildid-list", "-i", own.path).out == f"{own.build_id.hex()}\n"
    assert tally("sym", *cache, data=data) == {"plain": 1}

    kept = tmp_path / "root" / own.path.relative_to("/")
    kept.parent.mkdir(parents=True)
    own.path.rename(kept)
    shutil.copy(program.path, own.path)
    found = report("-s", "sym", *cache, data=data)
    assert found["tables"][0]["unresolved_samples"] == 1
    assert [problem["path"] for problem in found["symbol_problems"]] == [str(own.path)]
    warning = run("report", *cache, data=data).err
    assert str(own.path) in warning and "--symfs" in warning
    assert tally("sym", "--symfs", tmp_path / "root", data=data) == {"plain": 1}

    entry = tmp_path / "cache/.build-id" / own.build_id.hex()[:2] / own.build_id.hex()[2:]
    entry.mkdir(parents=True)
    kept.rename(entry / "elf")
    assert tally("sym", *cache, data=data) == {"plain": 1}


@pytest.mark.unsanitized("LeakSanitizer does not work under strace", part="asan")
def test_a_binary_of_5000_processes_is_opened_once(program, perfx, tmp_path):
    recording = Recording()
    for pid in range(100, 5100):
        recording.fork(pid, 1)
        recording.comm(pid, "short", execs=True)
        program.map_into(recording, pid, BASE + (pid << 20))
        recording.sample(BASE + (pid << 20) + program.symbols["plain"], pid)
        recording.exit(pid)
    path = saved(tmp_path, recording.file())
    assert tally("sym", "-i", path) == {"plain": 5000}

    log = tmp_path / "opens"
    subprocess.run(["strace", "-f", "-e", "trace=open,openat", "-o", log, perfx, "report", "-i",
                    path], check=True, capture_output=True)
    opens = [line for line in log.read_text().splitlines() if "O_PATH" not in line]
    assert sum(f'{program.path.name}"' in line for line in opens) == 1


@pytest.mark.unsanitized("a sanitizer keeps memory that has been freed")
@pytest.mark.parametrize("command", [["report", "-s", "comm,dso,sym"], ["script", "-G"]])
def test_memory_follows_the_keys_and_not_the_samples(command, perfx, tmp_path):
    def peak_kb(rounds):
        recording = Recording()
        for n in range(2000):
            recording.sample(0x1000 + n % 50, time=0x1122334455667788)
        block, recording.records = b"".join(recording.records), []
        with open(tmp_path / "perf.data", "wb") as out:
            out.write(recording.pipe())
            for n in range(rounds):
                out.write(block.replace(recording.words([0x1122334455667788]),
                                        recording.words([10**9 + n])))
        # What wait4() reports would include the peak of this process, from before the exec.
        return int(subprocess.run(["time", "-f", "%M", perfx, *command, "--jobs", "2"],
                                  cwd=tmp_path, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                                  stderr=subprocess.PIPE, check=True).stderr)

    small, large = peak_kb(100), peak_kb(1000)
    assert os.path.getsize(tmp_path / "perf.data") > 100e6 and large < small + 3000
