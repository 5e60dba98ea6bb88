# SPDX-License-Identifier: GPL-2.0
"""The same text as upstream perf, on fresh recordings of a real program and on stored ones."""

import csv
import itertools
import re
import subprocess

import pytest
from reading import SHARED, Program, needs_shared, run, squeezed

SOURCE = """
#include <algorithm>
#include <thread>
#include <vector>
#include <sys/wait.h>
#include <unistd.h>
#define KEPT __attribute__((noinline))
volatile long sink;
KEPT void spin(long count) { volatile long own = 0; while (own < count) own = own + 1; sink = own; }
KEPT void descend(int depth) { spin(3000000); if (depth > 0) descend(depth - 1); sink = 0; }
KEPT void sort_some() {
    std::vector<unsigned> numbers(500000);
    for (size_t i = 0; i < numbers.size(); i++) numbers[i] = i * 2654435761U;
    std::sort(numbers.begin(), numbers.end());
}
int main(int count, char** words) {
    if (count > 1) return spin(20000000), 0;
    if (fork() == 0) execl(words[0], words[0], "again", nullptr);
    std::thread thread([] { pthread_setname_np(pthread_self(), "sorter"); sort_some(); });
    descend(5);
    spin(11000000);
    thread.join();
    wait(nullptr);
}
"""
# perf has no name for some of these, and for others the wrong one. A name may hold spaces: it
# starts after the last address or "[.]" before it.
PLT = r"(?<=[0-9a-f\]] )((?!\b[0-9a-f]+ |\] ).)*?@plt(\+0x\w+)?"
RECORDINGS = {
    "plain": "-e cpu-clock --sample-cpu",
    "chains": "-e cpu-clock -g",
    "faults": "-e page-faults -c 1 -d",
    "group": "-e {cpu-clock,page-faults}:S -c 300000",
    "compressed": "-e cpu-clock -g -z --switch-events",
    "threads": "-e cpu-clock --threads",
    "tracepoints": "-e sched:*,kmem:kmalloc,syscalls:sys_enter_openat",
}


@pytest.fixture(scope="module")
def recorded(perf, tmp_path_factory):
    directory = tmp_path_factory.mktemp("recorded")
    program = Program(directory / "work", SOURCE, "-pthread")

    def record(name):
        path = directory / f"{name}.data"
        # perf mounts tracefs if it is missing.
        isolated = ["unshare", "-m"] * (name == "tracepoints")
        if not path.exists() and subprocess.run(
                [*isolated, perf, "record", "-N", "-o", path, *RECORDINGS[name].split(),
                 program.path], capture_output=True).returncode:
            pytest.skip(f"perf may not record {RECORDINGS[name]} here")
        return path

    return record


@pytest.mark.parametrize("line,name", [
    ("sorter 15862 [001] 72.083055852: 250000 cpu-clock: 55d3096 {} (/work)",
     "operator delete(void*, unsigned long)@plt+0x6"),
    ("work 7 72.083055: 1 page-faults: 55d3090 {0} (/work) 55d3090 {0} (/work)", "fork@plt+0x0"),
    ("\t    1096 {} (/work)", "offset_0x1090@plt+0x6"), ("0.31% 1 work work [.] {}", "wait@plt")])
def test_only_the_name_of_a_stub_is_left_out(line, name):
    assert re.sub(PLT, "stub", line.format(name)) == line.format("stub")


def both(perf, path, command):
    # perf 6.12 shows inlined calls only in the stacks that it unwinds. test_inlined.py has them.
    words = command.split() + ["--no-inline"] * command.startswith(("script", "report"))

    def text(**program):
        found = squeezed(run(*words, "-f", "-i", path, **program).out)
        return [re.sub(PLT, "stub", line.replace("of events '", "of event '")) for line in found
                if not re.match(r"#$|# (\.\.\.|To |Tip|\(|missing)", line)]
    ours, theirs = text(), text(program=perf)
    assert theirs
    return ours, with_broken_chains_ended(theirs)


def with_broken_chains_ended(lines):
    """perf goes on through what frame pointers led to, where nothing is mapped."""
    text = re.sub(r"(?m)^([0-9a-f]+ .* \((?:/.*|\[vdso\])\)\n)"
                  r"[0-9a-f]+ \[unknown\] \(\[unknown\]\)\n(?:[0-9a-f]+ .*\)\n)*",
                  r"\g<1>0 [unfinished: broken frame pointer]+0x0 ([unfinished])\n",
                  "".join(f"{line}\n" for line in lines))
    return text.splitlines()


