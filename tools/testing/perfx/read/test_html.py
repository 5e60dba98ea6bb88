# SPDX-License-Identifier: GPL-2.0
"""`--format html`, in headless Chromium. Opening a page fails on any error in its console."""

import collections
import json
import random
import re

import perf_data as pd
import pytest
import spe_data
from jit_code import JitCode
from perf_data import Event, Recording
from reading import Program, run, saved
from selenium.webdriver.common.keys import Keys
from test_c2c import HEAP, HITM, LOAD, PHYSICAL, STORE, recording, source, touch
from test_report import on_terminal

CHAINS = pd.USUAL | pd.CALLCHAIN
RAM = source(levels=0x82)
TICK = 2**20


def data_of(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page, re.S)[1])


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    return JitCode(tmp_path_factory.mktemp("code"), "main parse lookup hash rare".split())


@pytest.fixture(scope="module")
def profile(code):
    """The periods add up to 10,000."""
    made = Recording(Event(fields=CHAINS), Event("faults", CHAINS))
    made.comm(10, "server")
    code.map_into(made)
    for period, tid, stack in ((900, 9, "main"), (1000, 100, "main parse"),
                               (2000, 10, "main parse hash"), (6099, 10, "main lookup hash hash"),
                               (1, 10, "main rare")):
        made.comm(10, "server", tid)
        made.sample(tid=tid, period=period, **code.stack(*stack.split()))
    made.sample(event=1, period=77, **code.stack("main", "lookup"))
    return made.file()


def frames(browser, kind=""):
    """Each name with its depth, and where it starts and how wide it is, in percent."""
    return sorted(map(tuple, browser.each(f".frame{kind}", """[e.textContent, e.offsetTop / 19,
        ...[e.offsetLeft, e.offsetWidth].map(x => Math.round(100 * x / e.parentNode.offsetWidth))]
        """)))


def test_tables_sort_by_number(browser, code, profile):
    browser.open("report", *code.options, "--no-children", "-F", "period,pid,sym", data=profile)
    browser.find("th button", "Period").click()
    assert browser.column("Period") == ["8,099", "1,000", "900", "1"]
    browser.press(Keys.ENTER)
    assert browser.column("Period") == ["1", "900", "1,000", "8,099"]
    assert browser.column("Symbol") == ["[.] rare", "[.] main", "[.] parse", "[.] hash"]
    browser.press(Keys.TAB, Keys.SPACE)
    assert browser.column("Pid:Command") == ["9:server", "10:server", "10:server", "100:server"]
    assert browser.each("th[aria-sort=ascending]") == ["Pid:Command"]
    browser.find("#tables .events button", "faults").click()
    assert browser.column("Period") == ["77"]


def test_callers_have_rows(browser, code, profile):
    browser.open("report", *code.options, "--children", "-s", "sym", data=profile)
    assert browser.column("Children") == ["100.00%", "80.99%", "60.99%", "30.00%", "0.01%"]


def test_addresses_sort_by_all_their_bits_and_rows_are_filtered(browser):
    made = recording()
    addresses = [0x9, 0x10, 0xa0, *range(2**64 - 4096, 2**64 - 4096 + 20)]
    for address in random.Random(1).sample(addresses, len(addresses)):
        touch(made, 10, address, LOAD, weight=address % 7 + 1)
    browser.open("mem", "report", "-s", "symbol_daddr", data=made.file())
    browser.find("th button", "Data Symbol").click()
    assert browser.text("#tables [role=status]") == "16 of 23 rows"
    browser.find("#tables .tools button").click()
    assert [int(text.split()[1], 16) for text in browser.column("Data Symbol")] == addresses
    browser.find("#tables input").send_keys("F01")
    assert len(browser.column("Data Symbol")) == 4


