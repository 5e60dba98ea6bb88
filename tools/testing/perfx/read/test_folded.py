# SPDX-License-Identifier: GPL-2.0
"""`--format folded`."""

import re

import perf_data as pd
import pytest
from jit_code import JitCode
from perf_data import Event, Recording
from reading import run
from test_c2c import LOAD
from test_pprof import CHAINS, MEMORY, code, data  # noqa: F401


def folded(*arguments, command=("report",), **options):
    return run(*command, "--format", "folded", *arguments, **options)


@pytest.mark.parametrize("options,expected", [
    ("", "alpha;main;parse 17|beta;main;lookup;hash 4|beta;main;lookup;lookup 8|"
         "helper;main;parse;hash 2"),
    ("-n -c alpha", "alpha;main;parse 2"), ("-g count -S parse", "alpha;main;parse 2"),
    ("--time 12.5,13.5 -s cpu", "beta;002;main;lookup;lookup 8"),
    ("--tid 20 --max-stack 2", "beta;lookup;hash 4|beta;lookup;lookup 8"),
    ("-g none --pid 10", "alpha;parse 17|helper;hash 2"), ("--dsos other.so", "")])
def test_lines(options, expected, code, data):  # noqa: F811
    done = folded(*code.options, *options.split(), data=data)
    assert "|".join(done.out.splitlines()) == expected
    assert ("that the filters pick" in done.err) == (not expected)


def test_names_stay_text(tmp_path):
    names = JitCode(tmp_path, ["Ljava/util/Map;::get", "bell\a", "stub 12"])
    recording = Recording(Event(fields=CHAINS))
    recording.comm(10, "# a;b\nc")
    names.map_into(recording)
    recording.sample(period=5, **names.stack(*names.names))
    line = folded(*names.options, data=recording.file()).out
    assert line == "#_a:b\\x0ac;Ljava/util/Map:::get;bell\\x07;stub_12 5\n"
    # flamegraph.pl would take a second number for another profile's.
    assert not re.search(r"\s[\d.]+\s+\d+$", line)


def test_code_with_no_symbol_is_one_frame_for_each_binary():
    recording = Recording(Event(fields=CHAINS))
    recording.mmap(10, 0x1000, 0x1000, "/no/libx.so")
    for address in (0x1100, 0x1200, 0x9000):
        recording.sample(address, chain=[pd.CONTEXT_USER, address])
    assert folded(data=recording.file()).out == ":10;[libx.so] 2\n:10;[unknown] 1\n"


def test_only_the_first_event_with_samples_is_shown():
    recording = Recording(Event("idle"), Event("first"), Event("second"))
    for event, period in ((2, 7), (1, 3)):
        recording.sample(event=event, period=period)
    done = folded(data=recording.file())
    assert done.out == ":10;[unknown] 3\n" and "only first is shown" in done.err


def test_mem_report_gives_weights():
    recording = Recording(Event("mem-loads", MEMORY, type=4))
    for weight in (4, 300):
        recording.sample(period=1000, weight=weight, data_src=LOAD, addr=0x9000)
    assert folded(command=("mem", "report"), data=recording.file()).out == ":10;[unknown] 304\n"


@pytest.mark.parametrize("options", ["--baseline old", "--stats", "-F sym", "--percent-limit 1"])
def test_what_is_refused(options):
    assert "--format folded" in folded(*options.split(), data=b"", status=2).err
