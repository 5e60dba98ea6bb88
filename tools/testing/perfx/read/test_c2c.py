# SPDX-License-Identifier: GPL-2.0
"""`c2c`, on recordings whose sharing is known, and on programs whose layout the compiler tells."""

import csv
import json
import re
import shutil
import subprocess

import pytest
import test_mem_events
from perf_data import ADDR, DATA_SRC, KERNEL, PHYS_ADDR, USUAL, WEIGHT, Event, Recording
from reading import SHARED, Program, needs_shared, run, saved, squeezed, tally

sysfs = test_mem_events.sysfs


def source(op=2, levels=0, snoop=2, number=0, remote=0, more=0, hops=0, locked=False):
    """`levels` has PERF_MEM_LVL_* bits, and 2 among them means a hit."""
    return (op | levels << 5 | snoop << 19 | locked << 25 | number << 33 | remote << 37
            | more << 38 | hops << 43)


LOAD, STORE = source(levels=0x0a), source(op=4, levels=0x0a, snoop=1)
HITM, ATOMIC = source(levels=0x42, snoop=16), source(levels=0x42, snoop=16, locked=True)
REMOTE_HITM = source(levels=0x02, snoop=16, number=11, remote=1)
PEER = source(levels=0x22, snoop=0, number=2, more=2)
HEAP, QUEUE, PHYSICAL = 0x5000_0000, "/dev/shm/queue", 0x7_0000


def recording(fields=PHYS_ADDR, pids=(10, 20)):
    """Each process has a heap at the same address, and the queue at its own."""
    made = Recording(Event("mem", USUAL | ADDR | WEIGHT | DATA_SRC | fields, type=4))
    for pid in pids:
        made.comm(pid, f"p{pid}")
        made.mmap(pid, HEAP, 1 << 20, "[heap]", protection=3)
        made.mmap(pid, pid << 32, 1 << 20, QUEUE, protection=3, shared=True, inode=(0, 24, 7, 1))
    return made


def touch(made, tid, address, kind, times=1, **more):
    for _ in range(times):
        made.sample(pid=tid // 10 * 10, tid=tid, addr=address, data_src=kind,
                    **{"weight": 100, "cpu": tid % 10, **more})


def c2c(made, *options, **how):
    return run("c2c", "report", *options, data=made.file(), **how)


def found(made, *options):
    return json.loads(c2c(made, "--format", "json", *options).out)


def brief(made, *options, keys="phys_line hits loads stores pids"):
    return [tuple(line[key] for key in keys.split()) for line in found(made, *options)["lines"]]


# Each access is a thread, an offset, a data source and how often.
VERDICTS = {
    "own counters": ("false", [(10, 0, STORE, 5), (11, 8, STORE, 5), (10, 0, HITM, 5)]),
    "a reader beside a writer": ("false", [(10, 0, STORE, 1), (11, 8, HITM, 1)]),
    "a reader of a writer": ("true", [(10, 0, STORE, 1), (11, 0, HITM, 1)]),
    "atomics on one word": ("true", [(10, 0, ATOMIC, 3), (11, 0, ATOMIC, 3)]),
    "atomics on two words": ("false", [(10, 0, ATOMIC, 3), (11, 8, ATOMIC, 3)]),
    "a lock and its data": ("true", [(tid, offset, kind, 4) for tid in (10, 11)
                                     for offset in (0, 8) for kind in (STORE, HITM)]),
    "a producer and a consumer": ("true", [(10, 0, STORE, 9), (11, 0, HITM, 9),
                                           (11, 8, STORE, 9), (10, 8, HITM, 9)]),
    "a constant beside a lock": ("both", [(10, 0, ATOMIC, 5), (11, 0, ATOMIC, 5),
                                          (10, 8, HITM, 5), (11, 8, HITM, 5)]),
    "counters that main sets and sums": ("false", [
        (10, 0, STORE, 1), (10, 8, STORE, 1), (10, 0, HITM, 1), (11, 0, STORE, 50),
        (11, 0, HITM, 50), (12, 8, STORE, 50), (12, 8, HITM, 50)]),
    "only the writer waits": ("false", [(10, 0, STORE, 2), (10, 0, HITM, 2), (11, 8, LOAD, 2)]),
    "one thread": ("unknown", [(10, 0, STORE, 5), (10, 8, HITM, 5)]),
    "no writes": ("unknown", [(10, 0, HITM, 5), (11, 8, HITM, 5)]),
    "a private page used again": ("unknown", [(10, 0, STORE, 5), (20, 0, HITM, 5)]),
}