def test_the_flame_graph_zooms_and_searches(browser, code, profile):
    browser.open("report", *code.options, data=profile)
    assert frames(browser) == [
        ("all", 0, 0, 100), ("hash", 4, 0, 61), ("hash", 4, 61, 20), ("hash", 5, 0, 61),
        ("lookup", 3, 0, 61), ("main", 2, 0, 100), ("parse", 3, 61, 30), ("server", 1, 0, 100)]
    browser.find("#flame input").send_keys("HAS")
    assert browser.text(".found") == "80.99% of the period is in stacks that match"
    assert [name for name, *_ in frames(browser, ".match")] == ["hash"] * 3
    browser.find(".frame", "parse").click()
    assert frames(browser, ":not(.above)") == [("hash", 4, 0, 67), ("parse", 3, 0, 100)]
    assert "30.00%, 2 samples, period 3,000: parse" in browser.text("#flame .readout")

    browser.press(Keys.ESCAPE, *[Keys.DOWN] * 3, Keys.ENTER)
    assert frames(browser, ":not(.above):not(.match)") == [("lookup", 3, 0, 100)]
    # This one is too narrow to be drawn in the whole graph.
    browser.press(Keys.ESCAPE, *[Keys.DOWN] * 3, Keys.RIGHT, Keys.RIGHT)
    assert frames(browser, ":not(.above)") == [("rare", 3, 0, 100)]
    browser.find("#flame .tools button").click()
    assert len(frames(browser)) == 8


def test_the_flame_graph_obeys_the_options(browser, code, profile):
    browser.open("report", *code.options, "-g", "callee", "--max-stack", 2, "--tid", 100,
                 data=profile)
    assert [(name, depth) for name, depth, *_ in frames(browser)] == [
        ("all", 0), ("main", 3), ("parse", 2), ("server", 1)]
    assert "Filters--tid 100" in browser.text("header .facts")


@pytest.mark.parametrize("options,samples,share", [
    ("--symbols parse", 2, 30), ("--symbols parse -g none", 2, 30),
    ("--symbols parse --no-children", 1, 10), ("--symbols parse --percentage relative", 2, 100),
    ("--dsos libc.so", 1, 20), ("--comms helper", 1, 10)])
def test_the_flame_graph_has_the_samples_and_the_total_of_the_table(options, samples, share,
                                                                    browser, code):
    made = Recording(Event(fields=CHAINS))
    code.map_into(made)
    made.mmap(10, 0x7000, 0x1000, "/no/libc.so")
    made.comm(10, "helper", 11)
    made.sample(period=70, **code.stack("main", "lookup"))
    made.sample(period=10, tid=11, **code.stack("main", "parse"))
    through_library = code.stack("parse", "hash")
    made.sample(period=20, ip=through_library["ip"], chain=[*through_library["chain"], 0x7008])
    browser.open("report", *code.options, "-s", "dso,sym", *options.split(), data=made.file())
    assert browser.each("#tables td")[0] == f"{share:.2f}%"
    assert browser.text("#flame .readout").startswith(f"{share:.2f}%, {samples} sample")
    assert ("main" in browser.each(".frame")) == ("none" not in options and "libc" not in options)


def test_a_search_ignores_outer_spaces_and_the_thread_s_name(browser, code):
    made = Recording(Event(fields=CHAINS))
    made.comm(10, "parser")
    code.map_into(made)
    made.sample(period=3, **code.stack("main", "lookup"))
    made.sample(period=1, **code.stack("main", "parse"))
    browser.open("report", *code.options, data=made.file())
    for text, share in (("parse", "25.00%"), (" lookup ", "75.00%"), ("parser", "0.00%")):
        browser.type_into("#flame input", text)
        assert browser.text(".found").split()[0] == share


def test_a_search_counts_the_frames_that_are_not_drawn(browser, code, profile):
    browser.open("report", *code.options, "--percent-limit", 25, data=profile)
    assert len(browser.each(".frame.rest")) == 1 and "rare" not in browser.each(".frame")
    for text, share in (("hash", "80.99%"), ("rare", "0.01%"), ("r", "30.01%")):
        browser.type_into("#flame input", text)
        assert browser.text(".found").split()[0] == share


