# SPDX-License-Identifier: GPL-2.0
"""Root works in a directory that another user owns, and on that user's recordings."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from build import PERFX
from perf_data import Recording
from reading import Program, run, saved, tally
from recorder import FAULTS, needs_root, record

pytestmark = needs_root
USER = 65534
WRITERS = {"record": ("record", "-e", "cs", "-o", "{}", "true"),
           "archive": ("archive", "-i", "../input.data", "-o", "{}"),
           "stat": ("stat", "-e", "cs", "-o", "{}", "true"),
           "irqtop": ("irqtop", "-n", "1", "-d", "0.01", "-o", "{}")}


@pytest.fixture
def home():
    """The user's directory. Its parent, and the directory `private` there, are root's."""
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        top.chmod(0o755)
        saved(top, Recording().file(), "input.data")
        for directory in "private", "home":
            (top / directory).mkdir()
        (top / "private/precious").write_text("precious")
        os.chown(top / "home", USER, USER)
        yield top / "home"


def link(path, target):
    path.symlink_to(target)
    os.lchown(path, USER, USER)


def write(command, name, home, **options):
    return run(*(word.format(name) for word in WRITERS[command]), cwd=home, **options)


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize("name,target", [
    ("out", "../private/precious"), ("out", "../private/new"), ("out/precious", "../private"),
    ("out/private/precious", ".."), ("out", "roots")])
def test_a_users_link_leads_root_nowhere_private(command, name, target, home):
    (home / "roots").symlink_to("../private/precious")
    link(home / "out", target)
    done = write(command, name, home, status=None)
    assert done.returncode in (1, 2) and "hint:" in done.err
    assert {path.name: path.read_bytes() for path in home.parent.glob("private/*")} == {
        "precious": b"precious"}


@pytest.mark.parametrize("command", WRITERS)
def test_a_hard_link_is_not_written_through(command, home):
    os.link(home.parent / "private/precious", home / "out")
    write(command, "out", home, status=None)
    assert (home.parent / "private/precious").read_bytes() == b"precious"


@pytest.mark.parametrize("command", ["record", "archive", "stat"])
def test_a_users_fifo_gets_nothing(command, home):
    os.mkfifo(home / "out")
    os.chown(home / "out", USER, USER)
    with open(os.open(home / "out", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        assert "FIFO that belongs to nobody" in write(command, "out", home, status=1).err
        assert not reader.read()


@pytest.mark.parametrize("command", ["record", "archive", "stat"])
@pytest.mark.parametrize("name,target", [("out", "runs/result"), ("out/result", "runs")])
def test_a_users_link_to_their_own_place_is_followed(command, name, target, home):
    (home / "runs").mkdir()
    os.chown(home / "runs", USER, USER)
    link(home / "out", target)
    for _ in range(2):
        write(command, name, home)
        assert (home / "runs/result").stat().st_size > 0


@pytest.mark.parametrize("command", ["record", "archive", "stat"])
def test_a_pipe_from_the_users_shell_is_written(command, home):
    """This is `sudo perfx ... -o >(reader)`."""
    reader, writer = os.pipe()
    os.fchown(writer, USER, USER)
    arguments = [word.format(f"/dev/fd/{writer}") for word in WRITERS[command]]
    with subprocess.Popen([PERFX, *arguments], cwd=home, pass_fds=[writer],
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        os.close(writer)
        with open(reader, "rb") as stream:
            assert stream.read()
    assert process.returncode == 0


def test_the_cache_does_not_follow_a_users_link(work, home):
    link(home / ".debug", "../private")
    done = record(home, *FAULTS, work, 1, env={"HOME": str(home), "PERF_BUILDID_DIR": ""})
    assert os.listdir(home.parent / "private") == ["precious"] and "hint:" in done.err


@pytest.fixture(scope="module")
def secret(tmp_path_factory):
    return Program(tmp_path_factory.mktemp("secret") / "program",
                   'extern "C" int a_secret_name() { return 0; } int main() {}')


def is_named_and_packed(home):
    run("archive", cwd=home)
    packed = subprocess.check_output(["tar", "xOf", home / "perf.data.tar.zst"])
    return "a_secret_name" in tally("sym", cwd=home), b"a_secret_name" in packed


@pytest.mark.parametrize("way,is_allowed", [
    ("open", True), ("file", False), ("directory", False), ("link", False), ("cache", False),
    ("process", False), ("own recording", True)])
def test_a_recording_gets_only_what_its_owner_may_read(way, is_allowed, secret, home, monkeypatch):
    private = home.parent / "private"
    path = shutil.copy(secret.path, private / "program")
    if way in ("file", "link", "cache", "own recording"):
        path.chmod(0o711)
    if way in ("directory", "process"):
        private.chmod(0o700)
    if way == "cache":
        monkeypatch.setenv("PERF_BUILDID_DIR", str(private / "cache"))
        record(home, "--buildid-all", "-e", "cs", path)
        assert list(private.glob("cache/**/program/*/elf"))
    if way == "link":
        link(path := home / "program", private / "program")
    if way == "process":
        monkeypatch.chdir(private)
        path = f"/proc/{os.getpid()}/cwd/program"

    recording = Recording()
    recording.mmap(10, 0x10000, 0x10000, str(path), build_id=secret.build_id)
    recording.sample(0x10000 + secret.symbols["a_secret_name"])
    owner = 0 if way in ("link", "own recording") else USER
    os.chown(saved(home, recording.file()), owner, owner)
    assert is_named_and_packed(home) == (is_allowed, is_allowed)


def test_a_link_at_a_jit_maps_path_brings_nothing_private(home):
    pid = 4194304 + os.getpid()
    (home.parent / "private/precious").write_text("10000 100 a_secret_name\n")
    recording = Recording()
    recording.mmap(pid, 0x10000, 0x1000, "//anon")
    recording.sample(0x10008, pid)
    saved(home, recording.file())
    path = Path(f"/tmp/perf-{pid}.map")
    link(path, home.parent / "private/precious")
    try:
        assert is_named_and_packed(home) == (True, True)
        path.resolve().chmod(0o600)
        assert is_named_and_packed(home) == (False, False)
    finally:
        path.unlink()


def test_a_users_recording_does_not_get_the_kernels_address(home):
    record(home, "-N", "-e", "minor-faults:k", "-c", "1", "true")
    text = next(line for line in open("/proc/kallsyms") if line.endswith(" _text\n"))
    address = int(text.split()[0], 16).to_bytes(8, "little")
    for data, is_packed in ((recorded := (home / "perf.data").read_bytes()), True), (
            recorded.replace(address, bytes([1]) + address[1:]), False):
        os.chown(saved(home, data), USER, USER)
        run("archive", cwd=home)
        assert ("kallsyms" in run("archive", "-v", cwd=home).out) == is_packed


@pytest.mark.parametrize("command", [
    "stat -a -e cpu-clock true", "record -a true", "stat -e sched:sched_switch true",
    "record -r 1 -e cs:u true", "stat -I all -e cpu-clock true", "doctor"])
def test_root_in_a_user_namespace_is_not_told_to_be_root(command, tmp_path):
    done = run("-Ur", PERFX, *command.split(), program="unshare", cwd=tmp_path, status=None)
    if "unshare:" in done.err or (done.returncode == 0 and command != "doctor"):
        pytest.skip("this machine has no user namespaces, or allows that in one")
    said = " ".join((done.out + done.err).split())
    assert "user namespace" in said and "as root" not in said


def test_a_tracepoint_that_is_out_of_reach_is_not_called_missing(home):
    if "LOC:" not in Path("/proc/interrupts").read_text():
        pytest.skip("needs x86")
    shutil.copy(PERFX, home / "perfx")
    error = run(f"--reuid={USER}", "--inh-caps=+perfmon", "--ambient-caps=+perfmon", home / "perfx",
                "stat", "-I", "LOC", "--backend", "tracepoint", "-e", "cpu-clock", "true",
                program="setpriv", status=1).err
    assert "no permission" in error and "has no tracepoint" not in error