@pytest.mark.parametrize("case", VERDICTS)
def test_the_verdict(case):
    made = recording()
    for tid, offset, kind, times in VERDICTS[case][1]:
        touch(made, tid, HEAP + offset, kind, times, phys=PHYSICAL + offset)
    assert brief(made, keys="sharing") == [(VERDICTS[case][0],)]


@pytest.mark.parametrize("size", [128, 256])
def test_a_line_is_as_long_as_the_recorded_machines(size):
    made = recording()
    made.features[20] = made.pack("II", 1, 2) + b"".join(
        made.pack("4I", level, line, 64, 8) + b"".join(map(made.string, (kind, "32K", "0")))
        for level, line, kind in ((1, size, "Data"), (2, 512, "Unified")))
    for tid, offset, kind in ((10, 0, STORE), (11, size - 1, HITM), (11, size, LOAD)):
        touch(made, tid, HEAP + offset, kind, phys=PHYSICAL + offset)
    assert brief(made, keys="sharing loads stores") == [("false", 1, 1)]
    for key, start in (("dcacheline", HEAP), ("phys_line", PHYSICAL)):
        assert tally(key, data=made.file()) == {hex(start): 2, hex(start + size): 1}


def test_the_kernels_data_is_shared_between_cpus_and_not_threads():
    made, line = recording(0), 0xffff_8880_0000_1000
    for tid in (10, 20):
        for cpu in (0, 1):
            for kind in (STORE, HITM):
                touch(made, tid, line + 8 * cpu, kind, cpu=cpu, mode=KERNEL)
    assert brief(made, keys="sharing pids") == [("false", [10, 20])]


def test_without_physical_addresses_only_shared_mappings_merge():
    made = recording(0, pids=(10, 20, 30))
    made.mmap(20, 0x9000, 0x1000, QUEUE, 0x2000, protection=3, shared=True, inode=(0, 24, 7, 1))
    made.mmap(30, 0x9000, 0x1000, QUEUE, 0x2000, protection=3, shared=True, inode=(0, 24, 8, 1))
    touch(made, 10, (10 << 32) + 0x2040, HITM, 5)
    touch(made, 20, 0x9048, STORE)
    touch(made, 30, 0x9048, HITM, 3)
    touch(made, 10, HEAP, HITM, 2)
    made.mmap(10, HEAP, 2 << 20, "[heap]", protection=3)
    touch(made, 10, HEAP, STORE)
    touch(made, 20, HEAP, HITM)
    assert brief(made, keys="phys_line mapping mapping_offset hits stores pids") == [
        (None, QUEUE, "0x2040", 5, 1, [10, 20]), (None, QUEUE, "0x2040", 3, 0, [30]),
        (None, "[heap]", "0x0", 2, 1, [10]), (None, "[heap]", "0x0", 1, 0, [20])]


def test_unresolved_physical_addresses_join_their_line_and_no_other():
    made = recording()
    touch(made, 10, 10 << 32, HITM, 9, phys=0)
    touch(made, 20, (20 << 32) + 8, STORE, phys=PHYSICAL + 8)
    touch(made, 10, HEAP, HITM, 7, phys=0x1000)
    touch(made, 11, HEAP, STORE, phys=2**64 - 1)
    touch(made, 10, HEAP + 64, HITM, 3, phys=0)
    touch(made, 10, HEAP + 128, HITM, 2, phys=0)
    # This page moved, so its unresolved sample belongs to neither place.
    touch(made, 10, HEAP + 4096, HITM, phys=0)
    for physical in (0x2000, 0x3000):
        touch(made, 10, HEAP + 4096, STORE, phys=physical)
    touch(made, 10, 0, HITM)
    assert brief(made) == [(hex(PHYSICAL), 9, 9, 1, [10, 20]), ("0x1000", 7, 7, 1, [10]),
                           (None, 3, 3, 0, [10]), (None, 2, 2, 0, [10]), (None, 1, 1, 0, [10])]
    whole = found(made)
    assert whole["losses"] == {"unresolved_physical_addresses": 16}
    assert whole["totals"]["without_addr"] == 1
    assert "--strict" in c2c(made, "--strict", status=1).err


