# SPDX-License-Identifier: GPL-2.0
"""`mem report`, the physical sort keys and `irq`, on recordings whose contents are known."""

import csv
import io
import json
import random
import re
import subprocess

import perf_data as pd
import pytest
from perf_data import Event, Recording, Seen
from reading import SHARED, Program, lines, needs_shared, report, run, saved, squeezed, tally

PAGE, GIB = 4096, 1 << 30
MEMORY = pd.USUAL | pd.ADDR | pd.WEIGHT | pd.DATA_SRC | pd.PHYS_ADDR
LOADS, STORES = Event("loads", MEMORY, type=4), Event("stores", MEMORY, type=4, config=1)
FAULTS = Event("minor-faults", MEMORY, type=1, config=5, period=1)
QUEUE, INODE = "/dev/shm/queue", (0, 24, 7, 99)
BASES = {10: 0x7f0000000000, 20: 0x7e0000123000, 30: 0x500000}


def mem(*arguments, **options):
    return json.loads(run("mem", "report", "--format", "json", *arguments, **options).out)


def physical(page):
    """Where a page of the segment is: in no order, as in life."""
    return GIB + page * 37 % 64 * 3 * PAGE


def attach(recording, pid, path=QUEUE, inode=INODE, shared=True, pages=64, offset=0):
    recording.comm(pid, f"p{pid}")
    recording.mmap(pid, BASES[pid], pages * PAGE, path, offset, protection=3, shared=shared,
                   inode=inode)


def touch(recording, pid, pages, **options):
    for page in pages:
        recording.sample(pid=pid, addr=BASES[pid] + page * PAGE + pid,
                         phys=physical(page) + pid, **options)


def seen(pid, pages, is_whole=True):
    return Seen(pid, BASES[pid], 64 * PAGE, QUEUE, INODE,
                [(BASES[pid] + page * PAGE, physical(page), 1) for page in pages],
                is_whole=is_whole)


def shared(recording, *arguments):
    """Each row's evidence by process and page, once its addresses have been checked."""
    [table] = mem("--shared", *arguments, data=recording.file())["tables"]
    found = {}
    for row in table["rows"]:
        page = int(row["offset"], 16) // PAGE
        assert int(row["phys_page"], 16) == physical(page)
        assert int(row["addr"], 16) == BASES[row["pid"]] + page * PAGE
        found[row["pid"], page] = row["evidence"]
    assert len(found) == len(table["rows"]) and table["pages"] == len({key[1] for key in found})
    return found


def each(pid, pages, evidence):
    return {(pid, page): evidence for page in pages}


def two_processes(*events):
    recording = Recording(*events or [FAULTS])
    attach(recording, 10)
    attach(recording, 20)
    return recording


def test_a_writer_and_a_reader_meet_across_events():
    recording = two_processes(LOADS, STORES)
    touch(recording, 10, range(64), event=1)
    touch(recording, 20, [*range(64), 5, 5])
    assert shared(recording) == each(10, range(64), "sampled") | each(20, range(64), "sampled")
    found = mem("--shared", data=recording.file())
    assert found["tables"][0]["rows"][1] == {
        "phys_page": hex(physical(5)), "pid": 20, "comm": "p20", "addr": hex(BASES[20] + 5 * PAGE),
        "samples": 3, "evidence": "sampled", "offset": "0x5000", "path": QUEUE,
        "dso_daddr": "queue", "data_kind": "POSIX shm", "processes": 2}
    assert "no pagemap snapshot" in found["notes"][0]
    table = run("mem", "rep", "--shared", "--format", "csv", data=recording.file()).out
    assert [{**row, "event": None} for row in csv.DictReader(io.StringIO(table))] == [
        {"event": None, **{name: str(value) for name, value in row.items()}}
        for row in found["tables"][0]["rows"]]
    text = squeezed(run("mem", "rep", "--shared", data=recording.file()).out)
    assert f"# 64 pages of {QUEUE} [POSIX shm], in 2 processes" in text
    address = BASES[20] + 5 * PAGE
    assert f"{physical(5):#018x} 20 p20 {address:#018x} 3 sampled 0x5000 {QUEUE}" in text