def test_the_filter_tells_of_the_rows_that_are_left_out(browser, tmp_path):
    code = JitCode(tmp_path, [*(f"common_{i}" for i in range(2000)), "common_too", "seldom"])
    made = Recording()
    code.map_into(made)
    for i, name in enumerate(code.names):
        made.sample(code.addresses[name], period=9000 - i)
    browser.open("report", *code.options, "-s", "sym", data=made.file())
    others = "in the 2 rows that the page leaves out"
    for text, status in (
            ("seldom ", f"No row on this page matches. There are matches {others}: [.] seldom."),
            ("never", f"No row on this page matches. Nothing matches {others} either."),
            (" n_1999", f"1 of 1 row that match on this page. There may be matches {others}.")):
        browser.type_into("#tables input", text)
        assert browser.text("#tables [role=status]") == status


def test_latency_histograms(browser):
    made = recording()
    for kind, weight, times in ((RAM, 260, 3), (RAM, 300, 1), (RAM, 512, 1), (LOAD, 4, 6),
                                (LOAD, 5, 3), (STORE, 0, 2)):
        touch(made, 10, HEAP, kind, times, weight=weight)
    browser.open("mem", "report", data=made.file())
    assert browser.each(".level .name") == ["load, L1 hit", "load, Local RAM hit"]
    assert "5 samples, 97.61% of all latencyp50 260, p90 512, p99 512" in browser.text(".level")
    bars = browser.each(".level .bar", "[e.x.baseVal.value, e.height.baseVal.value]")
    assert [height / bars[0][1] for _, height in bars] == [1, 1 / 2, 1, 1 / 4]
    ticks = dict(browser.each(".histograms svg > .tick", "[e.textContent, e.x.baseVal[0].value]"))
    assert [bars[i][0] for i in (0, 2, 3)] == [ticks["4"], ticks["256"], ticks["512"]]
    browser.focus(".histograms svg")
    browser.press(Keys.DOWN, Keys.END, *[Keys.LEFT] * 4)
    assert browser.text(".histograms .readout") == (
        "load, Local RAM hit: 4 samples (80.00%) took 256 to 304 cycles")
    assert "No latency was recorded for: store, L1 hit (2 samples)" in browser.text("#latency")


def test_the_heat_map_of_sparse_memory(browser):
    """100 lines and 100 ticks fit its grid, and twice as many of either do not."""
    made, far = recording(), 2**44
    for i in range(100):
        touch(made, 10, HEAP, LOAD, phys=0x10000 + 64 * i, time=(1000 + i) * TICK, weight=5)
    touch(made, 20, HEAP, LOAD, 50, phys=far, time=1099 * TICK, weight=2)
    touch(made, 10, HEAP, LOAD, 3, phys=0)
    browser.open("mem", "report", data=made.file())
    assert browser.each("#heat .axis") == ["Physical address",
                                           "Time in seconds, as --time takes it"]
    labels = browser.each("#heat .address")
    assert {"0x10000", hex(far)} < set(labels) and browser.each("#heat .skipped") == ["+16 TiB"]
    assert browser.each("#heat .time") == ["1.06", "1.08", "1.10", "1.12", "1.14"]
    assert "A row is 64 bytes and a column 1.05 ms" in browser.text("#heat")
    assert "Not on the map: 3 samples" in browser.text("#heat")

    def shades():
        """The cells of each shade, by its entry in the legend."""
        cells = browser.each("#heat path", "e.getAttribute('d').split('z').length - 1")
        return {int(least): count for least, count in zip(browser.each("#heat .entry"), cells)
                if count}
    [(low, many), (high, one)] = shades().items()
    assert (low, many, one) == (1, 100, 1) and 25 < high <= 50
    browser.find("#heat option", "cycles of latency").click()
    [(low, _), (high, _)] = shades().items()
    assert low == 5 and 50 < high <= 100
    browser.focus("#heat svg")
    browser.press(Keys.END, *[Keys.PAGE_DOWN] * 10)
    assert browser.text("#heat .readout") == (
        f"{far:#x} to {far + 63:#x}, {1099 * TICK / 1e9:.6f} to {1100 * TICK / 1e9:.6f} s: "
        "50 samples, 100 cycles")
    browser.open("mem", "report", "--pid", 20, data=made.file())
    assert browser.each("#heat .address") == [hex(far)]


