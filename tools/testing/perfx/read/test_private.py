# SPDX-License-Identifier: GPL-2.0
"""Pages and profiles have neither the recorded program's arguments nor the kernel's addresses."""

import gzip
import re

import perf_data as pd
import pytest
from perf_data import Event, Recording
from reading import run
from test_c2c import HITM, STORE
from test_html import data_of

FIELDS = pd.USUAL | pd.CALLCHAIN | pd.ADDR | pd.WEIGHT | pd.DATA_SRC | pd.PHYS_ADDR
# Where two boots have put the image, a module and the direct map, and the image in physical memory.
BOOTS = [(0xffffffff9c600000, 0xffffffffc0a41000, 0xffff8f2c40000000, 0x3a200000),
         (0xffffffff85e00000, 0xffffffffc0137000, 0xffff9a0180000000, 0x1c800000)]


def recorded_by(command, *options):
    made = Recording()
    made.features[11] = made.pack("I", len(command.split())) + b"".join(
        map(made.string, command.split()))
    made.sample()
    page = run("report", "--format", "html", *options, data=made.file()).out
    assert ("s3cret" in page) == bool(options)
    return dict(data_of(page)["facts"]["facts"])["Recorded by"]


@pytest.mark.parametrize("kept,rest", [
    ("perfx record -g -F 99 -o out -- db", "--password s3cret"),
    ("perf record -ag db", "-p s3cret -- x"), ("perf record -ge cycles -c1 --freq=9 db", "s3cret"),
    ("perf record --call-graph fp -z env", "KEY=s3cret db"), ("perf record -I db", "s3cret"),
    ("perf mem -t load rec -p db", "s3cret"), ("perf c2c record -k db", "s3cret"),
    ("perf record --not-ours db", "-e s3cret"), ("perf record -- -db", "-e s3cret"),
    ("perf sched", "record db s3cret")])
def test_the_program_s_arguments_are_left_out(kept, rest):
    assert recorded_by(f"{kept} {rest}") == f"{kept} (arguments left out)"


def test_what_is_kept_of_other_command_lines():
    assert recorded_by("perfx record -a -e cycles") == "perfx record -a -e cycles"
    assert recorded_by("perf record --debuginfod=http://me:s3cret@host db") == (
        "perf record --debuginfod=... db")
    assert recorded_by("perfx record db s3cret", "--show-private") == "perfx record db s3cret"


def of_the_kernel(image, module, direct_map, physical, hides_maps=False):
    """The same work in any boot. Nothing has a symbol, so every address could be shown."""
    made = Recording(Event("mem", FIELDS, type=4), Event("t:alloc", pd.USUAL | pd.RAW, 2, 77),
                     Event("t:formatless", pd.USUAL | pd.RAW, 2, 78))
    made.features[6] = made.string("x86_64")
    made.tracepoints(("t", pd.tracepoint_format(
        77, "alloc", [("unsigned long site", 8, 8), ("void * ptr", 16, 8)],
        '"site=%lx ptr=%p number=%lu", REC->site, REC->ptr, REC->site')))
    made.extras(areas=[(1, direct_map, 2**40)])
    made.mmap(-1, *((0, 0) if hides_maps else (image, 0x100_0000)), "[kernel.kallsyms]_text",
              0 if hides_maps else image)
    made.mmap(-1, 0 if hides_maps else module, 0x4000, "/lib/modules/ext4.ko")
    chain = [pd.CONTEXT_KERNEL, image + 0x12a0, module + 0x1040, module + 0x9008]
    places = [(direct_map + 0x1a7e2c0, 0x1a7e2c0), (module + 0x2000, 0x5000)]
    places += [] if hides_maps else [(image + 0x800040, physical + 0x800040),
                                     (image + 0x1200040, physical + 0x1200040)]
    for times, (address, phys) in enumerate(places, 1):
        for cpu, kind in [(0, HITM), (1, STORE)] * times:
            made.sample(chain[1 + cpu], mode=pd.KERNEL, chain=[chain[0], *chain[1 + cpu:]], cpu=cpu,
                        addr=address, phys=phys, weight=9, data_src=kind)
    for event in (1, 2):
        made.sample(image + 0x12a0, event=event, mode=pd.KERNEL, raw=made.pack(
            "HBBiQQ4x", 76 + event, 0, 0, 10, image + 0x12a0, direct_map + 0x40))
    return made.file()


@pytest.mark.parametrize("hides_maps", [False, True])
@pytest.mark.parametrize("command", [
    "report --format html", "report -s symoff,srcline,addr,trace --format html",
    "mem report -s +dcacheline,phys_daddr,phys_page,phys_line --format html",
    "mem report --summary --format html", "c2c report --format html", "report --format pprof",
    "mem report -s sym,srcline,addr,symbol_daddr,phys_daddr,phys_page,trace --format pprof",
    "mem report -s sym,srcline,addr,symbol_daddr,phys_daddr,phys_page,trace --format folded"])
def test_the_output_is_the_same_wherever_the_kernel_was(command, hides_maps):
    def outputs(*options):
        done = [run(*command.split(), *options, data=of_the_kernel(*boot, hides_maps)).stdout
                for boot in BOOTS]
        return [gzip.decompress(data) if "pprof" in command else data for data in done]
    first, second = outputs()
    assert first == second
    first, second = outputs("--show-private")
    assert first != second or (hides_maps and "--summary" in command)


def test_a_page_gives_offsets_in_place_of_addresses(browser):
    data, (image, _, _, physical) = of_the_kernel(*BOOTS[0]), BOOTS[0]
    command = ["mem", "report", "-s", "symbol_daddr,phys_line"]
    browser.open(*command, data=data)
    assert list(zip(browser.column("Data Symbol"), browser.column("Physical Line"))) == [
        ("[k] [kernel]+0x1200040", "[kernel]+0x1200040"),
        ("[k] [kernel]+0x800040", "[kernel]+0x800040"),
        ("[k] [ext4]+0x2000", "0x0000000000005000"),
        ("[k] [direct map page 1]+0x2c0", "0x0000000001a7e2c0")]
    assert browser.each("#heat .address")[2:] == ["[kernel]+0x800040", "[kernel]+0x1200040"]
    browser.open(*command, "--show-private", data=data)
    assert browser.column("Data Symbol")[0] == f"[k] {image + 0x1200040:#x}"
    assert browser.each("#heat .address")[-1] == hex(physical + 0x1200040)


def test_pprof_reads_the_offsets(pprof):
    data, (image, module, *_) = of_the_kernel(*BOOTS[0]), BOOTS[0]

    def places(profile):
        """Each location's mapping, that one's start, and the offset from there."""
        raw = profile.show("-raw")
        maps = {number: (name, int(start, 16), int(limit, 16)) for number, start, limit, name
                in re.findall(r"^(\d+): (\w+)/(\w+)/\w+ (\S+)", raw, re.M)}
        found = {}
        for address, number in re.findall(r": (0x\w+) M=(\d+)", raw):
            name, start, limit = maps[number]
            assert start <= int(address, 16) < limit
            found[name] = (start, int(address, 16) - start)
        return found
    hidden, shown = (pprof.of("report", *more, data=data) for more in ([], ["--show-private"]))
    assert places(shown) == {"[kernel.kallsyms]": (image, 0x12a0), "[ext4]": (module, 0x1040)}
    assert [offset for _, offset in places(hidden).values()] == [0x12a0, 0x1040]
    assert "0xffff" not in hidden.show("-raw") and hidden.stacks() == shown.stacks()
