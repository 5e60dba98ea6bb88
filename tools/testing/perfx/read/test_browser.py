# SPDX-License-Identifier: GPL-2.0
"""The browser, driven in tmux, on recordings whose rows are known."""

import contextlib
import re
import shutil

import perf_data as pd
import pytest
from build import PERFX
from reading import Program, saved, squeezed
from screen import terminal
from shop_data import WORK, shop, shop_recording
from timed_data import HEAP, UPDATE, Timed


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return shop(tmp_path_factory.mktemp("shop"))


@contextlib.contextmanager
def browsing(directory, made, *arguments, width=80):
    with terminal(directory, "env", "LC_ALL=C.UTF-8", PERFX, *arguments,
                  "-i", saved(directory, made.file()), width=width) as screen:
        screen.showing(" of ")
        yield screen


def shows(screen, *rows):
    """Waits until these lines follow each other, but for their spacing."""
    return screen.showing(lambda lines: "\n".join(rows) in "\n".join(squeezed("\n".join(lines))))


def search(screen, text):
    screen.press("/", *text, "Enter")
    screen.showing(f"/{text} ")


@pytest.mark.parametrize("width", [80, 200])
def test_trees_lead_to_callees_and_callers(tmp_path, program, width):
    with browsing(tmp_path, shop_recording(program), "report", "-s", "sym", width=width) as screen:
        shows(screen, "+ 100.00% 0.00% [.] main", "+ 70.00% 70.00% [.] look_up")
        screen.press("Enter")
        shows(screen, "- 100.00% 0.00% [.] main", "- 100.00% main", "+ 60.00% price",
              "+ 40.00% render")
        screen.press("Down", "Down", "+")
        shows(screen, "- 60.00% price", "40.00% look_up", "+ 40.00% render")
        # Only the new page has its cursor on the first row.
        screen.press("C", "End")
        screen.showing("4 of 4")
        screen.press("G")
        screen.showing("1 of 4")
        search(screen, "look")
        screen.press("e")
        shows(screen, "- 70.00% look_up", "- 40.00% price", "main", "- 30.00% render", "main")
        screen.press("q")
        screen.showing("ended with 0")


def test_zooms_keys_and_events(tmp_path, program):
    with browsing(tmp_path, shop_recording(program, events=2), "report", "--no-children") as screen:
        screen.press("Down", "t")
        lines = shows(screen, "+ 30.00% shop [.] look_up", "+ 10.00% shop [.] render")
        assert lines[0].endswith("> painter") and "price" not in "".join(lines)
        screen.press("F")
        shows(screen, "+ 75.00% shop [.] look_up")
        screen.press("Escape")
        shows(screen, "+ 40.00% shop shop [.] look_up")
        screen.press("o", "C-u", *"symbl", "Enter")
        screen.showing("did you mean symbol")
        screen.press("o", "C-u", *"comm", "Enter")
        shows(screen, "+ 60.00% shop", "+ 40.00% painter")
        screen.press("Tab")
        assert "instructions" in shows(screen, "+ 50.00% painter", "+ 50.00% shop")[1]


def test_a_zoom_into_a_binary_has_all_samples_with_a_frame_there(tmp_path, program):
    """No function is in all of them, and 50 have only a caller there."""
    made = shop_recording(program, work=((10, "price main", "prices", 20),
                                         (11, "render", "stock", 30)))
    caller = 0x555555550000 + program.symbols["look_up"] + 1
    for chain in [[0x1000, caller]] * 50 + [[0x1000]] * 100:
        made.sample(0x1000, period=1000, chain=[pd.CONTEXT_USER, *chain])
    with browsing(tmp_path, made, "report", "-s", "dso,sym") as screen:
        search(screen, "render")
        screen.press("d")
        screen.showing(lambda lines: lines[0].endswith("> shop"))
        screen.press("F")
        lines = shows(screen, "+ 50.00% 0.00% [.] look_up", "+ 30.00% 30.00% [.] render")
        assert "Samples: 100 " in lines[1] and "100000" in lines[1]


@pytest.mark.parametrize("files", [1, 2])
def test_a_row_leads_to_its_own_function_and_not_to_a_namesake(tmp_path, program, files):
    later, base = shop(tmp_path, version=2), 0x400000
    made = shop_recording(program, work=WORK[:1])
    other = shop_recording(later, base=base, work=()) if files == 2 else made
    later.map_into(other, 10, base, with_id=True)
    code, data = base + later.symbols["look_up"], base + later.symbols["stock"]
    for _ in range(10):
        other.sample(code, period=1000, addr=data, chain=[pd.CONTEXT_USER, code])
    more = ("-i", saved(tmp_path, other.file(), "other.data")) if files == 2 else ()
    with browsing(tmp_path, made, "report", "--no-children", "-n", "-s", "sym", *more,
                  width=200) as screen:
        screen.press("Down", "a")
        screen.showing("10 samples of event")
        screen.press("Escape")
        screen.showing("2 of 2")
        screen.press("D")
        shows(screen, "20.00% 10 stock (shop)")


