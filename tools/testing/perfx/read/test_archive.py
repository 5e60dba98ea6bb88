# SPDX-License-Identifier: GPL-2.0
"""perfx archive, and reading what it wrote where nothing else is left."""

import io
import os
import random
import resource
import shutil
import signal
import subprocess
import tarfile

import pytest
from perf_data import (ADDR, BRANCH_STACK, CALLCHAIN, CONTEXT_USER, DATA_SRC, KERNEL, USUAL,
                       Event, Recording, Zstd)
from reading import Program, lines, run, saved, tally

BASE, TEXT, MODULE = 0x5500_0000_0000, 0xffff_ffff_9a00_0000, 0xffff_ffff_c010_0000
SOURCE = 'long {0}_table[4] = {{1}};\nextern "C" void {0}() {{\n}}\nint main() {{}}\n'
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """The recorded machine's files are under `there`. HOME and TMPDIR start empty."""
    for name in ("home", "tmp", "there"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.delenv("PERF_BUILDID_DIR", raising=False)
    monkeypatch.chdir(tmp_path)
    yield tmp_path / "home"
    assert os.listdir(tmp_path / "tmp") == []


@pytest.fixture
def there(tmp_path):
    return tmp_path / "there"


def program(directory, function, name=None):
    return Program(directory / (name or function), SOURCE.format(function))


def sampling(*programs, with_id=True):
    """Each program is a process, with one sample in the function that it is named after."""
    recording = Recording()
    for pid, each in enumerate(programs, 10):
        recording.comm(pid, "program")
        each.map_into(recording, pid, BASE, with_id)
        recording.sample(BASE + each.symbols[each.path.name], pid)
    return recording


def pack(there, recording, *options):
    """Leaves only the archive, a.tar.zst."""
    done = run("archive", saved(there, recording.file()), "-o", "a.tar.zst", *options)
    shutil.rmtree(there)
    shutil.rmtree(os.path.expanduser("~/.debug"), ignore_errors=True)
    return done


def contents(archive="a.tar.zst"):
    return subprocess.check_output(["tar", "tf", archive], text=True).splitlines()


@pytest.fixture
def archive(there, tmp_path):
    pack(there, sampling(program(there, "hot")))
    return tmp_path / "a.tar.zst"


@pytest.mark.parametrize("with_id", [True, False])
def test_every_command_gives_the_same_from_the_archive(there, with_id):
    recording = sampling(program(there, "hot"), program(there, "warm"), with_id=with_id)
    commands = ["report -s dso,sym,srcline", "script", "evlist -v", "buildid-list -H"]
    data = saved(there, recording.file())
    before = [run(*command.split(), "-i", data).out for command in commands]
    assert "hot.cpp:3" in before[0] and "warm+0x0" in before[1]
    assert pack(there, recording).err == ""

    # What is at a recorded path on the reader's machine is something else.
    there.mkdir()
    program(there, "impostor", "hot")
    for command, expected in zip(commands, before):
        done = run(*command.split(), "-i", "a.tar.zst")
        assert (done.out, done.err) == (expected, "")
    assert os.listdir(os.environ["HOME"]) == []


def test_it_is_known_by_its_content(archive, tmp_path):
    plain = subprocess.check_output(["zstd", "-dc", archive])
    for data in (archive.read_bytes(), plain):
        assert tally("sym", "-i", saved(tmp_path, data)) == tally("sym", data=data) == {"hot": 1}


def test_it_can_be_a_baseline_and_be_packed_again(archive, there):
    there.mkdir()
    later = saved(there, sampling(program(there, "cold")).file())
    text = run("report", "-s", "sym", "-i", later, "--baseline", archive).out
    assert "hot" in text and "cold" in text
    run("archive", archive, "-o", "b")
    assert contents("b") == contents()


def test_the_default_name_and_the_mode(there):
    saved(there, sampling(program(there, "hot")).file())
    assert run("archive", cwd=there).out.startswith("perf.data.tar.zst: the recording and 1 file ")
    assert (there / "perf.data.tar.zst").stat().st_mode & 0o777 == 0o600
    done = run("archive", "-o", "-", data=(there / "perf.data").read_bytes())
    assert tally("sym", data=done.stdout) == {"hot": 1} and done.err.startswith("stdout: ")


def test_what_is_packed_is_what_samples_lead_to(there):
    names = ["code", "caller", "branch", "data", "idle"]
    recording = Recording(Event(fields=USUAL | CALLCHAIN | ADDR | DATA_SRC | BRANCH_STACK,
                                branch_type=8))
    at = {}
    for i, name in enumerate(names):
        each = program(there, name)
        each.map_into(recording, 10, BASE + (i << 24), with_id=True)
        at[name] = BASE + (i << 24) + each.symbols["data_table" if name == "data" else name]
    recording.sample(at["code"], addr=at["data"], chain=[CONTEXT_USER, at["code"], at["caller"]],
                     branches=[(at["branch"], at["code"], 0, 1)])
    data = recording.file()
    commands = ["mem report -s sym,symbol_daddr", "script -F brstacksym"]
    before = [run(*command.split(), data=data).out for command in commands]
    assert "data_table" in before[0] and "branch+0x0" in before[1]
    pack(there, recording)
    assert [run(*command.split(), "-i", "a.tar.zst").out for command in commands] == before
    assert {name.split("/")[-3] for name in contents() if name.endswith("/elf")} == set(names[:4])


@pytest.mark.parametrize("build_id", ["sha1", "0x" + "ab" * 32, "none"])
def test_a_separate_debug_file(there, build_id):
    own = program(there, "hot")
    subprocess.check_call(
        f"g++ -g -O1 hot.cpp -o hot -Wl,--build-id={build_id} && nm hot >names &&"
        "readelf -n hot >notes && objcopy --only-keep-debug hot hot.dbg &&"
        "objcopy -S --add-gnu-debuglink=hot.dbg hot", shell=True, cwd=there)
    own.symbols["hot"] = int((there / "names").read_text().split(" T hot\n")[0][-16:], 16)
    if build_id != "none":
        notes = (there / "notes").read_text()
        own.build_id = bytes.fromhex(notes.split("Build ID: ")[1].split()[0])[:20]
    pack(there, sampling(own, with_id=build_id != "none"))
    assert tally("sym,srcline", "-i", "a.tar.zst") == {("hot", "hot.cpp:3"): 1}


def test_the_cache_serves_and_what_is_missing_is_named(there, perf):
    cached, changed, gone = (program(there, name) for name in ("cached", "changed", "gone"))
    run("buildid-cache", "-a", cached.path, program=perf)
    cached.path.unlink()
    gone.path.unlink()
    program(there, "impostor", "changed")
    warnings = pack(there, sampling(cached, changed, gone)).err
    assert f"{gone.path} does not exist" in warnings and str(cached.path) not in warnings
    assert f"not the recorded {changed.build_id.hex()}" in warnings
    done = run("report", "-s", "sym", "-i", "a.tar.zst")
    assert "cached" in done.out and "impostor" not in done.out and str(gone.path) in done.err


def test_symfs_supplies_what_the_archive_lacks(there, tmp_path):
    packed, late = program(there, "packed"), program(there, "late")
    (tmp_path / f"root{there}").mkdir(parents=True)
    late.path.rename(tmp_path / f"root{late.path}")
    pack(there, sampling(packed, late, with_id=False))
    assert tally("sym", "-i", "a.tar.zst", "--symfs", "root") == {"packed": 1, "late": 1}


def test_a_jit_map(there):
    recording = Recording()
    recording.mmap(10, 0x7000, 0x1000, "//anon")
    recording.sample(0x7010)
    (there / "tmp").mkdir()
    (there / "tmp/perf-10.map").write_text("7000 20 jitted\n")
    pack(there, recording, "--symfs", there)
    assert tally("sym", "-i", "a.tar.zst") == {"jitted": 1}


def of_kernel(with_id):
    recording = Recording()
    recording.mmap(-1, TEXT, 0x100000, "[kernel.kallsyms]_text", TEXT,
                   build_id=b"k" * 20 if with_id else None)
    recording.mmap(-1, MODULE, 0x1000, "/lib/modules/disk.ko.xz")
    return recording


@pytest.mark.parametrize("with_id", [True, False])
def test_the_kernel_and_its_modules_from_a_list(there, with_id):
    recording = of_kernel(with_id)
    for address in (TEXT + 0x110, MODULE + 4):
        recording.sample(address, mode=KERNEL)
    (there / "kallsyms").write_text(
        f"{TEXT:x} T _text\n{TEXT + 0x100:x} T schedule\n{MODULE:x} t disk_read\t[disk]\n")
    assert pack(there, recording, "--kallsyms", there / "kallsyms").err == ""
    assert tally("sym", "-i", "a.tar.zst") == {"schedule": 1, "disk_read": 1}


@pytest.mark.parametrize("with_id", [True, False])
def test_the_kernel_and_its_modules_from_their_files(there, with_id):
    (there / "lib/modules").mkdir(parents=True)
    (there / "k.c").write_text("void NAME(void) {\n}\n")
    subprocess.check_call(
        "gcc -g -nostdlib -static -DNAME=schedule -e schedule k.c -o image -Wl,-Ttext=0x500100,"
        f"--defsym=_text=0x500000,--build-id=0x{'6b' * 20} &&"
        "gcc -c -DNAME=disk_read k.c -o lib/modules/disk.ko && xz lib/modules/disk.ko",
        shell=True, cwd=there)
    recording = of_kernel(with_id)
    for address in (TEXT + 0x100, MODULE):
        recording.sample(address, mode=KERNEL)
    assert pack(there, recording, "-k", there / "image", "--symfs", there).err == ""
    rows = tally("sym,srcline", "-i", "a.tar.zst")
    assert ("schedule", "k.c:1") in rows and "disk_read" in [name for name, _ in rows]


def test_odd_paths(there):
    directory = there / ("x" * 200) / os.fsdecode(b"caf\xe9 \n")
    directory.mkdir(parents=True)
    for with_id in (True, False):
        own = program(there, f"hot{with_id}")
        recording = Recording()
        own.path = own.path.rename(directory / own.path.name)
        for offset, address, _, size, _ in own.segments[1:2]:
            recording.mmap(10, BASE + address, size, os.fsencode(f"/../../{own.path}"), offset,
                           build_id=own.build_id if with_id else None)
        recording.sample(BASE + own.symbols[own.path.name])
        run("archive", "-o", "a.tar.zst", data=recording.file())
        own.path.unlink()
        assert tally("sym", "-i", "a.tar.zst") == {own.path.name: 1}
        assert not any(".." in name.split("/") for name in contents())


@pytest.mark.parametrize("with_id,option", [(True, "--buildid-dir .debug report"),
                                            (True, "report --symfs symfs"),
                                            (False, "report --symfs symfs")])
def test_tar_unpacks_it_for_perf(there, perf, with_id, option):
    recording = sampling(program(there, "hot"), with_id=with_id)
    pack(there, recording)
    subprocess.check_call(["tar", "xf", "a.tar.zst"])
    assert open("perf.data", "rb").read() == recording.file()
    for tool in ({"program": perf}, {}):
        assert "[.] hot" in run(*option.split(), "--stdio", "-s", "sym", **tool).out
    subprocess.check_call(["tar", "cf", "again.tar", "./perf.data", "symfs", *[".debug"] * with_id])
    assert tally("sym", "-i", "again.tar") == {"hot": 1}


BUSY = """#include <ctime>
extern "C" __attribute__((noinline)) void {0}() {{
    timespec now;
    while (clock() < CLOCKS_PER_SEC / 5)
        for (int i = 0; i < 200; i++) {{
            clock_gettime(CLOCK_MONOTONIC, &now);
            for (volatile int j = 0; j < 50; j = j + 1) {{}}
        }}
}}
int main() {{ {0}(); }}
"""


@needs_root
@pytest.mark.parametrize("options", ["", "-z", "--threads"])
def test_a_recording_by_perf(there, perf, home, options):
    own = Program(there / "busy", BUSY.format("spin"))
    data = there / "perf.data"
    run("record", "-e", "cpu-clock", "-g", "-o", data, *options.split(), own.path, program=perf)
    before = lines("ip,sym,dso", "-i", data)
    assert any(" spin " in line for line in before)
    assert any("[kernel.kallsyms]" in line and "[unknown]" not in line for line in before)
    run("archive", data, "-o", "a.tar.zst")
    shutil.rmtree(there)
    shutil.rmtree(home / ".debug", ignore_errors=True)
    assert lines("ip,sym,dso", "-i", "a.tar.zst") == before
    assert any(name.endswith("/vdso") for name in contents())


@needs_root
def test_a_program_in_its_own_mount_namespace(there, perf, home):
    host = Program(there / "busy", BUSY.format("of_the_host"))
    inner = Program(there / "inner", BUSY.format("of_the_container"))
    data = there / "perf.data"
    run("record", "-e", "cpu-clock", "-o", data, "unshare", "-m", "sh", "-c",
        f"mount --bind {inner.path} {host.path} && exec {host.path}")
    inner.path.unlink()
    before = tally("sym", "-i", data)
    assert "of_the_container" in before and "of_the_host" not in before
    assert "of_the_container" in run("report", "--stdio", "-i", data, program=perf).out

    run("archive", data, "-o", "a.tar.zst")
    shutil.rmtree(home / ".debug")
    assert "of_the_container" not in tally("sym", "-i", data)
    assert tally("sym", "-i", "a.tar.zst") == before


@pytest.mark.parametrize("form", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_each_form_of_tar_is_read(archive, form):
    plain = io.BytesIO(subprocess.check_output(["zstd", "-dc", archive]))
    with tarfile.open(fileobj=plain) as old, tarfile.open("new", "w", format=form) as new:
        for member in filter(tarfile.TarInfo.isfile, old):
            assert member.name == "perf.data" or len(member.name) > 100
            new.addfile(member, old.extractfile(member))
    assert tally("sym", "-i", "new") == {"hot": 1}


def test_a_failure_leaves_what_was_there(there, perfx, tmp_path):
    data = saved(there, sampling(program(there, "hot")).file())
    old = saved(tmp_path, b"precious", "a.tar.zst")

    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    done = subprocess.run([perfx, "archive", data, "-o", old], preexec_fn=small_disk,
                          capture_output=True, text=True)
    assert done.returncode == 1 and "cannot write" in done.stderr
    assert "not a perf.data" in run("archive", there / "hot", "-o", old, status=1).err
    assert old.read_bytes() == b"precious"
    assert sorted(os.listdir()) == ["a.tar.zst", "home", "there", "tmp"]

    os.symlink(data, "alias")
    assert "the recording itself" in run("archive", data, "-o", "alias", status=2).err
    assert "one recording" in run("archive", data, old, status=2).err
    assert "No such file" in run("archive", data, "-o", "nowhere/a", status=1).err
    assert tally("sym", "-i", data) == {"hot": 1}


def test_a_cut_is_noticed_anywhere(archive, tmp_path):
    packed = archive.read_bytes()
    plain = subprocess.check_output(["zstd", "-dc", archive])
    ends = [entry.offset for entry in tarfile.open(fileobj=io.BytesIO(plain))][1:]
    for data, cuts in ((packed, [*range(8, len(packed), 397), len(packed) - 4, len(packed) - 1]),
                       (plain, [300, 512, 700, *ends, len(plain) - 1024])):
        for cut in cuts:
            done = run("report", "-i", saved(tmp_path, data[:cut]), status=1)
            assert f"is cut short, after {cut} bytes" in done.err and done.out == ""


def test_a_changed_bit_never_changes_the_report(archive, tmp_path):
    expected = run("script", "-i", archive).out
    for at in random.Random(1).sample(range(archive.stat().st_size), 40):
        data = bytearray(archive.read_bytes())
        data[at] ^= 0x10
        done = run("script", "-i", saved(tmp_path, data), status=None)
        assert (done.returncode, done.out) in ((1, ""), (0, expected))


def entry(name, kind=tarfile.REGTYPE, content=b"", link="", size=None):
    info = tarfile.TarInfo(name)
    info.type, info.linkname, info.size = kind, link, len(content) if size is None else size
    return info.tobuf(tarfile.GNU_FORMAT) + content + bytes(-len(content) % 512)


def tar(*entries):
    return b"".join(entries) + bytes(1024)


def with_recording(*entries):
    recording = Recording()
    recording.mmap(10, 0x7000, 0x1000, "//anon")
    recording.sample(0x7010)
    return tar(entry("perf.data", content=recording.file()), *entries)


@pytest.mark.parametrize("entries,message", [
    ([entry("../outside", content=b"x")], "leads out"),
    ([entry(".debug/a/../../../outside", content=b"x")], "leads out"),
    ([entry("/nonexistent/outside", content=b"x")], "leads out"),
    ([entry("symfs/null", tarfile.CHRTYPE)], "a device"),
    ([entry("symfs/tmp/perf-10.map", tarfile.FIFOTYPE)], "a FIFO"),
    ([entry(".//perf.data", content=b"x")], "two entries"),
    ([entry("perf.data/data", content=b"x")], "two entries"),
    ([entry("symfs/a", tarfile.SYMTYPE, link=".."), entry("symfs/a")], "two entries"),
    ([entry("x" * 5000)], "more than 4096 bytes"),
    ([entry("symfs/large", size=1 << 50)], "more than the limit"),
    ([entry("ignored", size=1 << 31)], "more than the limit"),
    ([entry("d", tarfile.DIRTYPE)] * 32768, "more than 32768 entries"),
    ([entry("perf.symbols.tar.bz2")], "perf archive --all"),
    ([b"x" * 512], "is damaged"),
    ([entry("x", tarfile.XHDTYPE, b"17 path=../other\n"), entry("harmless")], "leads out"),
    ([entry("x", tarfile.XHDTYPE, b"20 size=99999999999\n"), entry("small")], "than the limit"),
    ([entry("x", tarfile.XHDTYPE, b"0 path=a\n"), entry("a")], "bad pax header"),
    ([entry("x", tarfile.XHDTYPE, b"99 path=a\n"), entry("a")], "bad pax header"),
    ([entry("x", tarfile.GNUTYPE_LONGNAME, size=1 << 40)], "overlong header"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_archive_is_refused(tmp_path, entries, message):
    data = with_recording(*entries)
    if len(data) > 1 << 20:
        data = subprocess.check_output(["zstd", "-c"], input=data)
    done = run("report", "-i", saved(tmp_path, data), status=1)
    assert message in done.err and "hint:" in done.err
    assert sorted(os.listdir()) == ["home", "perf.data", "there", "tmp"]


def test_links_are_never_followed(there, tmp_path):
    secret = saved(there, b"7000 20 secret\n", "perf-10.map")
    inside = with_recording(entry("symfs/tmp/perf-10.map", content=secret.read_bytes()))
    assert tally("sym", data=inside) == {"secret": 1}
    for entries in ([entry("symfs/tmp/perf-10.map", tarfile.SYMTYPE, link=str(secret))],
                    [entry("symfs/tmp/perf-10.map", tarfile.LNKTYPE, link=str(secret))],
                    [entry("symfs/tmp", tarfile.SYMTYPE, link=str(there)),
                     entry("symfs/tmp/planted", content=b"x")]):
        assert "secret" not in run("report", data=with_recording(*entries)).out
    assert os.listdir(there) == ["perf-10.map"]

    outside = saved(there, Recording().file())
    linked = tar(entry("perf.data", tarfile.SYMTYPE, link=str(outside)))
    assert "no perf.data in it" in run("report", data=linked, status=1).err


def test_endless_padding_is_refused(tmp_path):
    zeros = subprocess.check_output(["zstd", "-c"], input=bytes(32 << 20))
    data = subprocess.check_output(["zstd", "-c"], input=with_recording()) + zeros * 48
    assert "grows past the limit" in run("report", "-i", saved(tmp_path, data), status=1).err


def test_more_files_than_the_soft_limit_on_descriptors(tmp_path, perfx):
    data = saved(tmp_path, with_recording(*(entry(f"symfs/{n}") for n in range(200))))
    for hard, status in ((400, 0), (100, 1)):
        done = subprocess.run(
            [perfx, "report", "-i", data], capture_output=True, text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, hard)))
        assert (done.returncode, "ulimit -n" in done.stderr) == (status, status == 1)


def test_other_compressed_files_get_their_own_hints():
    assert "zstdcat" in run("report", data=Zstd().compress(Recording().file()), status=1).err
    assert "perf archive --unpack" in run("report", data=b"BZh91AY&SY", status=1).err
