# SPDX-License-Identifier: GPL-2.0
"""C++ names are shortened from the middle for people, and are whole for programs and searches."""

import json
import re

import perf_data as pd
import pytest
from jit_code import JitCode
from perf_data import Event, Recording
from reading import Program, run, saved
from test_c2c import HEAP, HITM, recording, touch
from test_report import on_terminal

STRING = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"
ARGUMENTS = ", ".join([STRING] * 8)
METHODS = [f"app::Matcher<{ARGUMENTS}, {flag}>::{method}({STRING} const&)"
           for flag, method in (("true", "step"), ("false", "step"), ("true", "backtrack"))]
FOLDED = ["app::Matcher<…true>::step(…)", "app::Matcher<…false>::step(…)",
          "app::Matcher<…>::backtrack(…)"]


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    """main calls each of the methods, for 50%, 30% and 20% of the period."""
    directory = tmp_path_factory.mktemp("names")
    code = JitCode(directory, ["main", *METHODS])
    made = recording(pd.CALLCHAIN)
    code.map_into(made)
    for period, method in zip((5, 3, 2), METHODS):
        touch(made, 10, HEAP, HITM, period=period, weight=period, **code.stack("main", method))
    return ["-i", saved(directory, made.file()), *code.options]


def test_the_search_of_a_real_program_s_page_agrees_with_the_text(browser, tmp_path):
    program = Program(tmp_path / "fill", """#include <string>
        #include <unordered_map>
        int main() {
            std::unordered_map<std::string, std::string> map;
            for (int i = 0; i < 200000; i++) map[std::to_string(i % 5000)] = "value";
        }""", "-O0")
    path = tmp_path / "perf.data"
    run("record", "-g", "-e", "cpu-clock:u", "-o", path, program.path)
    text = run("report", "-i", path, "-g", "none", "-s", "sym", "-q").out
    [(share, name)] = re.findall(r"^ *(\S+%) +\S+% +\[\.\] (.*_Map_base.*::operator\[\].*)", text,
                                 re.M)
    assert name.index("operator[]") > 500 and float(share[:-1]) > 0
    browser.open("report", "-i", path)
    browser.type_into("#flame input", "true>::operator[] ")
    assert browser.text(".found") == f"{share} of the period is in stacks that match"
    assert browser.each(".frame.match", "e.title")[0] == name.rstrip()
    assert "operator[]" in browser.text(".frame.match")
    shown = dict(browser.each(".frame.user", "[e.title, e.offsetWidth > 150 && e.textContent]"))
    texts = list(filter(None, shown.values()))
    assert len(set(texts)) == len(texts)
    browser.type_into("#tables input", "true>::operator[]")
    assert browser.column("Children") == [share]


def test_a_page_folds_names_and_shows_the_whole_on_demand(browser, options):
    browser.open("report", *options, "--no-children")
    shown = "e.innerText.split('\\n')"
    folded = [lines[0] for lines in browser.each("#tables .long-name", shown)]
    assert [re.sub(r"\(.*", "(…)", text) for text in folded] == [f"[.] {name}" for name in FOLDED]
    browser.find("#tables summary").click()
    assert browser.each("#tables .long-name", shown) == [
        [folded[0], f"[.] {METHODS[0]}"], [folded[1]], [folded[2]]]

    def frames():
        return dict(browser.each(".frame.user", "[e.title, e.textContent]"))
    assert all(part in frames()[name] for name, part in zip(
        METHODS, ("true>::step(", "false>::step(", "::backtrack(")))
    assert browser.each(".frame.user", "e.scrollWidth <= e.clientWidth") == [True] * 4
    browser.find(".frame.user", frames()[METHODS[2]]).click()
    assert browser.text(".whole-name") == METHODS[2]


def test_a_page_of_very_long_names_is_bounded(tmp_path):
    code = JitCode(tmp_path, (f"f{i}<{'x' * 16000}>()" for i in range(1000)))
    made = Recording(Event())
    code.map_into(made)
    for i, name in enumerate(code.names):
        made.sample(code.addresses[name], period=1 + i)
    page = run("report", *code.options, "--format", "html", data=made.file()).out
    assert len(page) < 22 << 20 and code.names[-1].replace("<", r"\u003c")[:-3] in page
    assert re.search(r"the first 6\d\d of 1,000 rows", page) and "cuts short the stacks" in page


@pytest.mark.parametrize("command", ["report -s sym", "report -s sym -g flat", "mem report",
                                     "report -s sym --baseline FILE", "c2c report"])
def test_a_terminal_gets_names_that_fit_and_differ(command, options, perfx):
    words = [options[1] if word == "FILE" else word for word in command.split()]
    text = on_terminal([perfx, *words, *options, "--no-pager"], COLUMNS="140", NO_COLOR="1")
    lines = [line for line in text.splitlines() if "step" in line or "backtrack" in line]
    assert max(map(len, lines)) <= 140
    for part in ("true.*step", "false.*step", "backtrack"):
        assert [line for line in lines if re.search(part, line)]


def test_call_graphs_fit_a_terminal_of_unknown_width(options, perfx):
    text = on_terminal([perfx, "report", "-s", "sym", *options, "--no-pager"])
    assert max(map(len, re.sub(r"\x1b\[\d*m", "", text).splitlines())) <= 80
    assert "--" + FOLDED[2].replace("…", "...") in text


@pytest.mark.parametrize("command", [
    "report --full-symbols", "report -t ;", "report -s sym -g none -w 0,0,2000", "c2c report "
    "--full-symbols", "report -g folded -s comm", "report --format csv", "report --format json"])
def test_a_terminal_gets_whole_names_on_demand_and_for_programs(command, options, perfx):
    text = on_terminal([perfx, *command.split(), *options, "--no-pager"], COLUMNS="100")
    assert all(name in text for name in METHODS)


def test_a_pipe_and_a_profile_have_whole_names(options, pprof):
    text = run("report", *options, env={"COLUMNS": "80"}).out
    assert all(f"[.] {name}" in text and f"--{name}\n" in text for name in METHODS)
    rows = json.loads(run("report", *options, "--format", "json").out)["tables"][0]["rows"]
    assert {row["sym"] for row in rows} == set(pprof.of("report", *options).top()) == {
        "main", *METHODS}