@pytest.mark.parametrize("snapshot,left_out,rest", [
    (range(64), 0, "mapped"), (None, 0, "inferred"), ([0], 0, "inferred"),
    (range(0, 64, 16), 60, "inferred")], ids=["seen", "short-lived", "seen-early", "bounded"])
def test_a_reader_faults_on_one_page_in_sixteen(snapshot, left_out, rest):
    recording = two_processes()
    touch(recording, 10, range(64))
    touch(recording, 20, range(0, 64, 16))
    recording.extras(snapshot=[seen(20, snapshot, not left_out)] if snapshot else [],
                     left_out=left_out)
    assert shared(recording) == (each(10, range(64), "sampled") | each(20, range(64), rest)
                                 | each(20, range(0, 64, 16), "sampled"))
    assert mem("--shared", data=recording.file())["losses"] == (
        {"unread_shared_pages": left_out} if left_out else {})


@pytest.mark.parametrize("with_records", [True, False])
def test_the_snapshot_alone(with_records):
    recording = two_processes() if with_records else Recording(FAULTS)
    recording.extras(snapshot=[seen(10, range(64)), seen(20, range(40)), seen(30, [3, 50])])
    assert shared(recording) == (each(10, [*range(40), 50], "mapped")
                                 | each(20, range(40), "mapped") | each(30, [3, 50], "mapped"))
    assert shared(recording, "--pid", "20,30") == {(20, 3): "mapped", (30, 3): "mapped"}
    assert {row["comm"] for row in mem("--shared", data=recording.file())["tables"][0]["rows"]} == (
        {"p10", "p20", "seen"} if with_records else {"seen"})


def test_the_snapshot_places_samples_that_lack_a_mapping_or_a_physical_address():
    recording = Recording(FAULTS)
    touch(recording, 10, [1])
    recording.sample(pid=20, addr=BASES[20] + PAGE)
    recording.sample(pid=20, addr=0x9000, phys=0x9000)
    recording.extras(snapshot=[seen(10, [1]), seen(20, [1])])
    found = mem("--shared", data=recording.file())
    assert [(row["pid"], row["evidence"], row["samples"])
            for row in found["tables"][0]["rows"]] == [(10, "sampled", 1), (20, "mapped", 1)]
    assert found["tables"][0]["unmapped_samples"] == 1
    assert found["losses"] == {"unresolved_physical_addresses": 1}


def test_inference_follows_offsets_in_the_file():
    recording = Recording(FAULTS)
    attach(recording, 10)
    attach(recording, 20, "/another/name", pages=2, offset=8 * PAGE)
    touch(recording, 10, range(64))
    assert [(row["addr"], row["phys_page"]) for row in mem("--shared", data=recording.file())[
        "tables"][0]["rows"] if row["pid"] == 20] == [
        (hex(BASES[20] + n * PAGE), hex(physical(8 + n))) for n in (0, 1)]


def test_a_child_counts_once_it_touches_what_it_inherited():
    recording = Recording(FAULTS)
    attach(recording, 10, "/dev/zero (deleted)", pages=2)
    recording.fork(10, 10, tid=11)
    recording.fork(40, 10)
    touch(recording, 10, [0, 1])
    touch(recording, 10, [0, 1], tid=11)
    assert shared(recording) == {}
    recording.fork(50, 10)
    recording.sample(pid=50, addr=BASES[10], phys=physical(0))
    assert [(row["pid"], row["evidence"], row["samples"])
            for row in mem("--shared", data=recording.file())["tables"][0]["rows"]] == [
        (10, "sampled", 2), (50, "sampled", 1), (10, "sampled", 2), (50, "inferred", 0)]