# As arch/x86/events/amd/ibs.c and intel/ds.c, and perf's arm-spe.c, make them.
@pytest.mark.parametrize("data_source,count,display", [
    (HITM, "lcl_hitm", "tot"), (REMOTE_HITM, "rmt_hitm", "tot"),
    (source(levels=0x402, snoop=16, number=3, remote=1), "rmt_hitm", "tot"),
    (source(levels=0x442, snoop=16, number=11, hops=1), "lcl_hitm", "tot"),
    (source(levels=0x802, snoop=16, number=11, remote=1, hops=2), "rmt_hitm", "tot"),
    (PEER, "lcl_peer", "peer"),
    (source(levels=1, snoop=0, number=15, remote=1, more=2), "rmt_peer", "peer")])
def test_each_kind_of_hit_counts_once(data_source, count, display):
    made = recording(0)
    touch(made, 10, HEAP, data_source)
    # IBS also samples what is no access.
    touch(made, 10, HEAP, source(op=1, snoop=16))
    whole = found(made)
    hits = {key: value for key, value in whole["totals"].items() if key[:4] in ("lcl_", "rmt_")}
    assert {key: value for key, value in hits.items() if value} == {count: 1}
    assert (whole["display"], whole["totals"]["other_records"]) == (display, 1)
    assert [(line[count], line["loads"]) for line in whole["lines"]] == [(1, 1)]


def test_ranking_limits_and_filters():
    made = recording(0)
    touch(made, 10, HEAP, HITM, 1200)
    touch(made, 11, HEAP + 64, REMOTE_HITM, 30)
    touch(made, 10, HEAP + 64, HITM, 2)
    touch(made, 20, HEAP + 128, HITM)
    touch(made, 20, HEAP + 192, PEER, 4)

    def hits(*options):
        return [count for count, in brief(made, *options, keys="hits")]
    assert hits() == [1200, 32]
    assert "Not shown: 1 line, with 1 HITM" in c2c(made).out
    assert hits("--show-all") == [1200, 32, 1]
    assert hits("--percent-limit", "5") == [1200]
    assert [hits("-d", kind) for kind in ("lcl", "rmt", "peer")] == [[1200, 2], [30], [4]]
    assert hits("--double-cl") == [1232]
    assert hits("--tid", 11) == hits("-C", 1) == [30]
    assert hits("--comms", "p20") == hits("--pid", 20) == [4]
    assert hits("--stats") == [] and "Pareto" not in c2c(made, "--stats").out


@pytest.mark.parametrize("kind,options,message", [
    (source(levels=0x0a, snoop=1), [], "says whether another core had the data"),
    (LOAD, [], "no contention was sampled"), (STORE, [], "has no loads, and"),
    (0x1e05080021, [], "no loads or stores"), (PEER, ["-d", "tot"], "give -d peer")])
def test_an_empty_report_says_why(kind, options, message):
    made = recording(0)
    touch(made, 10, HEAP, kind)
    assert message in c2c(made, *options).err
    assert brief(made, *options) == []
    assert c2c(made, "--format", "csv", *options).out.startswith("index,phys_line,")


@pytest.mark.parametrize("options,status,message", [
    (["-d", "all"], 2, "tot, lcl, rmt or peer"), (["-c", "cpu"], 2, "pid, tid, dso or iaddr"),
    (["-g"], 2, "not provided"), (["--stitch-lbr"], 2, "not provided"),
    (["--type-of", "queue"], 2, "MAPPING=STRUCT"), (["--type-of", "queu=x"], 2, "mean queue"),
    (["--type-of", "queue=x"], 1, "build with -g"), (["--percent-limit", "x"], 2, "0 to 100"),
    (["--type-of", "queue=x@/nowhere"], 1, "cannot read /nowhere")])
def test_what_is_refused(options, status, message):
    assert message in c2c(recording(), *options, status=status).err


def test_a_recording_without_addresses_is_refused():
    assert "no data addresses" in c2c(Recording(), status=1).err


