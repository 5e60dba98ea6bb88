# SPDX-License-Identifier: GPL-2.0
"""From `mem record` to `mem report` on this machine. The truth is the workload's pagemap."""

import collections
import json
import mmap
import subprocess
import sys
from pathlib import Path

import pytest
from lib.cache import REPO
from reading import Program, lines, run, squeezed
from recorder import needs_root, started

pytestmark = needs_root
FAULTS = ("-e", "minor-faults", "-c", "1")
EVERY_FAULT = ["minor-faults: sample_period=1", "major-faults: sample_period=1"]
without_pmu = pytest.mark.skipif(
    any(Path("/sys/bus/event_source/devices").glob("[cai][prb][ums]*")),
    reason="this machine has a PMU")

OBJECTS = """
#include <cstdlib>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>
alignas(4096) char in_data[1 << 16] = {1}, in_bss[1 << 16];
#define TOUCH(name) extern "C" __attribute__((noinline)) void name(void* at) { \\
    ((volatile char*)at)[8192] = __LINE__; }
TOUCH(data) TOUCH(bss) TOUCH(heap) TOUCH(stack) TOUCH(anonymous) TOUCH(file) TOUCH(sysv)
int main(int, char** words) {
    char deep[1 << 18];
    const int fd = open(words[1], O_RDWR | O_CREAT, 0600), id = shmget(IPC_PRIVATE, 1 << 16, 0600);
    if (ftruncate(fd, 1 << 16) || pwrite(fd, "x", 1, 8192) != 1) return 1;
    data(in_data), bss(in_bss), heap(malloc(1 << 16)), stack(deep);
    anonymous(mmap(0, 1 << 16, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    file(mmap(0, 1 << 16, 3, MAP_SHARED, fd, 0));
    sysv(shmat(id, 0, 0));
    return shmctl(id, IPC_RMID, 0);
}
"""


@pytest.fixture(scope="module")
def sharer(tmp_path_factory):
    path = tmp_path_factory.mktemp("sharer") / "sharer"
    subprocess.check_call(["gcc", "-O2", "-D_GNU_SOURCE", "-o", path,
                           REPO / "tools/testing/guest/sharer.c"])
    return path


def pages_said(text):
    pages = {tuple(int(word, 0) for word in line.split()) for line in text.splitlines()}
    assert len(pages) == 128 and len({physical for _, _, physical in pages}) == 64
    return pages


def table(directory, *options):
    return json.loads(run("mem", "report", "--format", "json", *options,
                          cwd=directory).out)["tables"][0]


def shared(directory):
    return {(row["pid"], int(row["addr"], 16), int(row["phys_page"], 16)): row["evidence"]
            for row in table(directory, "--shared")["rows"] if "segment" in row["path"]}


def test_every_physical_address_is_pagemaps(sharer, perf, tmp_path):
    done = run("mem", "--phys-addr", "rec", *FAULTS, sharer, "write", 0, cwd=tmp_path)
    theirs = run("script", "-F", "pid,addr,phys_addr", "-i", "perf.data", program=perf,
                 cwd=tmp_path).out
    ours = lines("pid,addr,phys_addr", cwd=tmp_path)
    assert ours == squeezed(theirs)
    assert pages_said(done.out) <= {(int(pid), int(virtual, 16), int(physical, 16))
                                    for pid, virtual, physical in map(str.split, ours)}
    assert shared(tmp_path) == dict.fromkeys(pages_said(done.out), "sampled")


@pytest.mark.parametrize("how,most_sampled", [("read", 64 + 8), ("populate", 64)])
def test_pages_that_cause_no_fault_are_paired(how, most_sampled, sharer, tmp_path):
    done = run("mem", "-p", "record", *FAULTS, sharer, how, 1000, cwd=tmp_path)
    pages = shared(tmp_path)
    assert set(pages) == pages_said(done.out)
    evidence = collections.Counter(pages.values())
    assert set(evidence) == {"sampled", "mapped"} and 64 <= evidence["sampled"] <= most_sampled


@pytest.mark.parametrize("how", ["read", "populate"])
def test_processes_that_exit_at_once_are_paired(how, sharer, tmp_path):
    done = run("mem", "-p", "record", *FAULTS, sharer, how, 0, cwd=tmp_path)
    assert set(shared(tmp_path)) == pages_said(done.out)


@pytest.mark.parametrize("target", ["--pid", "-a"])
def test_attaching_late(target, sharer, tmp_path):
    with started(sharer, "write", 600_000) as process:
        pages = pages_said("".join(process.stdout.readline() for _ in range(128)))
        pids = ",".join({str(pid) for pid, _, _ in pages})
        run("mem", "-p", "record", *FAULTS, target, *[pids] * (target != "-a"), "true",
            cwd=tmp_path)
    assert {page: how for page, how in shared(tmp_path).items()
            if str(page[0]) in pids} == dict.fromkeys(pages, "mapped")


def test_data_objects_are_named(tmp_path):
    program = Program(tmp_path / "objects", OBJECTS, "-fno-stack-clash-protection").path
    run("mem", "record", *FAULTS, program, "mapped", cwd=tmp_path)
    program.unlink()
    rows = {row["sym"]: row for row in table(tmp_path, "-s", "sym,data_kind,symbol_daddr")["rows"]}
    expected = {"data": "globals", "bss": "globals", "heap": "heap", "stack": "stack",
                "anonymous": "anonymous", "file": "shared file", "sysv": "SysV shm"}
    assert {name: rows[name]["data_kind"] for name in expected} == expected
    assert [rows[name]["symbol_daddr"] for name in ("data", "bss")] == [
        "in_data+0x2000", "in_bss+0x2000"]


