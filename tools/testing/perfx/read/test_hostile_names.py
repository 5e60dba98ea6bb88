# SPDX-License-Identifier: GPL-2.0
"""Whoever runs a program chooses its names, and they stay text in every format."""

import csv
import io
import json
import re

import perf_data as pd
import pytest
from jit_code import JitCode
from perf_data import Event, Recording
from reading import run, saved
from test_c2c import HITM, STORE

NAME = (b'=1+1,"q\'\\<!--<script><img src=x onerror=a()>&lt;{}%s\x1b[2J\x1b]0;t\x07\x08\xc2\x9b'
        b'\xff\xed\xa0\x80\xc3\xa9\xe2\x80\xa8\x7f\t!')
SHOWN = (r'=1+1,"q' "'" r'\<!--<script><img src=x onerror=a()>&lt;{}%s\x1b[2J\x1b]0;t\x07\x08'
         r'\xc2\x9b\xff\xed\xa0\x80' "\u00e9\u2028" r'\x7f\x09!')
# A file's name cannot have a slash, nor a line of a JIT's map a line break.
ENDS = {"comm": b"</script>\r\nx", "symbol": b"</script>", "code": b"\r\n", "data": b"\n",
        "event": b"</title>\n"}
NAMES = {role: NAME + role.encode() + end for role, end in ENDS.items()}
TEXTS = {role: SHOWN + role + end.decode().replace("\r", r"\x0d").replace("\n", r"\x0a")
         for role, end in ENDS.items()}

ALL = "comm symbol code data event"
CASES = [
    *((f"{command} --format {form}", roles) for form in ("text", "csv", "json", "html")
      for command, roles in (
          ("report -s comm,dso,sym,dso_daddr", ALL), ("mem report -s +comm", ALL),
          ("report --baseline FILE", "comm symbol code event"), ("report --stats", "event"),
          ("mem report --shared", "comm data event"),
          ("c2c report -c tid,iaddr --full-symbols", "comm symbol code"),
          ("c2c report --baseline FILE", "data"))),
    ("report -g --format json", "symbol"), ("report -g folded --format text", "symbol"),
    ("mem report --summary --format csv", "symbol data"),
    ("mem report --summary --format json", "symbol data"),
    ("mem report --summary --format html", "symbol data"),
    ("c2c report --format csv", "data"), ("c2c report --format json", "data event"),
    ("report -s dso_daddr --format pprof", ALL), ("mem report -s dso_daddr --format pprof", ALL),
    ("report --header", "event"), ("mem report -D", "symbol code"),
    ("script --show-task-events --show-mmap-events", ALL), ("script -D", "comm code data"),
    ("script -G -F comm,event,ip,sym,dso", "comm symbol code event")]


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    directory = tmp_path_factory.mktemp("hostile")
    code = JitCode(directory, [NAMES["symbol"]], (10, 20))
    fields = pd.USUAL | pd.CALLCHAIN | pd.ADDR | pd.WEIGHT | pd.DATA_SRC | pd.PHYS_ADDR
    made = Recording(Event(NAMES["event"], fields, type=4))
    made.features[3] = made.string(NAME)
    code.map_into(made)
    for pid, kind in ((10, HITM), (20, STORE)):
        made.comm(pid, NAMES["comm"])
        made.mmap(pid, 0x1000, 0x1000, b"/" + NAMES["code"])
        made.mmap(pid, 0x8000, 0x1000, b"/dev/shm/" + NAMES["data"], protection=3, shared=True,
                  inode=(0, 24, 7, 1))
        for place in (code.stack(NAMES["symbol"]), {"ip": 0x1000}):
            made.sample(pid=pid, addr=0x8000, phys=0x5000, weight=9, data_src=kind, **place)
    return ["-i", saved(directory, made.file(), "<b>\x1b.data"), *code.options]


def strings_in(value):
    if isinstance(value, (dict, list)):
        items = value.values() if isinstance(value, dict) else value
        return [text for item in items for text in strings_in(item)]
    return [value] if isinstance(value, str) else []


def is_inert(data):
    """It is UTF-8, and a terminal takes nothing in it for a command."""
    return not re.search("[\0-\x08\x0b-\x1f\x7f-\x9f]", data.decode())


def read_csv(done):
    heading, *rows = csv.reader(io.StringIO(done.out, newline=""), strict=True)
    assert {len(row) for row in rows} == {len(heading)}
    cells = [cell for row in rows for cell in row]
    assert not [cell for cell in cells if cell.startswith(("=", "+", "@", "\t"))]
    return "\n".join(cells)


def read_page(browser, done):
    assert "<!--" not in done.out and "\u2028" not in done.out
    assert done.out.count("<script") == done.out.count("</script") == 2
    assert len(browser.each("script, img, h1 *")) == 2
    assert browser.driver.title.endswith(r"<b>\x1b.data")
    return browser.text("header, main")


@pytest.mark.parametrize("command,roles", CASES, ids=[command for command, _ in CASES])
def test_names_stay_text(command, roles, options, request):
    words = [options[1] if word == "FILE" else word for word in command.split()]
    form = words.pop() if "--format" in words else "text"
    words = [word for word in words if word != "--format"] + options
    if form == "pprof":
        profile = request.getfixturevalue("pprof").of(*words)
        done, text = profile.done, profile.show("-raw")
        assert TEXTS["symbol"] in profile.top() and is_inert(text.encode())
    elif form == "html":
        browser = request.getfixturevalue("browser")
        done = browser.open(*words)
        text = read_page(browser, done)
    elif form == "text":
        done = run(*words)
        text = done.out
    else:
        done = run(*words, "--format", form)
        text = read_csv(done) if form == "csv" else "\n".join(strings_in(json.loads(done.out)))
    assert is_inert(done.stderr) and (form == "pprof" or is_inert(done.stdout))
    assert [role for role in roles.split() if TEXTS[role] not in text] == []
