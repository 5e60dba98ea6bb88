# SPDX-License-Identifier: GPL-2.0
"""Missing files come from a debuginfod server, which each test starts on loopback."""

import contextlib
import http.server
import os
import pty
import shutil
import signal
import socket
import subprocess
import threading

import perf_data as pd
import pytest
from build import PERFX
from perf_data import KERNEL, Event, Recording
from reading import Program, lines, run, saved, tally
from recorder import FAULTS, needs_root, record

BASE, TEXT, MODULE = 0x5555_0000_0000, 0xffff_ffff_8100_0000, 0xffff_ffff_c000_0000
SOURCE = """struct Shared {{ int first, second; }} shared;
extern "C" __attribute__((noinline)) int {0}() {{ return shared.second; }}
int main() {{ return {0}(); }}
"""


class Server(http.server.ThreadingHTTPServer):
    """elfutils' own server cannot be kept to loopback."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server = self.server
            server.requests.append(self.path)
            if self.path in server.stalled:
                server.is_closing.wait()
            content = server.files.get(self.path)
            with contextlib.suppress(OSError):
                self.send_response(404 if content is None else 200)
                self.send_header("Content-Length", len(content or b""))
                self.end_headers()
                self.wfile.write(content or b"")

        def log_message(self, *_):
            pass

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.files, self.requests, self.stalled = {}, [], set()
        self.is_closing = threading.Event()

    def offer(self, build_id, kind, path):
        request = f"/buildid/{build_id.hex()}/{kind}"
        self.files[request] = path.read_bytes()
        return request

    def kinds_asked(self):
        return [request.split("/")[3] for request in self.requests]


@pytest.fixture
def server(tmp_path, monkeypatch):
    with Server() as one:
        threading.Thread(target=one.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{one.server_port}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "downloads"))
        monkeypatch.setenv("PERF_BUILDID_DIR", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.chdir(tmp_path)
        yield one
        one.is_closing.set()
        one.shutdown()


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """Each is stripped, and has its other forms beside it."""
    directory = tmp_path_factory.mktemp("programs")
    built = [Program(directory / name, SOURCE.format(name)) for name in ("hot", "warm")]
    subprocess.check_call(["sh", "-ec", """for p in hot warm; do
        cp $p $p.whole; objcopy --only-keep-debug $p $p.debug; strip -g $p -o $p.names; strip $p
        done"""], cwd=directory)
    return built


def form(program, suffix):
    return program.path.with_suffix(suffix)


def sample(directory, programs, suffix="", sampled=None):
    """Writes perf.data, in which each program has a sample in the function of its name."""
    recording = Recording()
    for pid, each in enumerate(programs, 10):
        path = directory / each.path.name
        if suffix is not None:
            shutil.copy(form(each, suffix), path)
        for offset, address, _, size, _ in each.segments[1:2]:
            recording.mmap(pid, BASE + address, size, str(path), offset, build_id=each.build_id)
        if each in (sampled or programs):
            recording.sample(BASE + each.symbols[each.path.name], pid)
    saved(directory, recording.file())


def test_only_a_sampled_binarys_debug_file_is_fetched_and_only_once(server, programs, tmp_path):
    hot = programs[0]
    server.offer(hot.build_id, "debuginfo", form(hot, ".debug"))
    sample(tmp_path, programs, sampled=[hot])
    assert tally("dso") == {"hot": 1} and server.requests == []
    assert tally("sym,srcline") == {("hot", "hot.cpp:2"): 1}
    assert run("report").err == ""
    assert server.requests == list(server.files)


def test_a_binary_with_names_waits_until_lines_are_needed(server, programs, tmp_path):
    hot = programs[0]
    server.offer(hot.build_id, "debuginfo", form(hot, ".debug"))
    sample(tmp_path, [hot], ".whole")
    assert tally("srcline") == {"hot.cpp:2": 1} and server.requests == []
    sample(tmp_path, [hot], ".names")
    assert tally("sym") == {"hot": 1} and server.requests == []
    assert tally("srcline") == {"hot.cpp:2": 1} and server.kinds_asked() == ["debuginfo"]


def test_a_missing_program_is_fetched_and_archived(server, programs, tmp_path):
    hot = programs[0]
    server.offer(hot.build_id, "executable", hot.path)
    server.offer(hot.build_id, "debuginfo", form(hot, ".debug"))
    sample(tmp_path, [hot], None)
    assert run("archive").err == ""
    assert tally("sym,srcline", "-i", "perf.data.tar.zst", env={"DEBUGINFOD_URLS": ""}) == {
        ("hot", "hot.cpp:2"): 1}


def test_what_dwz_moved_is_fetched(server, programs, tmp_path):
    for each in programs:
        shutil.copy(form(each, ".debug"), tmp_path)
    subprocess.check_call("dwz -m common -M /nowhere/common hot.debug warm.debug".split())
    notes = subprocess.check_output(["readelf", "-n", "common"], text=True)
    server.offer(bytes.fromhex(notes.split("Build ID: ")[1].split()[0]), "debuginfo",
                 tmp_path / "common")
    server.offer(programs[0].build_id, "debuginfo", tmp_path / "hot.debug")
    sample(tmp_path, programs[:1])
    assert tally("srcline") == {"hot.cpp:2": 1}
    assert sorted(server.requests) == sorted(server.files)


def test_the_kernel_and_a_module(server, tmp_path):
    (tmp_path / "k.c").write_text("void NAME(void) {\n}\n")
    subprocess.check_call(
        "gcc -g -nostdlib -static -DNAME=schedule -e schedule k.c -o image -Wl,-Ttext=0x500100,"
        f"--defsym=_text=0x500000,--build-id=0x{'6b' * 20} && gcc -c -DNAME=disk_read k.c &&"
        f"ld -r --build-id=0x{'6d' * 20} k.o -o disk.ko", shell=True)
    server.offer(b"k" * 20, "debuginfo", tmp_path / "image")
    server.offer(b"m" * 20, "debuginfo", tmp_path / "disk.ko")
    recording = Recording()
    recording.mmap(-1, TEXT, 0x100000, "[kernel.kallsyms]_text", TEXT, build_id=b"k" * 20)
    recording.mmap(-1, MODULE, 0x1000, "/lib/modules/disk.ko", build_id=b"m" * 20)
    for address in (TEXT + 0x100, MODULE):
        recording.sample(address, mode=KERNEL)
    saved(tmp_path, recording.file())
    (tmp_path / "kallsyms").write_text(
        f"{TEXT:x} T _text\n{TEXT + 0x100:x} T schedule\n{MODULE:x} t disk_read\t[disk]\n")

    names = {"schedule": 1, "disk_read": 1}
    assert tally("sym", "--kallsyms", "kallsyms") == names and server.requests == []
    assert "k.c:1" in tally("srcline", "--kallsyms", "kallsyms")
    assert tally("sym") == names


def test_source_is_fetched_for_a_listing_and_a_page_fetches_no_debug_file(server, tmp_path):
    hot = Program(tmp_path / "hot", SOURCE.format("hot"))
    server.offer(hot.build_id, "debuginfo", hot.path)
    source = form(hot, ".cpp")
    server.offer(hot.build_id, f"source{source}", source)
    source.unlink()
    subprocess.check_call(["strip", "-g", "hot", "-o", "hot.names"])
    sample(tmp_path, [hot], ".names")
    assert "asks debuginfod" in run("report", "--format", "html").out and server.requests == []
    assert "return shared.second;" in run("annotate").out
    assert server.kinds_asked()[0] == "debuginfo"


INLINED = """static inline __attribute__((always_inline)) void inner() { asm("inside: nop"); }
extern "C" void outer() {
    inner();
}
int main() {}
"""
FRAMES = ["inner", "code.cpp:1 (inlined)", "outer", "code.cpp:3"]


def frames(*options):
    return [line if ":" in line else line.split()[1] for line in lines("ip,sym,srcline", *options)]


def test_inlined_calls_of_a_binary_with_names(server, tmp_path):
    code = Program(tmp_path / "code", INLINED)
    server.offer(code.build_id, "debuginfo", code.path)
    subprocess.check_call(["strip", "-g", "code"])
    recording, at = Recording(Event(fields=pd.USUAL | pd.CALLCHAIN)), BASE + code.symbols["inside"]
    code.map_into(recording, 10, BASE, with_id=True)
    recording.sample(at, chain=[pd.CONTEXT_USER, at])
    saved(tmp_path, recording.file())
    assert run("report", "--format", "folded").out.endswith(";outer;inner 1\n")
    assert frames() == FRAMES


def test_vmlinux_is_fetched_for_lines_and_then_gives_inlined_calls(server, tmp_path):
    code = Program(tmp_path / "code", INLINED, "-nostdlib", "-static", "-Wl,-e,outer",
                   "-Wl,-Ttext=0x500100,--defsym=_text=0x500000")
    server.offer(code.build_id, "debuginfo", code.path)
    places = {name: TEXT + code.symbols[name] - 0x500000
              for name in ("_text", "outer", "main", "inside")}
    at = places.pop("inside")
    (tmp_path / "kallsyms").write_text("".join(f"{at:x} T {name}\n" for name, at in places.items()))
    recording = Recording(Event(fields=pd.USUAL | pd.CALLCHAIN))
    recording.mmap(-1, TEXT, 0x100000, "[kernel.kallsyms]_text", TEXT, build_id=code.build_id)
    recording.sample(at, mode=KERNEL, chain=[pd.CONTEXT_KERNEL, at])
    saved(tmp_path, recording.file())
    given = "--kallsyms", "kallsyms"
    for options in [], ["-s", "symoff"], ["--format", "html"]:
        assert "outer" in run("report", *given, *options).out and server.requests == []
    assert frames(*given) == FRAMES
    assert set(tally("srcline", *given)) == {"code.cpp:1", "code.cpp:3"}
    assert "code.cpp:3" in run("report", *given, "-g", "folded,0,srcline").out
    assert "nop" in run("annotate", *given).out


def test_a_file_of_another_build_is_refused(server, programs, tmp_path):
    hot, warm = programs
    server.offer(hot.build_id, "debuginfo", form(warm, ".debug"))
    sample(tmp_path, [hot])
    done = run("report", "-s", "sym")
    assert "warm" not in done.out
    assert f"has build id {warm.build_id.hex()}, not the recorded {hot.build_id.hex()}" in done.err


def test_a_dead_server_is_told_once_and_the_cache_still_serves(server, programs, tmp_path):
    hot, warm = programs
    server.offer(warm.build_id, "debuginfo", form(warm, ".debug"))
    sample(tmp_path, [warm])
    run("report")
    sample(tmp_path, programs)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = run("report", "--jobs", 1, env={
            "DEBUGINFOD_URLS": f"http://me:s3cret@127.0.0.1:{deaf.getsockname()[1]}"})
    assert "[.] warm" in done.out and "s3cret" not in done.err
    assert done.err.count("debuginfod") == done.err.count("a server cannot be reached") == 1


def test_a_silent_server_is_waited_for_once(server, programs, tmp_path):
    first, second = (server.offer(each.build_id, "debuginfo", form(each, ".debug"))
                     for each in programs)
    server.stalled.add(first)
    # It is too large to arrive while the library only looks into its cache.
    server.files[second] += bytes(16 << 20)
    sample(tmp_path, programs)
    done = run("report", "--jobs", 1, env={"DEBUGINFOD_TIMEOUT": "1"})
    assert done.err.count("a server was too slow") == 1 and "[.] warm" not in done.out
    # The cache must not remember those files as missing.
    server.stalled.clear()
    assert tally("sym") == {"hot": 1, "warm": 1}


def test_progress_and_ctrl_c(server, programs, tmp_path):
    sample(tmp_path, programs[:1])
    server.stalled.add(server.offer(programs[0].build_id, "debuginfo", programs[0].path))
    ours, theirs = pty.openpty()
    with subprocess.Popen([PERFX, "report"], stdout=subprocess.DEVNULL, stderr=theirs,
                          stdin=subprocess.DEVNULL, env={**os.environ, "TERM": "xterm"},
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
                          ) as reader:
        os.close(theirs)
        shown = b""
        while b"Downloading symbols of hot" not in shown:
            shown += os.read(ours, 4096)
        reader.send_signal(signal.SIGINT)
        assert reader.wait(60) == -signal.SIGINT
    os.close(ours)
    assert list(tmp_path.glob("downloads/*/*")) == []


@needs_root
def test_the_recorder_asks_for_nothing(server, programs, tmp_path):
    record(tmp_path, *FAULTS, "-g", programs[0].path)
    assert server.requests == []
    run("report")
    assert server.requests != []