def events(directory):
    return run("evlist", "-F", cwd=directory).out.splitlines()


@without_pmu
@pytest.mark.parametrize("options,faults", [
    ("", []), ("-t load,store", []), ("--phys-addr", EVERY_FAULT),
    ("--data-page-size", EVERY_FAULT)])
def test_without_the_hardware_it_samples_a_clock_and_says_so(options, faults, tmp_path):
    said = run("mem", "record", *options.split(), "true", cwd=tmp_path).err
    assert "from cpu-clock and the registers, because this machine has no CPU PMU" in said
    assert events(tmp_path) == [*faults, "cpu-clock: sample_freq=2000",
                                "nearby-stores: sample_period=1"]
    report = run("mem", "rep", cwd=tmp_path).out
    assert "it is no latency" in report and ("not heat" in report) == bool(faults)


@without_pmu
def test_a_period_is_the_clock_s_unless_no_clock_can_have_it(tmp_path):
    run("mem", "record", "-p", "-c", 100_000, "true", cwd=tmp_path)
    assert events(tmp_path)[:3] == [*EVERY_FAULT, "cpu-clock: sample_period=100000"]
    assert "too short for a clock" in run("mem", "record", "-c", 1, "true", cwd=tmp_path).err
    assert events(tmp_path) == EVERY_FAULT


@without_pmu
@pytest.mark.parametrize("option,what", [("-t load", "only loads"), ("-t store", "only stores"),
                                         ("--ldlat 30", "loads by their latency")])
def test_what_only_the_hardware_can_choose_is_refused(option, what, tmp_path):
    (tmp_path / "perf.data").write_text("earlier")
    error = run("mem", "--phys-addr", "rec", *option.split(), "true", cwd=tmp_path, status=1).err
    assert f"cannot sample {what}: " in error and "PMU" in error and "hint:" in error
    assert (tmp_path / "perf.data").read_text() == "earlier"


@without_pmu
def test_the_default_events_pair_shared_pages_and_know_their_size(sharer, tmp_path):
    done = run("mem", "-p", "--data-page-size", "record", sharer, "write", 0, cwd=tmp_path)
    assert shared(tmp_path) == dict.fromkeys(pages_said(done.out), "sampled")
    report = run("mem", "report", "--format", "json", "-s", "data_kind,data_page_size",
                 cwd=tmp_path)
    [faults] = [each for each in json.loads(report.out)["tables"]
                if each["event"] == "minor-faults"]
    assert [(row["data_page_size"], row["samples"]) for row in faults["rows"]
            if row["data_kind"] == "memfd"] == [(mmap.PAGESIZE, 128)]


def test_every_fault_can_be_asked_for_by_name(tmp_path):
    listed = run("mem", "record", "-e", "list", cwd=tmp_path).out.splitlines()
    assert {"cpu-clock", "mem-faults"} <= {line.split()[0] for line in listed
                                           if ": available" in line}
    run("mem", "record", "-e", "mem-faults", "true", cwd=tmp_path)
    assert events(tmp_path) == EVERY_FAULT
    assert "first touches, not heat" in run("mem", "rep", cwd=tmp_path).out


def test_a_fault_before_its_page_is_unresolved(sharer, tmp_path):
    done = run("record", "-e", "page-faults", "-c", "1", "--phys-addr", sharer, "write", 0,
               cwd=tmp_path)
    assert "before the page exists" in done.err
    result = json.loads(run("report", "--format", "json", "-s", "phys_page", cwd=tmp_path).out)
    samples = {row["phys_page"]: row["samples"] for row in result["tables"][0]["rows"]}
    assert samples[None] == result["losses"]["unresolved_physical_addresses"] >= 128
    assert not [page for page in samples if page and int(page, 16) == 0]


@pytest.mark.unsanitized("the snapshot rests for fifty times as long as it works", part="tsan")
def test_a_process_that_maps_and_never_touches_shares_nothing(tmp_path):
    script = ("import mmap, os, time; big = mmap.mmap(-1, 2 << 30); small = mmap.mmap(-1, 8 << 12);"
              "os.fork() or small.write(bytes(8 << 12)); time.sleep(2)")
    run("mem", "-p", "record", *FAULTS, sys.executable, "-S", "-c", script, cwd=tmp_path)
    assert sum(row["samples"] for row in table(tmp_path, "-s", "data_kind")["rows"]
               if row["data_kind"] == "shared anonymous") == 8
    assert table(tmp_path, "--shared")["rows"] == []


def test_options_after_two_dashes_are_those_of_record(tmp_path):
    run("mem", "record", *FAULTS, "--", "-a", "-o", "all", "true", cwd=tmp_path)
    assert "dummy" in run("evlist", "-i", "all", cwd=tmp_path).out


def test_a_fault_stands_for_its_period(sharer, tmp_path):
    run("mem", "record", "-e", "minor-faults", "-c", 8, sharer, "write", 0, cwd=tmp_path)
    result = table(tmp_path)
    assert result["period"] == 8 * result["samples"] > 0
