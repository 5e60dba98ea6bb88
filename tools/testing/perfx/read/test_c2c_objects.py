# SPDX-License-Identifier: GPL-2.0
"""`c2c report` names heap data by its allocation, and by the type that the code takes it for."""

import json

import pytest
from allocation_data import HEAP as OF_THE_HEAP
from allocation_data import AllocationRecording
from reading import Program, run, saved
from test_html import data_of
from timed_data import ATOMIC, HEAP, Timed

BASE = 0x40_0000
SOURCE = """#include <atomic>
struct tally { long hits, misses; };
#define APART extern "C" __attribute__((noinline))
APART void hit(tally* one) { __atomic_fetch_add(&one->hits, 1, 0); }
APART void miss(tally* one) { __atomic_fetch_add(&one->misses, 1, 0); }
APART tally* make_tally() { return new tally; }
APART void hit_atomically(std::atomic<long>* hits) { (*hits)++; }
template <typename Task> struct a_runner_with_a_rather_long_name {
    __attribute__((noinline)) static void run(tally* one) { hit(one + sizeof(Task)); }
};
template struct a_runner_with_a_rather_long_name<int>;
template struct a_runner_with_a_rather_long_name<long>;
int main() { hit(make_tally()), miss(make_tally()); }
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return Program(tmp_path_factory.mktemp("tally") / "tally", SOURCE, "-O2",
                   "-fomit-frame-pointer", "-fcf-protection=none")


def recording(program, objects, second, other="miss"):
    """One thread counts hits at the line's start, and another misses at `second`."""
    timed = Timed()
    program.map_into(timed.made, 10, BASE)
    for tid, function, offset in (10, "hit", 0), (11, other, second):
        timed.run(tid, range(100), HEAP + offset, ATOMIC, ip=BASE + program.symbols[function])
    if objects:
        tracked = AllocationRecording()
        tracked.stack(1, [BASE + program.symbols["make_tally"] + 1])
        for offset, size in objects:
            tracked.span(OF_THE_HEAP, HEAP + offset, HEAP + offset + size, 0, 10**15, stack=1)
        tracked.complete()
        timed.made.records += tracked.records
    return timed.file()


def line_of(data):
    [line] = json.loads(run("c2c", "report", "--format", "json", data=data).out)["lines"]
    return line


def test_fields_need_no_type_of(program):
    line = line_of(recording(program, [], 8))
    assert (line["type"], line["fields"]) == ("tally", ["tally.hits", "tally.misses"])
    assert line["sharing"] == "false" and "allocations" not in line


def test_an_array_s_elements_have_their_indexes(program):
    line = line_of(recording(program, [(0, 64)], 24))
    assert line["fields"] == ["tally[0].hits", "tally[1].misses"] and line["allocations"] == 1
    assert line["variable"] == "allocated by make_tally tally.cpp:6"


def test_room_for_two_is_no_array(program):
    assert line_of(recording(program, [(0, 64)], 8))["fields"] == ["tally.hits", "tally.misses"]


def test_objects_of_one_type_are_told_apart_with_no_allocation(program):
    data = recording(program, [], 16, "hit")
    assert line_of(data)["fields"] == ["tally#1.hits", "tally#2.hits"]
    assert "2 objects of the type tally share this line" in run("c2c", "report", data=data).out
    page = json.dumps(data_of(run("c2c", "report", "--format", "html", data=data).out))
    assert '"name": "tally#1.misses"' in page and '"name": "tally#2.misses"' in page
    # These two would overlap.
    assert line_of(recording(program, [], 8, "hit"))["fields"] == ["tally.hits"]


def test_a_site_is_named_once_though_a_part_has_no_type(program):
    text = run("c2c", "report", data=recording(program, [(0, 64)], 24, "_start")).out
    assert "Variable  allocated by make_tally tally.cpp:6 (tally)\n" in text


def test_the_standard_library_s_frames_are_left_out(program):
    data = recording(program, [], 8, "hit_atomically")
    short, whole = (run("c2c", "report", *more, data=data).out for more in ([], ["--full-symbols"]))
    assert short.count("(inlined)") == 1 and "(inlined) ... at tally.cpp:7\n" in short
    assert whole.count("(inlined)") > 1 and "... at" not in whole


def test_symbols_that_are_cut_alike_are_numbered(program):
    timed = Timed()
    program.map_into(timed.made, 10, BASE)
    runs = [address for name, address in program.symbols.items() if "a_runner" in name]
    for tid, address in enumerate(runs, 10):
        timed.run(tid, range(100), HEAP, ATOMIC, ip=BASE + address)
    text = run("c2c", "report", data=timed.file()).out
    assert text.count("...+0x0") == text.count("...#2+0x0") == 1


def test_two_allocations_in_one_line(program, tmp_path):
    data = recording(program, [(0, 16), (32, 16)], 40)
    assert [(row["field"], int(row["alloc_start"], 16), row["alloc_size"])
            for row in line_of(data)["offsets"]] == [("tally.hits", HEAP, 16),
                                                     ("tally.misses", HEAP + 32, 16)]
    said = f"2 different allocations share this line: 16 bytes at {HEAP:#x}, 16 bytes at"
    assert said in run("c2c", "report", data=data).out
    page = json.dumps(data_of(run("c2c", "report", "--format", "html", data=data).out))
    assert said in page and page.count('"name": "tally.hits"') == 2

    # An edit moves the site's line, so a comparison goes by its function.
    compared = run("c2c", "report", "--baseline", saved(tmp_path, data), data=data).out
    assert "allocated by make_tally" in compared and "tally.cpp" not in compared
