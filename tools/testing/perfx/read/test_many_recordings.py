# SPDX-License-Identifier: GPL-2.0
"""Several recordings at once: merged reports and listings, one sample a line, and DuckDB."""

import collections
import csv
import io
import json
import os
import shutil

import pytest
from build import PERFX
from guide import GUIDE, steps
from perf_data import Event, Recording
from reading import Program, report, run, saved, squeezed, tally
from shop_data import WORK, shop, shop_recording
from timed_data import HEAP, NOT_AVAILABLE, NOTHING, READ, UNREADABLE, Timed

SELF = {"look_up": 70, "price": 20, "render": 10}
FLAT = ("--no-children",)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """web1 and web2 run one build, at different paths and addresses. web3 runs a later one."""
    directory = tmp_path_factory.mktemp("fleet")
    for host, base in (("web1", 0x555555550000), ("web2", 0x560000000000), ("web3", 0x400000)):
        (directory / host).mkdir()
        if host == "web2":
            shutil.copy(directory / "web1/shop", directory / host)
            program = Program.at(directory / host / "shop")
        else:
            program = shop(directory / host, version=int(host[3]))
        work = WORK if host != "web3" else (*WORK, (10, "price main", "prices", 200))
        made = shop_recording(program, host, base, work, 1 + (host == "web2"))
        saved(directory / host, made.file(), "perf.data.1")
    return directory


def inputs(fleet, *hosts):
    return [word for host in hosts for word in ("-i", fleet / f"web{host}/perf.data.1")]


def test_one_build_is_one_row_wherever_it_is(fleet):
    assert tally("sym", *FLAT, *inputs(fleet, 1, 2)) == {name: 3 * n for name, n in SELF.items()}
    assert tally("host,comm", *FLAT, *inputs(fleet, 1, 2)) == {
        ("web1", "shop"): 60, ("web1", "painter"): 40,
        ("web2", "shop"): 120, ("web2", "painter"): 80}
    assert tally("file", *FLAT, *inputs(fleet, 1, 2)) == {
        str(fleet / "web1/perf.data.1"): 100, str(fleet / "web2/perf.data.1"): 200}


def test_another_build_has_rows_of_its_own(fleet):
    rows = report("-s", "sym", *FLAT, *inputs(fleet, 1, 3))["tables"][0]["rows"]
    assert sorted(row["samples"] for row in rows if row["sym"] == "price") == [20, 220]
    ids = [Program.at(fleet / host / "shop").build_id.hex() for host in ("web1", "web3")]
    assert tally("build_id", *FLAT, *inputs(fleet, 1, 2, 3)) == dict.fromkeys(ids, 300)


@pytest.mark.parametrize("options", [
    "report", "report --no-children -n", "report -s sym -g fractal,0,callee", "report -g folded",
    "report -s weight,sym -g none", "report --percent-limit 25", "report --hierarchy -n",
    "report --format csv -F overhead,sym,weight1", "report --format json -g", "mem report",
    "report -c painter --percentage relative", "annotate -n", "annotate --format json"])
def test_three_files_give_what_one_with_all_their_samples_does(fleet, tmp_path, options):
    program = Program.at(fleet / "web1/shop")
    whole = saved(tmp_path, shop_recording(program, times=3).file())
    parts = [saved(tmp_path, shop_recording(program, work=work, times=times).file(), f"{i}.data")
             for i, (work, times) in enumerate(((WORK[:1], 2), (WORK, 1), (WORK[1:], 2)))]
    assert run(*options.split(), "-i", *parts).out == run(*options.split(), "-i", whole).out


@pytest.mark.parametrize("files", [(1,), (1, 2)])
def test_a_filter_on_code_keeps_its_callees_under_any_key(fleet, files):
    rows = report("-s", "comm", "-S", "price", *inputs(fleet, *files))["tables"][0]["rows"]
    assert [(row["comm"], row["overhead_children"], row["overhead"]) for row in rows] == [
        ("shop", 60, 20)]


def test_callers_that_are_asked_for_need_not_be_in_the_first(fleet, tmp_path):
    made = Recording(Event("cycles"))
    for _ in range(100):
        made.sample(period=1000)
    files = ("-i", saved(tmp_path, made.file()), *inputs(fleet, 1))
    [row] = report("--children", "-s", "sym", "-S", "main", *files)["tables"][0]["rows"]
    assert row["overhead_children"] == 50
    assert "--price" in run("report", "-g", "caller", *files).out