@pytest.mark.parametrize("first,second,private", [
    (("//anon", (0, 0, 0, 0), False), ("//anon", (0, 0, 0, 0), False), 4),
    (("/no/lib.so", INODE, False), ("/no/lib.so", INODE, False), 4),
    (("/dev/zero (deleted)", (0, 1, 5, 0), True), ("/dev/zero (deleted)", (0, 1, 6, 0), True), 0),
    (("/tmp/again", (8, 1, 5, 1), True), ("/tmp/again", (8, 1, 5, 2), True), 0),
    (("/SYSV00000000 (deleted)", (0, 1, 5, 0), True), ("/memfd:x", (0, 1, 5, 0), True), 0)],
    ids=["anonymous", "copies", "two-segments", "inode-reused", "id-equals-inode"])
def test_a_reused_page_is_not_shared(first, second, private):
    recording = Recording(FAULTS)
    for pid, mapping in ((10, first), (20, second)):
        attach(recording, pid, *mapping)
        touch(recording, pid, range(4))
    [table] = mem("--shared", data=recording.file())["tables"]
    assert (table["rows"], table["private_pages"]) == ([], private)


def test_a_private_mapping_shares_a_page_until_it_copies_it():
    recording = two_processes()
    attach(recording, 30, shared=False)
    touch(recording, 10, [0, 1])
    touch(recording, 30, [0])
    recording.sample(pid=30, addr=BASES[30] + PAGE, phys=0x9000)
    recording.sample(pid=30, addr=BASES[30] + 2 * PAGE, phys=0xa000)
    assert shared(recording) == (each(10, [0, 1], "sampled") | each(20, [0, 1], "inferred")
                                 | {(30, 0): "sampled"})


def test_nothing_is_inferred_of_a_device_or_a_page_that_moved():
    recording = Recording(FAULTS)
    for pid in (10, 20):
        attach(recording, pid, "anon_inode:[perf_event]")
    touch(recording, 10, [0])
    assert shared(recording) == {}
    recording = two_processes()
    touch(recording, 10, [0, 1])
    recording.sample(pid=10, addr=BASES[10], phys=0x9000)
    assert shared(recording) == {(10, 1): "sampled", (20, 1): "inferred"}


def test_a_mapping_with_a_build_id_is_the_snapshots_file():
    recording = Recording(FAULTS)
    recording.mmap(10, BASES[10], 64 * PAGE, QUEUE, shared=True, build_id=b"\1" * 20)
    recording.mmap(20, BASES[20], 64 * PAGE, QUEUE, shared=True, build_id=b"\1" * 20)
    touch(recording, 10, [0])
    recording.extras(snapshot=[seen(20, [0])])
    assert shared(recording) == {(10, 0): "sampled", (20, 0): "mapped"}


def test_a_vast_snapshot_is_cut_short_and_hides_nothing_else():
    recording = two_processes()
    touch(recording, 10, [7])
    vast = [Seen(pid, 2**60, 2**62, "/vast", (1, 1, 1), [(2**60, 2**40, 2**60)]) for pid in (1, 2)]
    wrapping = Seen(3, 2**64 - PAGE, 2**64 - 1, "/vast", (1, 1, 1), [(0, 2**64 - PAGE, 2**64 - 1)],
                    offset=2**64 - PAGE)
    recording.extras(snapshot=[*vast, wrapping, seen(20, [7, 9]), seen(30, [9])])
    done = run("mem", "report", "--shared", "-q", data=recording.file())
    assert done.out.count(QUEUE) == 5 and "too many to list" in done.err


@pytest.mark.parametrize("order", "<>")
def test_either_byte_order_and_the_header(order):
    data = pd.with_shared_pages(order).file()
    assert [(row["phys_page"], row["pid"]) for row in mem("--shared", data=data)["tables"][0][
        "rows"]] == [(hex(0x50000 + n * PAGE), pid) for n in range(4) for pid in (10, 20)]
    assert tally("irq,cpu_node,phys_node", data=data) == {(34, 0, 0): 1, (34, 1, 0): 1}
    header = squeezed(run("report", "--header-only", "-I", data=data).out)
    assert {"# irq method : kernel", "# irqs : 34 = disk",
            "# pagemap snapshot : shared mappings = 1, pages = 4, left out = 0",
            "# kernel area : 0xfffff00000000000-0xfffff10000000000 direct map"} <= set(header)