def known_to_both(ours, theirs):
    """Without the lines where one names the vdso, a label or padding, and the other does not."""
    assert len(ours) == len(theirs)
    pairs = [pair for pair in zip(ours, theirs)
             if ("[unknown]" in pair[0]) == ("[unknown]" in pair[1])]
    assert len(pairs) > 0.95 * len(ours)
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


@pytest.mark.parametrize("name,command", [
    *((name, "script") for name in RECORDINGS if name != "threads"),
    ("plain", "script -F comm,pid,tid,cpu,misc,time,ip,sym,symoff,dsoff --ns"),
    ("plain", "script -c sorter --dsos work -F tid,ip,sym"),
    ("compressed", "script -G --show-switch-events --show-task-events --show-mmap-events "
                   "-F tid,time,ip"),
    ("faults", "script -F addr,data_src"),
    ("tracepoints", "evlist -v"), ("tracepoints", "evlist --trace-fields"), ("group", "evlist -g"),
    ("group", "evlist -F"), ("plain", "report --header-only -I"), ("plain", "report --stats")])
def test_same_lines(name, command, perf, recorded):
    ours, theirs = known_to_both(*both(perf, recorded(name), command))
    assert ours == theirs


def test_same_lines_from_threads(perf, recorded):
    # Samples of the same nanosecond in two files have no order of their own.
    def by_instant(found):
        instants = itertools.groupby(found, lambda line: re.search(r" \d+\.\d{9}:", line)[0])
        return [line for _, tied in instants for line in sorted(tied)]

    ours, theirs = known_to_both(*map(by_instant, both(perf, recorded("threads"), "script --ns")))
    assert ours == theirs


@pytest.mark.parametrize("name", ["plain", "tracepoints"])
def test_script_has_the_same_spacing(name, perf, recorded):
    ours, theirs = known_to_both(*(
        re.sub(PLT, "stub", run("script", "-f", "-i", recorded(name), **program).out).split("\n")
        for program in ({}, {"program": perf})))
    assert ours == theirs


@pytest.mark.parametrize("name,options", [
    ("plain", "-n -s comm,dso,sym -d work"), ("plain", "-s pid,cpu --show-total-period"),
    ("plain", "-F period,sample,dso -t,"), ("plain", "-s time --time-quantum 10ms --time 20%-70%"),
    ("plain", "-s dso --show-cpu-utilization"), ("plain", "-s srcline -S spin(long)"),
    ("group", "-s comm,dso --no-group"), ("threads", "-s comm,dso -n"),
    ("faults", "-U -s dso -n"), ("chains", "-U -s sym -g none --percent-limit 5")])
def test_same_rows(name, options, perf, recorded):
    ours, theirs = both(perf, recorded(name), f"report --stdio {options}")
    assert sorted(ours) == sorted(theirs)


@pytest.mark.parametrize("options", [
    "", "-g fractal,5.01", "-g callee", "--no-children", "--no-children -s sym",
    "--no-children -g folded,1,caller,count", "--no-children -g graph,1,caller,period"])
def test_same_call_graphs(options, perf, recorded):
    # Branches of the same size can come in either order, which moves the strokes beside them.
    ours, theirs = (sorted(filter(None, (line.strip("|- ") for line in found))) for found in both(
        perf, recorded("chains"), f"report --stdio -U --percent-limit 5.01 {options}"))
    assert ours == theirs and any("descend(int)" in line for line in ours)


def test_same_build_ids(perf, recorded):
    ours, theirs = both(perf, recorded("chains"), "buildid-list")
    assert sorted(ours) == sorted(theirs)


def stored():
    if not (SHARED / "recordings").is_dir():
        return [""]
    with (SHARED / "recordings/expected.tsv").open() as table:
        return [row["file"] for row in csv.DictReader(table, delimiter="\t")
                if "6.12" in row["reference"]]


@needs_shared
@pytest.mark.parametrize("name", stored())
def test_stored_recordings(name, perf):
    path = SHARED / "recordings" / name
    ours, theirs = both(perf, path, "script --no-itrace -G -F comm,pid,tid,period,ip")
    assert ours == theirs
    # perf's report crashes on this one.
    if name != "linux-tracepoints/pipe.data":
        ours, theirs = (sorted(line for line in found if line[0] != "#") for found in both(
            perf, path, "report --stdio --no-group --no-itrace --no-branch-stack --no-children "
                        "-g none -F sample,period,dso"))
        assert ours == theirs