def test_the_details_of_a_line():
    made = recording()
    made.nodes({0: "0", 1: "1"}, {0: [1], 1: [0]})
    for pid in (10, 20):
        made.mmap(pid, pid << 16, 0x1000, "/nowhere/code")
        touch(made, pid, (pid << 32) + 8, HITM, phys=PHYSICAL + 8, ip=(pid << 16) + 4, weight=pid)
    touch(made, 21, (20 << 32) + 16, STORE, 3, phys=PHYSICAL + 16, ip=(20 << 16) + 8)
    [line] = found(made)["lines"]
    assert (line["phys_node"], line["false_share"]) == (1, 100)
    assert [[offset[key] for key in ("offset", "readers", "writers", "cpus", "nodes")]
            for offset in line["offsets"]] == [
        [8, [10, 20], [], [0], [0]], [16, [], [21], [1], [1]]]
    assert [(one["tid"], one["hits"], one["stores"]) for one in line["threads"]] == [
        (10, 1, 0), (20, 1, 0), (21, 0, 3)]
    text = squeezed(c2c(made, "-N").out)
    assert "0 100.00% 2 0 2 3 2 3 false 0x70000 queue+0x0" in text
    assert "0x08 2 2 0 false 10,20 - 0 0" in text
    assert "0x08 2 2 0 15.0 [.] 0x4 code 0{1 100.0% n/a}" in text
    assert "0x10 0 0 3 N/A [.] 0x8 code 1{1}" in squeezed(c2c(made, "-NN").out)
    rows = csv.DictReader(c2c(made, "-c", "tid", "--format", "csv").out.splitlines())
    assert [(row["offset"], row["tid"], row["hit_latency"]) for row in rows] == [
        ("8", "10", "10"), ("8", "20", "20"), ("16", "21", "")]


def test_long_lists_of_code_keep_the_hits():
    made = recording(0)
    for ip in range(40):
        touch(made, 10, HEAP, STORE, 2, ip=0x1000 + ip)
    touch(made, 11, HEAP + 8, HITM, ip=0xabcd)
    text = c2c(made).out
    assert "0xabcd" in text and "Not shown: 25 rows, with 0 HITM" in text
    assert c2c(made, "--show-all").out.count("[.]") == 41


def test_names_stay_text():
    made, name = recording(0, pids=()), '=\x1b[2J",\n'
    made.comm(10, name)
    made.mmap(10, HEAP, 4096, "/" + name, protection=3, shared=True)
    touch(made, 10, HEAP, HITM, ip=HEAP)
    shown = '=\\x1b[2J",\\x0a'
    text = c2c(made, "-c", "tid,dso").out
    assert "\x1b" not in text and text.count(shown) == 5
    assert found(made)["lines"][0]["threads"][0]["comm"] == shown
    [row] = csv.DictReader(c2c(made, "-c", "tid", "--format", "csv").out.splitlines())
    assert row["comm"] == "'" + shown


@needs_shared
@pytest.mark.parametrize("kind,more", [("pebs", []), ("spe", []), ("spe", ["--switch-events"])])
def test_the_generators_truth(kind, more, tmp_path):
    path = tmp_path / "perf.data"
    subprocess.check_call([SHARED / "tools/make-recording", kind, path, "--samples=20000", *more])
    truth = json.loads((tmp_path / "perf.data.truth.json").read_text())
    text, again = (run("c2c", "report", "-i", path, "--format", "json", "--jobs", jobs).out
                   for jobs in (1, 5))
    assert text == again
    whole = json.loads(text)
    totals, line, levels = whole["totals"], whole["lines"][0], truth["loads_by_level"]
    assert (totals["loads"], totals["stores"]) == (truth["ops"]["load"], truth["ops"]["store"])
    assert totals["lcl_peer" if kind == "spe" else "lcl_hitm"] == levels["peer"]
    assert (totals["load_l1"], totals["load_local_dram"]) == (levels["L1"], levels["RAM"])
    assert totals["load_l2"] + totals["load_llc"] == levels["L2"] + levels["L3"] + levels["peer"]
    assert totals["load_remote_cache"] + totals["load_remote_dram"] == levels["remote"]
    assert [line[key] for key in ("phys_line", "loads", "stores", "pids", "sharing")] == [
        truth["contended_phys_line"], *map(truth["contended_line_ops"].get, ("load", "store")),
        [1000, 1100, 1200, 1300], "false"]
    assert whole["losses"] == {}
    # The library is this machine's, whichever the recording claims to be from.
    assert all(row["sym"] for offset in line["offsets"] for row in offset["code"])