@pytest.mark.parametrize("options", ["--shared", "--numa", "-p", "-p -D"])
def test_the_bytes_do_not_depend_on_the_jobs(options, tmp_path):
    rng, recording = random.Random(1), two_processes(LOADS)
    recording.nodes({0: "0", 1: "1"}, {0: [0], 1: [1]})
    for _ in range(9000):
        touch(recording, rng.choice((10, 20)), [rng.randrange(64)], cpu=rng.randrange(2),
              time=10**10 + rng.randrange(500), weight=rng.randrange(3))
    path = saved(tmp_path, recording.file())
    one, *others = (run("mem", "report", *options.split(), "--jobs", jobs, "-i", path).stdout
                    for jobs in (1, 2, 7))
    assert len(one) > 100 and others == [one, one]


def accesses(*addresses):
    recording = Recording(LOADS)
    for address in addresses:
        recording.sample(phys=address)
    return recording


def test_unresolved_addresses_stay_apart_from_page_0():
    recording = accesses(0, 2**64 - 1, 0x8, 0x48, 0x7f, 0x1fff, 0x2000)
    data = recording.file()
    assert tally("phys_page", data=data) == {None: 2, "0x0": 3, "0x1000": 1, "0x2000": 1}
    assert tally("phys_line", data=data) == {None: 2, "0x0": 1, "0x40": 2, "0x1fc0": 1, "0x2000": 1}
    assert tally("phys_daddr", data=data)[None] == 2
    for options in ("-s symbol_paddr", "-s sym,phys_node,phys_page", "--phys-addr"):
        assert report(*options.split(), data=data)["losses"] == {"unresolved_physical_addresses": 2}
    assert report(data=data)["losses"] == {}
    assert "28.57% [unresolved]" in squeezed(run("report", "-s", "phys_page", data=data).out)
    recording.extras(page_size=1 << 16)
    assert tally("phys_page", data=recording.file()) == {None: 2, "0x0": 5}


@pytest.mark.parametrize("word,key", [
    ("phys", "phys_daddr"), ("phys_", "phys_daddr"), ("symbol_paddr", "phys_daddr"),
    ("phys_p", "phys_page"), ("cp", "cpu"), ("data", "data_page_size"), ("local", "local_weight"),
    ("ir", "irq")])
def test_abbreviations_keep_their_meaning(word, key):
    assert key in report("-s", word, data=accesses(1).file())["tables"][0]["rows"][0]


def test_numa():
    recording = Recording(LOADS)
    recording.nodes({0: "0-1,4", 2: "2-3"}, {0: [0, 1, 2], 2: [2, 3, 5]})
    for cpu, address, weight in ((0, 8, 10), (4, 2 * GIB - 1, 30), (1, 3 * GIB, 200),
                                 (2, 5 * GIB, 7), (3, 0, 5), (3, 4 * GIB, 1), (3, 2 * GIB, 1),
                                 (9, 8, 2)):
        recording.sample(cpu=cpu, phys=address, weight=weight)
    [table] = mem("--numa", data=recording.file())["tables"]
    assert [tuple(row[name] for name in ("cpu_node", "phys_node", "locality", "samples", "weight1"))
            for row in table["rows"]] == [
        (0, 2, "remote", 1, 200), (0, 0, "local", 2, 20), (2, 2, "local", 1, 7),
        (2, None, "unresolved", 1, 5), (None, 0, "unknown", 1, 2), (2, None, "unknown", 2, 1)]
    assert [table[f"{name}_accesses"] for name in ("local", "remote", "unresolved", "unknown")] == [
        3, 1, 1, 3]