def test_the_heat_map_adds_up_any_range_of_addresses(browser):
    made = recording()
    for phys, times in ((0x10000, 1), (0x10040, 2), (0x10080, 3), (0x90000, 4)):
        touch(made, 10, HEAP, LOAD, times, phys=phys, weight=10 * times)
    browser.open("mem", "report", data=made.file())
    assert browser.each("#heat td") == ["60.00%", "6", "140", "0x10000 to 0x100bf",
                                        "40.00%", "4", "160", "0x90000 to 0x9003f"]
    browser.find("#heat .range option", "0x10040").click()
    assert browser.text("#heat .total") == "9 samples (90.00%), 290 cycles (96.67%)"
    browser.find("#heat .range option", "0x100bf").click()
    assert browser.text("#heat .total") == "5 samples (50.00%), 130 cycles (43.33%)"
    browser.drag("#heat .plot", *(browser.find("#heat .address", row)
                                  for row in ("0x90000", "0x10080")))
    assert browser.text("#heat .total") == "7 samples (70.00%), 250 cycles (83.33%)"


@pytest.mark.parametrize("stores,loads,answer", [
    ([0], [8], "Padding would help."), ([0], [0], "Padding would not help."),
    ([0], [0, 8], "Padding would help in part."),
    ([], [8], "The samples do not show whether padding would help.")])
def test_a_line_says_whether_padding_would_help(stores, loads, answer, browser, perfx, tmp_path):
    made = recording()
    for tid, offsets, kind in ((10, stores, STORE), (11, loads, HITM)):
        for offset in offsets:
            touch(made, tid, HEAP + offset, kind, 5, phys=PHYSICAL + offset)
    command = ["c2c", "report", "-i", saved(tmp_path, made.file())]
    browser.open(*command)
    assert browser.text("#contention details[open] > summary").endswith(answer)
    assert answer in on_terminal([perfx, *command, "--no-pager"])


def test_a_phone_shows_each_name_and_the_whole_byte_map(browser, code):
    made = recording(pd.PHYS_ADDR | pd.CALLCHAIN)
    code.map_into(made)
    for tid, offset, kind in ((10, 0, HITM), (11, 56, STORE)):
        touch(made, tid, HEAP + offset, kind, phys=PHYSICAL + offset, **code.stack("lookup"))

    def out_of_sight(selector):
        edges = browser.each(selector, "e.getBoundingClientRect().right")
        assert edges
        return [edge for edge in edges if edge > 390]
    with browser.width(390):
        browser.open("mem", "report", *code.options, data=made.file())
        assert "[.] lookup" in browser.column("Symbol")
        assert browser.each(".use", "+e.dataset.offset") == [0, 56]
        assert out_of_sight("html, td, svg, .use") == []
        browser.focus(".byte-map svg")
        browser.press(*[Keys.DOWN] * 7, *[Keys.RIGHT] * 8)
        assert " at 0x38: 0 loads, 1 store" in browser.text(".byte-map .readout")
    for pixels, signs in ((800, 1), (1400, 0)):
        with browser.width(pixels):
            browser.settle()
            browser.settle()
            assert len(browser.each(".byte-map .scroll-sign:not([hidden])")) == signs


def test_faster_and_slower_rows_differ_in_words_and_in_colour(browser, code, tmp_path):
    """The three further samples of main are noise."""
    before, now = Recording(), Recording()
    for made, counts in ((before, (400, 100, 50)), (now, (100, 300, 53))):
        code.map_into(made)
        for name, times in zip(("parse", "hash", "main"), counts):
            for _ in range(times):
                made.sample(code.addresses[name], period=1000)
    browser.open("report", *code.options, "-s", "sym", "--baseline", saved(tmp_path, before.file()),
                 data=now.file())
    assert dict(zip(browser.column("Symbol"), browser.column("Trend"))) == {
        "[.] parse": "▼ faster", "[.] hash": "▲ slower", "[.] main": ""}
    assert len(set(browser.each("#tables tbody tr", "getComputedStyle(e).backgroundColor"))) == 3