def test_the_time_at_accesses_adds_up(tmp_path):
    first = Timed().run(10, range(30), HEAP, READ).run(10, range(30, 50))
    second = Timed().run(10, range(10), HEAP, READ).run(10, range(10, 40)).run(
        10, range(40, 50), data_src=NOT_AVAILABLE | NOTHING | UNREADABLE << 60)
    out = run("mem", "report", "-i", saved(tmp_path, first.file()),
              saved(tmp_path, second.file(), "second.data")).out
    assert "Time at accesses: 40.00%" in out and "at accesses too: 10.00%" in out
    assert "no memory accesses" not in out


def test_an_empty_result_says_why(fleet):
    assert "that the filters pick" in run("report", *inputs(fleet, 1, 2), "-c", "nobody").err
    assert '"perf.dat" in their names' in run("report", *inputs(fleet, 1, 2), "perf.dat").err
    assert "needs" in run("report", *inputs(fleet, 1, 2), "-s", "phys_daddr").err


def test_types_are_shown_in_turn(fleet):
    each = [f"# Recording: {fleet}/web{host}/perf.data.1\n"
            + run("annotate", "--data-type", *inputs(fleet, host)).out for host in (1, 2)]
    assert run("annotate", "--data-type", *inputs(fleet, 1, 2)).out == "".join(each)
    assert "in turn" in run("annotate", "--data-type", "--format", "json", *inputs(fleet, 1, 2),
                            status=2).err


def test_other_views_show_each_in_turn_as_text(fleet):
    one = run("report", "--stats", *inputs(fleet, 1)).out
    both = run("report", "--stats", *inputs(fleet, 1, 2)).out
    assert both.startswith(f"# Recording: {fleet}/web1/perf.data.1\n{one}# Recording: ")
    assert "in turn" in run("report", "--format", "pprof", *inputs(fleet, 1, 2), status=2).err
    assert "one recording" in run("archive", *inputs(fleet, 1, 2), status=2).err


@pytest.mark.parametrize("form", ["json", "csv"])
def test_a_line_for_each_sample(fleet, form):
    out = run("script", "--format", form, *inputs(fleet, 1, 2)).out
    rows = ([json.loads(line) for line in out.splitlines()] if form == "json" else
            [{**row, "stack": row["stack"].split(";")} for row in csv.DictReader(io.StringIO(out))])
    assert collections.Counter(
        (row["host"], int(row["tid"]), " ".join(row["stack"]), row["variable"], row["symbol"],
         row["data_object"]) for row in rows) == {
        (host, tid, stack, f"{variable} (shop)", stack.split()[0], "shop"): count * times
        for host, times in (("web1", 1), ("web2", 2)) for tid, stack, variable, count in WORK}
    assert not any(row["irq"] or row["cgroup"] or row["trace"] for row in rows)
    assert "same columns" in run("script", "--format", form, "-F", "ip", status=2).err


def test_a_line_names_its_interrupt_and_keeps_names_as_text(fleet):
    made = shop_recording(Program.at(fleet / "web1/shop"), work=())
    name = '=a,"b"\n\x1b'
    made.comm(10, name)
    made.extras(irq_method="bpf", irqs={30: "nvme0q1"})
    made.sample(irq=30)
    [row] = map(json.loads, run("script", "--format", "json", data=made.file()).out.splitlines())
    assert (row["irq"], row["handler"], row["comm"], row["symbol"]) == (
        "30", "nvme0q1", r'=a,"b"\x0a\x1b', None)
    out = run("script", "--format", "csv", data=made.file()).out
    [row] = csv.DictReader(io.StringIO(out))
    assert "\x1b" not in out and row["handler"] == "nvme0q1" and not row["comm"].startswith("=")


@pytest.mark.skipif(not shutil.which("duckdb"), reason="needs duckdb")
def test_the_page_on_fleets(fleet):
    page = steps(GUIDE / "fleets.rst")
    assert sum("duckdb" in command for command, _ in page) >= 4
    for command, shown in page:
        printed = run("-c", command.replace("perfx record", "perfx record --dry-run"), program="sh",
                      cwd=fleet, env={"PATH": f"{PERFX.parent}:{os.environ['PATH']}"}).out
        assert set(squeezed(shown)) - {"..."} <= set(squeezed(printed)), command