def test_one_node_needs_no_map():
    recording = Recording(Event("loads", MEMORY & ~pd.CPU, type=4))
    recording.nodes({3: "0-7"})
    recording.sample(phys=99 * GIB)
    [row] = mem("--numa", data=recording.file())["tables"][0]["rows"]
    assert (row["cpu_node"], row["phys_node"], row["locality"]) == (3, 3, "local")


@needs_shared
def test_the_generators_truth(tmp_path):
    path = tmp_path / "pebs.data"
    subprocess.check_call([SHARED / "tools/make-recording", "pebs", path, "--samples", "20000"])
    truth = json.loads((tmp_path / "pebs.data.truth.json").read_text())
    rows = [row for table in mem("--numa", "-i", path)["tables"] for row in table["rows"]]
    assert truth["memory_ops_by_phys_node"] == {
        str(node): sum(row["samples"] for row in rows if row["phys_node"] == node)
        for node in (0, 1)}
    [table] = mem("--shared", "-i", path)["tables"]
    assert table["samples"] == truth["memory_ops_by_region"][QUEUE]
    assert [(row["phys_page"], row["pid"]) for row in table["rows"][:4]] == [
        (hex(int(truth["contended_phys_line"], 16) & -PAGE), pid) for pid in range(1000, 1400, 100)]


def test_faults_are_first_touches():
    recording = two_processes()
    touch(recording, 10, [0])
    data = recording.file()
    text = run("mem", "report", data=data).out
    assert "first touches, not heat" in text and "N/A" not in text
    assert "first touches" in mem(data=data)["notes"][0]
    assert "first touches" in run("mem", "report", "--format", "csv", data=data).err
    assert "notes" not in mem(data=accesses(1).file())


def test_a_baseline(tmp_path):
    before, after = two_processes(LOADS), two_processes(LOADS)
    touch(before, 10, [0], weight=300)
    touch(after, 20, [0], weight=40)
    [row] = mem("-s", "symbol_daddr", "--baseline", saved(tmp_path, before.file()),
                data=after.file())["tables"][0]["rows"][:1]
    assert (row["symbol_daddr"], row["delta"]) == ("queue+0xa", -300)


@pytest.mark.parametrize("fields,words,status,hint", [
    (MEMORY & ~pd.PHYS_ADDR, f"mem {words}", 1, "perfx mem --phys-addr record")
    for words in ("--phys-addr rep", "rep -s phys_page", "rep --shared", "rep --numa", "-p -D rep")
] + [
    (pd.USUAL, "report --phys-addr", 1, "--phys-addr record"),
    (pd.USUAL, "mem report", 1, "perfx mem record"), (MEMORY, "mem rep --numa", 1, "which node"),
    (MEMORY, "mem --data-page-size rep", 1, "record again"), (MEMORY, "mem re", 2, "subcommand"),
    (MEMORY, "mem -t fetch rep", 2, "load or store"), (MEMORY, "mem -x . rep", 2, "-x cannot be"),
    (MEMORY, "mem rep --shared --numa", 2, "one at a time"),
    (MEMORY, "mem rep --shared -s sym", 2, "fixed rows"), (MEMORY, "mem", 2, "record or to report"),
    (MEMORY, "mem rep -D --format json", 2, "are text")])
def test_refusals(fields, words, status, hint):
    recording = Recording(Event(fields=fields))
    recording.sample()
    done = run(*words.split(), data=recording.file(), status=status)
    assert hint in done.err and "hint: " in done.err and not done.out


def objects(recording, addresses, **options):
    """The object and the kind of each address."""
    for number, address in enumerate(addresses):
        recording.sample(addr=address, cpu=number, **options)
    return [key[1:] for key in sorted(tally("cpu,dso_daddr,data_kind", data=recording.file()))]