def test_from_code_to_its_data_and_back_and_to_its_instructions(tmp_path, program):
    made = shop_recording(program)
    with browsing(tmp_path, made, "report", "--no-children", "-s", "sym") as screen:
        screen.press("D")
        screen.showing(lambda lines: re.search(r"70.00% +stock \(shop\)", lines[3]))
        screen.press("w")
        shows(screen, "+ 70.00% [.] look_up shop", "+ 10.00% [.] render shop")
        screen.press("a")
        lines = screen.showing("look_up in shop")
        assert "70 samples" in lines[1] and "Source and instructions" in lines[2]
        assert len([line for line in lines if "100.00%" in line]) == 1


def test_from_an_interrupt_to_its_stacks(tmp_path, program):
    made, base = shop_recording(program, work=()), 0x555555550000
    made.extras(irq_method="bpf", irqs={30: "nvme0q1", 31: "eth0"})
    for irq, function in ((30, "price"), (30, "price"), (30, "price"), (31, "render")):
        chain = [base + program.symbols[name] + 1 for name in (function, "main")]
        made.sample(chain[0], chain=[2**64 - 512, *chain], irq=irq)
    with browsing(tmp_path, made, "report", "-s", "irq") as screen:
        screen.press("I")
        lines = shows(screen, "+ 75.00% 75.00% [.] price", "+ 75.00% 0.00% [.] main")
        assert "nvme0q1" in lines[0] and "render" not in "".join(lines)


@pytest.mark.parametrize("width", [80, 200])
def test_from_a_line_to_its_fields_and_code(tmp_path, program, width):
    made, base = Timed(), 0x555555550000
    program.map_into(made.made, 10, base)
    for tid, name in ((10, "price"), (11, "render")):
        made.run(tid, range(200), HEAP + tid % 2 * 8, UPDATE, ip=base + program.symbols[name])
    with browsing(tmp_path, made, "c2c", "report", width=width) as screen:
        assert "false" in screen.showing("1 contended cache line")[3]
        screen.press("Enter")
        lines = screen.showing("[.] render")
        assert sum("0x08" in line for line in lines) >= 2
        screen.press("Down", "a")
        screen.showing("render in shop")


def test_one_build_under_two_names_has_two_listings(tmp_path, program):
    other = Program.at(shutil.copy(program.path, tmp_path / "店舗"))
    first = saved(tmp_path, shop_recording(program).file(), "first.data")
    with browsing(tmp_path, shop_recording(other, times=2), "report", "--no-children",
                  "-s", "dso,sym", "-i", first) as screen:
        lines = shows(screen, "+ 46.67% 店舗 [.] look_up", "+ 23.33% shop [.] look_up")
        # Each of its two characters takes two columns.
        assert lines[3].index("[.]") + 2 == lines[4].index("[.]")
        screen.press("a")
        screen.showing("140 samples")
        screen.press("Escape")
        screen.showing("23.33%")
        screen.press("k")
        screen.showing("> [kernel.kallsyms]")
        screen.press("k")
        screen.showing("23.33%")
        screen.press("o", "C-u", *"cgroup", "Enter")
        screen.showing("lack what the sort key cgroup needs")


def test_names_stay_text_and_any_size_will_do(tmp_path, program):
    made = shop_recording(program)
    made.comm(10, "\x1b[2J\a", tid=12)
    made.sample(tid=12, period=10**6)
    with browsing(tmp_path, made, "report", "--no-children") as screen:
        screen.showing(r"\x1b[2J\x07")
        for size in ((3, 2), (20, 5), (80, 24)):
            screen.resize(*size)
            screen.press("E", "End", "m", "m", "Home")
        screen.showing(r"\x1b[2J\x07")
        screen.press("C-c")
        screen.showing("ended with 0")


def test_stdio_and_bad_options_open_no_screen(tmp_path, program):
    path = saved(tmp_path, shop_recording(program).file())
    for option, text in (("--stdio", "# Samples: 100"), ("--sort=symbl", "ended with 2")):
        (tmp_path / option).mkdir()
        with terminal(tmp_path / option, "env", "PAGER=cat", PERFX, "report", "-g", "none", option,
                      "-i", path) as screen:
            screen.showing(text)
