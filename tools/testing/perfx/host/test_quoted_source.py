# SPDX-License-Identifier: GPL-2.0
"""A page quotes a file only if whoever chose its path could read it."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from jitdump_data import CODE, PATH, Dump, store
from perf_data import Event, Recording
from reading import Program, run, saved
from recorder import FAULTS, needs_root, record

pytestmark = needs_root
USER, TEXT = 65534, "the text of a dummy file"
SOURCE = """#line 1 "{}"
char pages[99 << 12]; int main() {{ for (int i = 0; i < 99; i++) pages[i << 12] = 1; }}
"""


@pytest.fixture(scope="module")
def built():
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        top.chmod(0o755)
        yield Program(top / "program", SOURCE.format(top / "dummy"))


@pytest.fixture
def dummy(built, tmp_path, monkeypatch):
    """Only root may read it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PERF_BUILDID_DIR", str(tmp_path / "cache"))
    path = built.path.with_name("dummy")
    path.write_text(TEXT)
    os.chown(path, 0, 0)
    path.chmod(0o600)
    return path


def is_quoted(*options, **how):
    page = run("report", "--format", "html", *options, **how)
    listing = run("annotate", *options, **how)
    assert "dummy:1" in page.out and (TEXT in page.out) == (TEXT in listing.out)
    assert (TEXT in page.out) != ("is not shown" in page.err)
    return TEXT in page.out


@pytest.mark.parametrize("is_cached", [False, True])
@pytest.mark.parametrize("owner,owned", [(0, "program"), (USER, "program"), (USER, "debug")])
def test_a_program_gets_what_its_owner_may_read(owner, owned, is_cached, built, dummy, tmp_path):
    program = shutil.copy(built.path, tmp_path)
    if owned == "debug":
        subprocess.check_call("objcopy --only-keep-debug program debug && "
                              "objcopy -g --add-gnu-debuglink=debug program", shell=True)
    os.chown(owned, owner, owner)
    record(tmp_path, *FAULTS, program)
    if is_cached:
        try:
            os.setxattr(owned, "user.test", b"")
        except OSError:
            pytest.skip("needs extended attributes")
        os.unlink(owned)
    assert is_quoted() == (owner == 0)
    os.chown(dummy, USER, USER)
    assert is_quoted()


def test_a_copy_of_unknown_origin_gets_what_everybody_may_read(built, dummy, tmp_path):
    record(tmp_path, *FAULTS, shutil.copy(built.path, tmp_path))
    [cached] = tmp_path.glob("cache/**/program/*/elf")
    os.unlink("program")
    os.rename(shutil.copyfile(cached, "plain"), cached)
    assert not is_quoted()
    dummy.chmod(0o644)
    assert is_quoted()


@pytest.mark.parametrize("way", ["archive", "pipe", "host"])
def test_a_recording_from_elsewhere_gets_what_everybody_may_read(way, built, dummy, tmp_path):
    made = Recording()
    if way != "host":
        made.features[3] = made.string(os.uname().nodename)
    built.map_into(made, 10, 0x10000, with_id=True)
    made.sample(0x10000 + built.symbols["main"])
    saved(tmp_path, made.file())
    options, how = [], {"data": made.file()} if way == "pipe" else {}
    if way == "archive":
        run("archive")
        options = ["-i", "perf.data.tar.zst"]
    assert not is_quoted(*options, **how)
    assert is_quoted(*options, "--symfs", "/", **how)
    dummy.chmod(0o644)
    assert is_quoted(*options, **how)


def with_dump(source, marker=PATH, inode=0):
    dump, made = Dump(), Recording(Event(clock=1))
    dump.lines(CODE, (0, 1, os.fsencode(source)), (8, 1, os.fsencode(source)))
    dump.load(10**9, CODE, "compiled", 16)
    made.features[3] = made.string(os.uname().nodename)
    made.features[6] = made.string("x86_64")
    made.mmap(10, 0x1000, 0x1000, str(marker), inode=(0, 0, inode, 0))
    made.sample(CODE + 4)
    return dump, made


@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.parametrize("owner", [0, USER])
def test_a_jitdump_gets_what_its_owner_may_read(owner, is_stored, dummy, tmp_path):
    path = saved(tmp_path, b"", "jit-10.dump")
    dump, made = with_dump(dummy, path, path.stat().st_ino)
    path.write_bytes(dump.data)
    os.chown(path, owner, owner)
    if is_stored:
        store(made, dump, path=str(path))
    saved(tmp_path, made.file())
    assert is_quoted() == (owner == 0)
    if is_stored:
        path.unlink()
        assert not is_quoted()


def test_no_path_leads_out_of_a_directory_that_was_given(dummy, tmp_path):
    (tmp_path / "sources").mkdir()
    (tmp_path / "sources/dummy").symlink_to(dummy)
    for source in "/dummy", "/.." * 20 + str(dummy):
        dump, made = with_dump(source)
        store(made, dump)
        saved(tmp_path, made.file())
        assert not is_quoted("--symfs", "sources")
        assert TEXT not in run("annotate", "--prefix", "sources").out