def test_a_processs_data_objects():
    recording = Recording(LOADS)
    cases = [("[heap]", False, "[heap]", "heap"), ("[stack]", False, "[stack]", "stack"),
             ("//anon", False, "anon", "anonymous"), ("/no/table", False, "table", "file"),
             ("/no/log", True, "log", "shared file"), (QUEUE, True, "queue", "POSIX shm"),
             ("/SYSV0000002a (deleted)", True, "SYSV0000002a (deleted)", "SysV shm"),
             ("/memfd:ring (deleted)", True, "memfd:ring (deleted)", "memfd"),
             ("/dev/zero (deleted)", True, "zero (deleted)", "shared anonymous"),
             ("/dev/dri/card0", True, "card0", "device"), ("/no/app", False, "app", "globals")]
    recording.mmap(10, 0x1000, PAGE, "/no/app")
    for n, (path, is_shared, _, _) in enumerate(cases):
        recording.mmap(10, n + 1 << 20, PAGE, path, protection=3, shared=is_shared)
    assert objects(recording, [0x1000, 0x3000, *(n + 1 << 20 for n in range(len(cases)))]) == [
        ("app", "code"), ("[unknown]", None), *(case[2:] for case in cases)]


@pytest.mark.parametrize("loader,expected", [(0x7f0000000000, "[heap]"), (0x555500100000, "anon")])
def test_the_heap_is_known_by_its_place(loader, expected):
    recording, app = Recording(LOADS), 0x555500000000
    recording.comm(9, "app", execs=True)
    recording.mmap(9, app, PAGE, "/no/app")
    recording.mmap(9, loader, PAGE, "/no/ld.so")
    recording.fork(10, 9)
    starts = [app + PAGE, 0x7f1000000000, app + 0x2000000, app + 0x3000000]
    for start in starts:
        recording.mmap(10, start, PAGE, "//anon", protection=3)
    assert [name for name, _ in objects(recording, starts)] == ["anon", "anon", expected, "anon"]


def test_the_kernels_data_objects():
    text, direct, vmalloc = 0xffffffff81000000, 0xffff888000000000, 0xffffc90000000000
    addresses = [text + 8, text + 0x2000000, 0xffffffffc0001000, 0xffffffffc0900000, direct,
                 vmalloc + GIB - 1, vmalloc + PAGE, vmalloc + GIB]

    def names(architecture, areas=()):
        recording = Recording(LOADS)
        recording.features[6] = recording.string(architecture)
        recording.mmap(-1, text, PAGE, "[kernel.kallsyms]_text", text)
        recording.mmap(-1, addresses[2], PAGE, "/no/disk.ko")
        recording.extras(areas=areas)
        return [name.strip("[]") for name, _ in objects(recording, addresses, mode=pd.KERNEL)]

    image = ["kernel.kallsyms", "kernel.kallsyms", "disk", "modules"]
    assert names("x86_64", [(1, direct, GIB), (2, vmalloc, GIB), (4, vmalloc + PAGE, PAGE),
                            (77, vmalloc + GIB, PAGE)]) == [
        *image, "direct map", "vmalloc", "modules", "kernel"]
    assert names("x86_64") == image + ["kernel"] * 4
    assert names("s390x") == ["kernel.kallsyms", "unknown", "disk"] + ["unknown"] * 5


@pytest.mark.parametrize("fields", [pd.USUAL, pd.USUAL | pd.CGROUP], ids=["flat", "any"])
def test_irqs(fields):
    recording = Recording(Event(fields=fields))
    for irq in (34, 0, 34, 120, None):
        recording.sample(irq=irq, cpu=1)
    recording.extras(irq_method="tracepoints", irqs={0: "timer", 34: b"nvme\x1b"})
    data = recording.file()
    assert tally("irq,handler,cpu", data=data) == {
        (34, "nvme\\x1b", 1): 2, (0, "timer", 1): 1, (120, None, 1): 1, (None, None, 1): 1}
    found = report(data=data)
    assert "tracepoints" in found["notes"][0]
    assert list(found["tables"][0]["rows"][0])[:5] == ["overhead", "irq", "dso", "sym", "handler"]
    assert "40.00% 34:nvme\\x1b" in squeezed(run("report", "-s", "irq", data=data).out)
    assert lines("irq", data=data) == ["34:nvme\\x1b", "0:timer", "34:nvme\\x1b", "120", "N/A"]
    assert lines("irq", data=recording.pipe()) == ["34", "0", "34", "120", "N/A"]