@needs_shared
@pytest.mark.parametrize("kind", ["pebs", "spe"])
def test_the_counts_are_perfs(kind, perf, tmp_path):
    path = tmp_path / "perf.data"
    subprocess.check_call([SHARED / "tools/make-recording", kind, path, "--samples", "10000"])
    texts = [run("c2c", "report", "-i", path, "--stdio", "--stats", **how).out
             for how in ({}, {"program": perf})]
    ours, theirs = (dict(re.findall(r"^ +(\w.*?) +: +(\d+)$", text, re.M)) for text in texts)
    common = ours.keys() & theirs.keys()
    assert len(common) >= 15
    if kind == "spe":
        # perf counts a load from a remote cache as one from remote DRAM too.
        common -= {"Load Remote DRAM"}
    assert {key: ours[key] for key in common} == {key: theirs[key] for key in common}


SOURCE = r"""
#include <array>
#include <atomic>
#include <cstdio>
#ifndef APART
#define APART
#endif
namespace app {
struct Empty {};
struct Base : Empty { long id; };
typedef struct { short x; char tag; int y; } Point;
struct Whole : Base {
    static int instances;
    Point grid[2][3];
    union { long wide; char bytes[8]; } either;
    struct { int inner; };
    unsigned low : 4, high : 8;
    std::atomic<long> count;
    std::array<int, 4> slots;
};
int Whole::instances;
Whole whole;
struct Ring { long head, tail; Point items[]; };
}
struct Stats { long hits; APART long misses; };
alignas(64) Stats stats;
app::Ring* volatile ring;
app::Point* pair() { static app::Point kept[2]; return kept; }
#define AT(x) printf("%s %ld\n", #x, (long)&(x))
int main() {
    using app::whole;
    AT(whole.id), AT(whole.grid[1][2].y), AT(whole.grid[0][1].tag), AT(whole.either.wide);
    AT(whole.either.bytes[3]), AT(whole.inner), AT(whole.count), AT(whole.slots[2]);
    AT(stats.hits), AT(stats.misses), AT(pair()[1].y), AT(app::Whole::instances);
    return ring != nullptr && ring->head != 0;
}
"""


def build(path, *flags):
    """The program itself says where each field is."""
    program = Program(path, SOURCE, "-no-pie", *flags)
    listing = subprocess.check_output([path], text=True)
    program.fields = {name: int(at) for name, at in map(str.split, listing.splitlines())}
    return program


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("c2c") / "before")


def running(program):
    made = recording(0, pids=(10,))
    program.map_into(made, 10, 0)
    return made


def fields_at(made, addresses, *options):
    for address in addresses:
        touch(made, 10, address, HITM)
    named = {int(line["addr"], 16) + offset["offset"]: offset["field"]
             for line in found(made, *options)["lines"] for offset in line["offsets"]}
    return [named[address] for address in addresses]


def check_fields(program):
    at = program.fields
    wanted = {address: "app::" * name.startswith("whole") + name.replace("pair()", "pair()::kept")
              for name, address in at.items()}
    wanted.update({at["whole.inner"] + 4: "app::whole.low|high",
                   at["whole.inner"] + 5: "app::whole.high",
                   at["whole.count"] + 4: "app::whole.count",
                   at["whole.grid[0][1].tag"] + 1: "app::whole.grid[0][1]+0x3"})
    assert fields_at(running(program), list(wanted)) == list(wanted.values())


def test_fields_are_named(program):
    check_fields(program)


def test_old_dwarf_in_a_file_of_its_own(tmp_path):
    program = build(tmp_path / "old", "-gdwarf-2", "-gz")
    for command in (["--only-keep-debug", "old", "old.debug"],
                    ["--strip-all", "--add-gnu-debuglink=old.debug", "old"]):
        subprocess.check_call(["objcopy", *command], cwd=tmp_path)
    check_fields(program)


def test_without_dwarf_a_variable_has_its_offset(program, tmp_path):
    plain = shutil.copy(program.path, tmp_path / "plain")
    subprocess.check_call(["objcopy", "--strip-debug", plain])
    made = running(program)
    (tmp_path / str(program.path.parent)[1:]).mkdir(parents=True)
    shutil.move(plain, tmp_path / str(program.path)[1:])
    assert fields_at(made, [program.fields["stats.misses"]], "--symfs", tmp_path) == ["stats+0x8"]