def test_the_byte_map_names_every_field(browser, tmp_path):
    program = Program(tmp_path / "server", "struct alignas(64) Stats { long hits; char open; "
                      "int limit; long misses; } stats; int main() {}", "-no-pie")
    made, stats = recording(), program.symbols["stats"]
    program.map_into(made, 10, 0)
    for tid, offset, kind, times in ((10, 0, STORE, 4), (10, 0, HITM, 3), (11, 12, HITM, 2),
                                     (12, 16, STORE, 1)):
        touch(made, tid, stats + offset, kind, times, phys=PHYSICAL + offset)
    browser.open("c2c", "report", data=made.file())
    assert browser.each("details[open] summary")[0].startswith("Line 0: false sharing")
    box = "[e.textContent, +e.dataset.offset, +e.dataset.size]"
    assert browser.each(".part", box) == [
        ["stats.hits", 0, 8], ["", 8, 1], ["pad", 9, 3], ["limit", 12, 4], ["stats.misses", 16, 8],
        ["padding", 24, 40]]
    assert browser.each(".use", box) == [["RW 3", 0, 8], ["R 2", 12, 4], ["W", 16, 8]]
    assert [name.split()[0] for name in browser.each(".who")] == ["10", "11", "12"]
    browser.focus(".byte-map svg")
    browser.press(*[Keys.RIGHT] * 7)
    assert browser.text(".byte-map .readout") == (
        "10 p10 at 0x07 stats.hits (long int): 3 loads, 4 stores, 0 locked; HITM loads: 3")
    assert browser.column("Field", "table[aria-label=offsets]") == [
        "stats.hits", "stats.limit", "stats.misses"]


def test_each_line_has_a_byte_map_with_a_bounded_number_of_threads(browser):
    made = recording(0)
    for line in range(5):
        touch(made, 10, HEAP + 128 * line + 100, HITM, 9 - line)
    for tid in range(100, 120):
        made.sample(pid=10, tid=tid, addr=HEAP + 128 * 4 + 1, data_src=STORE)
    browser.open("c2c", "report", "--double-cl", data=made.file())
    assert len(browser.each(".byte-map")) == 3
    browser.focus("#contention details:last-of-type summary")
    browser.press(Keys.ENTER)
    browser.settle()
    last = "#contention details:last-of-type"
    assert browser.each(f"{last} .who")[16:] == ["5 other threads"]
    assert browser.each(f"{last} .use", "+e.dataset.offset") == [100] + [1] * 16


@pytest.mark.parametrize("command", ["report", "mem report", "c2c report"])
def test_an_spe_record_counts_once_in_each_view(command, browser):
    events = spe_data.L1 | spe_data.L1_MISS | spe_data.TLB
    made = spe_data.SpeRecording().trace(
        spe_data.record(events=events, source=9, phys=0x5000, total=70) * 3
        + spe_data.record(op=spe_data.BRANCH, events=0))
    browser.open(*command.split(), data=made.file())
    assert browser.column("Peer", "table[aria-label=lines]") == ["3"]
    assert browser.each(".level .tick")[0].startswith("3 samples")
    assert browser.each("#heat .entry") == ["3"]
    assert ("4 samples" if command == "report" else "3 samples, weight 210") in browser.text(
        "#flame .readout")


def test_a_view_without_data_says_what_to_record(browser):
    made = Recording()
    made.sample()
    browser.open("report", data=made.file())
    for section, why, hint in (("flame", "no call chains", "-g"),
                               ("latency", "no latencies", "mem record"),
                               ("heat", "no physical addresses", "--phys-addr"),
                               ("contention", "no data addresses", "c2c record")):
        assert why in browser.text(f"#{section} .missing")
        assert hint in browser.text(f"#{section} .hint")
    made = recording()
    touch(made, 10, HEAP, LOAD, weight=0)
    browser.open("mem", "report", data=made.file())
    assert "no latencies of loads" in browser.text("#latency .missing")
    assert "every physical address is unresolved" in browser.text("#heat .missing")
    assert "no contention was sampled" in browser.text("#contention .missing")
    browser.open("mem", "report", "--pid", 99, data=made.file())
    assert browser.text("main").count("that the filters pick") == 4