@pytest.mark.parametrize("options", ["", "-t store", "-t load -p", "-p --data-page-size"])
def test_the_columns_are_perfs(options, perf, tmp_path):
    recording = Recording(Event("loads", MEMORY | pd.DATA_PAGE_SIZE, type=4))
    recording.features[6] = recording.string("x86_64")
    recording.sample(addr=0x2000, phys=0x3000, weight=9, data_src=0x68100142, pages=(PAGE, 0))
    words = ("mem", *options.split(), "rep", "--stdio", "-i", saved(tmp_path, recording.file()))
    ours, theirs = ([re.sub(r",ipc_null| IPC.*", "", line)
                     for line in squeezed(run(*words, **how).out)
                     if line.startswith(("# Sort", "# Overhead", "# Total weight", "100"))]
                    for how in ({}, {"program": perf}))
    assert ours[:3] == theirs[:3] and len(ours) == len(theirs) == 4


SOURCE = r"""
#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
char table[1 << 16];
int main() {
    int segment = memfd_create("segment", 0);
    if (ftruncate(segment, 64 << 12)) return 1;
    bool is_child = fork() == 0;
    if (is_child) mmap(0, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    else wait(nullptr);
    auto pages = (volatile char*)mmap(0, 64 << 12, PROT_READ | PROT_WRITE, MAP_SHARED, segment, 0);
    int pagemap = open("/proc/self/pagemap", O_RDONLY);
    for (long page = 0; page < 64; page++) {
        if (is_child) pages[page << 12] = 1;
        unsigned long entry = pages[page << 12], address = (unsigned long)pages + (page << 12);
        if (pread(pagemap, &entry, 8, address >> 12 << 3) != 8) return 1;
        printf("%d %#lx %#lx\n", getpid(), address, entry << 9 >> 9 << 12);
    }
    ((volatile char*)table)[40000] = ((volatile char*)malloc(50000))[30000] = 1;
}
"""


@pytest.fixture(scope="module")
def recorded(perf, tmp_path_factory):
    """perf's recording of a writer and a reader, and where pagemap says that their pages are."""
    directory = tmp_path_factory.mktemp("recorded")
    program, path = Program(directory / "pair", SOURCE), directory / "perf.data"
    done = run("record", "-N", "-o", path, "-e", "minor-faults", "-c1", "-dW", "--phys-data",
               "--data-page-size", program.path, program=perf, status=None)
    if done.returncode != 0 or " 0\n" in done.out:
        pytest.skip("needs the privilege to see physical addresses")
    return path, {tuple(line.split()) for line in done.out.splitlines()}


def test_real_processes_agree_with_pagemap(recorded):
    path, truth = recorded
    rows = mem("--shared", "-i", path)["tables"][0]["rows"]
    assert {(str(row["pid"]), row["addr"], row["phys_page"]) for row in rows} == truth
    assert len(rows) == 128 and len({row["addr"] for row in rows}) > 64
    named = tally("symbol_daddr,dso_daddr,data_kind", "--dsos", "pair", "-i", path)
    assert named["table+0x9c40", "pair", "globals"] == 2
    assert ("[heap]", "heap") in {key[1:] for key in named}


@pytest.mark.parametrize("options", ["-x,", "-p --data-page-size -x ;", "-U -x:", "-p"])
def test_the_dump_is_perfs(options, perf, recorded):
    words = ("mem", "report", "-D", *options.split(), "-i", recorded[0])
    ours, theirs = (run(*words, **how).out.splitlines() for how in ({}, {"program": perf}))
    # Without -x, perf pads its first sample and no other. It names no PLT stub as perfx does.
    ours, theirs = ([line for line in text[:1] + text[2:]
                     if "/pair:main" in line or "/" not in line] for text in (ours, theirs))
    assert ours == theirs and len(ours) > 64