def test_the_kernels_variables_have_fields(tmp_path):
    text = 'extern "C" { void _text() {} struct { long next, owner; } lock; }'
    kernel, slide = Program(tmp_path / "vmlinux", text, "-nostdlib", "-static", "-e_text"), 2**63
    made, start = recording(0), slide + kernel.symbols["_text"]
    made.mmap(-1, start, 0x1000, "[kernel.kallsyms]_text", start)
    touch(made, 10, slide + kernel.symbols["lock"] + 8, HITM, mode=KERNEL)
    assert brief(made, "-k", kernel.path, keys="fields") == [(["lock.owner"],)]


def test_two_halves_of_one_field_are_one_datum(program):
    made = running(program)
    touch(made, 10, program.fields["stats.hits"], STORE)
    touch(made, 11, program.fields["stats.hits"] + 4, HITM)
    assert brief(made, keys="sharing variable type") == [("true", "stats", "Stats")]


@pytest.mark.parametrize("option,offset,field", [
    ("/dev/shm/queue=app::Ring", 8, "app::Ring.tail"), ("que*=Ring", 820, "Ring.items[100].y"),
    ("queue=struct Stats", 16, None), ("queue+0x100=Stats[]", 0x128, "Stats[2].misses"),
    ("queue=Point@{}", 2, "Point.tag")])
def test_the_type_of_a_segment(program, option, offset, field):
    made = recording(0) if "@" in option else running(program)
    assert fields_at(made, [(10 << 32) + offset], "--type-of", option.format(program.path)) == [
        field]


def test_a_baseline_shows_that_padding_helped(program, tmp_path):
    def play(one, queue_at):
        """A load is a HITM if another thread wrote its line last."""
        made, last = running(one), {}
        for _ in range(20):
            for tid, field in ((10, "stats.hits"), (11, "stats.misses")):
                address = one.fields[field]
                touch(made, tid, address, HITM if last.get(address // 64, tid) != tid else LOAD)
                touch(made, tid, address, STORE)
                last[address // 64] = tid
        made.mmap(10, queue_at, 4096, QUEUE, 4096, protection=3, shared=True, inode=(0, 24, 7, 1))
        touch(made, 10, queue_at + 72, ATOMIC, 2)
        touch(made, 11, queue_at + 72, ATOMIC)
        return made
    before = play(program, 0x7000_0000)
    after = play(build(tmp_path / "after", "-DAPART=alignas(64)"), 0x7100_0000)
    assert brief(before, keys="sharing fields")[0] == ("false", ["stats.hits", "stats.misses"])
    baseline = ["--baseline", saved(tmp_path, before.file())]
    assert [[row[key] for key in ("data", "baseline_hits", "hits", "baseline_sharing", "sharing")]
            for row in found(after, *baseline)["comparison"]["rows"]] == [
        ["stats", 39, 0, "false", None], ["queue+0x1040", 3, 3, "true", "true"]]
    assert "39 0 -39 13 -100.0% 3900 0 false - stats" in squeezed(c2c(after, *baseline).out)


def dry_run(sysfs, *words, status=0):
    return run(*words, "-v", "-v", "--dry-run", "true", env=sysfs, status=status,
               cwd=sysfs["HOME"]).err


@pytest.mark.parametrize("machine,ours,of_mem", [
    ("skylake", "-l 67 -u -c 500 -g", "--ldlat 67 -U -c 500 -g"), ("zen", "-a", "-a"),
    ("neoverse", "-k", "-K"), ("skylake", "-e ldlat-stores -z", "-t store -z")])
def test_record_is_mem_record(sysfs, ours, of_mem):
    text = dry_run(sysfs, "c2c", "rec", *ours.split())
    physical = ["--phys-data"] * ("physical addresses are left out" not in text)
    attrs = test_mem_events.hardware_attrs(text)
    assert attrs and attrs == test_mem_events.hardware_attrs(
        dry_run(sysfs, "mem", "record", *physical, *of_mem.split()))


def test_record_does_not_fall_back_on_page_faults(tmp_path):
    (tmp_path / "bus/event_source/devices").mkdir(parents=True)
    env = {"SYSFS_PATH": str(tmp_path), "HOME": str(tmp_path)}
    (tmp_path / "devices/system/cpu").mkdir(parents=True)
    (tmp_path / "devices/system/cpu/online").write_text("0\n")
    text = dry_run(env, "c2c", "record")
    assert "from cpu-clock and the registers" in text and "faults" not in text