@pytest.mark.parametrize("command,heading,cells", [
    ("report -s cpu", "Overhead", ["50.00%"] * 2),
    ("report -s cpu --baseline FILE", "Change", ["~"] * 2),
    ("report --stats", "type", ["SAMPLE", "MMAP2", "LOST_SAMPLES"]), ("report --cost", None, None),
    ("mem report --summary", "By", ["node", "node", "code", "data"]),
    ("mem report --numa", "Locality", ["local", "remote"]),
    ("mem report --shared", "Pid", ["10", "20"] * 4),
    ("c2c report --baseline FILE", None, None), ("c2c report --stats", None, None)])
def test_each_mode_has_its_table_and_the_warnings(command, heading, cells, browser, tmp_path):
    made = pd.with_shared_pages()
    made.side_band(13, made.words([7]))
    path = saved(tmp_path, made.file())
    arguments = [*command.replace("FILE", str(path)).split(), "-i", path]
    browser.open(*arguments)
    warnings = re.findall("^perfx: warning: (.*)", run(*arguments).err, re.M)
    assert "samples that the kernel reported as lost: 7" in warnings
    assert set(warnings) <= set(browser.each(".warnings li > :first-child"))
    if heading:
        assert browser.column(heading) == cells


def test_the_cost_of_a_real_recording(browser, tmp_path):
    path = tmp_path / "perf.data"
    run("record", "-e", "cpu-clock", "-o", path, "true")
    browser.open("report", "--cost", "-i", path)
    assert browser.column("Kind") == ["samples", "multiplexing", "side-band", "recorder"]
    assert "Profiling cost" in browser.text(".remark")


def test_contention_is_compared_with_a_baseline(browser, tmp_path):
    before, now = recording(0), recording(0)
    for made, counts in ((before, (1200, 5, 30)), (now, (100, 25, 21))):
        for line, times in enumerate(counts):
            touch(made, 10, HEAP + 64 * line, HITM, times)
    browser.open("c2c", "report", "--baseline", saved(tmp_path, before.file()), data=now.file())
    browser.find("th button", "Delta").click()
    assert browser.column("Delta") == ["+20", "-9", "-1,100"]


def test_a_huge_recording_gives_a_bounded_page_that_counts_the_rest(browser, tmp_path):
    rng, count = random.Random(1), 30_000
    code = JitCode(tmp_path, (f"function_{i}" for i in range(3000)))
    made = Recording(Event("mem", CHAINS | pd.ADDR | pd.WEIGHT | pd.DATA_SRC | pd.PHYS_ADDR, 4))
    code.map_into(made)
    accesses = [(rng.randrange(1, 2**36), rng.randrange(2**34)) for _ in range(count)]
    stacks = [rng.sample(code.names, 6) for _ in range(count)]
    for i, (phys, time) in enumerate(accesses):
        made.sample(addr=HEAP + 64 * i, phys=phys, time=2 * 10**9 + time, weight=1,
                    data_src=HITM if i < 150 else LOAD, **code.stack(*stacks[i]))
    command = ["mem", "report", *code.options, "-i", saved(tmp_path, made.file())]
    page = browser.open(*command, "--jobs", 1).out
    assert len(page) < 1_500_000 and page == run(*command, "--format", "html", "--jobs", 7).out
    assert "the first 2,000 of 30,000 rows, with 2,000 of 30,000 samples" in browser.text("#tables")
    assert re.search(r"cuts short the stacks of (29,\d\d\d|30,000) samples", browser.text("#flame"))
    browser.type_into("#flame input", "function_2999")
    share = 100 * sum("function_2999" in stack for stack in stacks) / count
    assert browser.text(".found").startswith(f"At least {share:.2f}% of the weight")
    assert "the details of 50 further lines" in browser.text("#contention")
    browser.find(".frame.rest").click()
    assert len(browser.each(".frame.user")) >= 1

    [heat] = next(one for one in data_of(page)["sections"] if one["id"] == "heat")["views"]
    first = 2 * 10**9 + min(time for _, time in accesses) >> 27
    assert dict(zip(zip(heat["cells"][::4], heat["cells"][1::4]), heat["cells"][2::4])) == (
        collections.Counter((phys >> 29, (2 * 10**9 + time >> 27) - first)
                            for phys, time in accesses))


def test_events_and_warnings_are_bounded_too_and_names_are_whole(browser):
    made = Recording(*(Event(f"event-{i}") for i in range(53)))
    made.comm(10, "n" * 5000)
    for i in range(205):
        made.mmap(10, i + 1 << 12, 0x1000, f"/no/lib{i}.so")
        made.sample(i + 1 << 12, event=i % 53)
    browser.open("report", "-v", data=made.file())
    for section in ("#tables", "#flame"):
        assert len(browser.each(f"{section} .events button")) == 50
        assert "Not on this page: 3 further events" in browser.text(section)
    assert browser.each(".warnings li > :first-child")[200:] == ["further warnings: 5"]
    assert set(browser.column("Command")) == {"n" * 5000}


def test_the_page_allows_nothing_but_its_own_script_and_style(browser, code, profile):
    page = browser.open("report", *code.options, data=profile).out
    assert set(re.findall(r"https?://[^\"]*", page)) == {"http://www.w3.org/2000/svg"}
    assert browser.script("return performance.getEntriesByType('resource')") == []
    refused = browser.driver.execute_async_script("""
        const [done] = arguments, refused = [];
        addEventListener("securitypolicyviolation", event => {
            if (refused.push(event.effectiveDirective) === 4)
                done(refused.sort());
        });
        try { document.body.innerHTML = "<b>"; } catch {}
        fetch("data:,").catch(() => {});
        new Image().src = "data:,";
        document.head.append(Object.assign(document.createElement("style"), {textContent: "a{}"}));
        setTimeout(() => done(refused), 5000);""")
    assert refused == ["connect-src", "img-src", "require-trusted-types-for", "style-src-elem"]
    assert browser.complaints()


def brightness(colour):
    """WCAG's relative luminance, with the term that its contrast ratio adds."""
    parts = [int(part) / 255 for part in re.findall(r"\d+", colour)[:3]]
    return 0.05 + sum(weight * (part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055)**2.4)
                      for weight, part in zip((0.2126, 0.7152, 0.0722), parts))


@pytest.mark.parametrize("scheme", ["dark", "light"])
def test_text_is_readable(scheme, browser, code, profile):
    browser.prefer(scheme)
    browser.open("report", *code.options, data=profile)
    [page] = browser.each("body", "getComputedStyle(e).backgroundColor")
    assert (brightness(page) < 0.2) == (scheme == "dark")
    pairs = browser.each("h1, a, p, td, button:enabled, .frame, .hint", """(() => {
        let under = e;
        while (getComputedStyle(under).backgroundColor === "rgba(0, 0, 0, 0)")
            under = under.parentNode;
        return [getComputedStyle(e).color, getComputedStyle(under).backgroundColor];
    })()""")
    for pair in pairs:
        dark, light = sorted(map(brightness, pair))
        assert light / dark >= 4.5, pair
    assert browser.driver.get_screenshot_as_png().startswith(b"\x89PNG")


@pytest.mark.parametrize("command", ["report --header", "report -D", "mem report -D",
                                     "c2c report --header-only"])
def test_what_is_only_text_is_refused(command, profile):
    done = run(*command.split(), "--format", "html", data=profile, status=2)
    assert "hint:" in done.err and done.out == ""


@pytest.mark.unsanitized("LeakSanitizer does not work under strace", part="asan")
@pytest.mark.parametrize("command", ["report", "mem report", "c2c report", "mem report --summary"])
def test_all_views_share_one_pass(command, perfx, tmp_path):
    """Pass 1 reads the file too. Only contended lines would take a further pass."""
    made = recording()
    touch(made, 10, HEAP, RAM, times=20000, phys=PHYSICAL)
    path = saved(tmp_path, made.file())
    page = run("-f", "-P", path, "-e", "trace=pread64", "-o", tmp_path / "reads", perfx,
               *command.split(), "--format", "html", "--jobs", "1", "-i", path,
               program="strace").out
    kinds = {view["kind"] for section in data_of(page)["sections"] for view in section["views"]}
    assert {"events", "histograms", "heat_map"} <= kinds
    read = sum(map(int, re.findall(r"= (\d+)$", (tmp_path / "reads").read_text(), re.M)))
    assert round(read / path.stat().st_size) == 2
