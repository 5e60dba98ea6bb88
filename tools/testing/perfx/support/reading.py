# SPDX-License-Identifier: GPL-2.0
"""What the tests of the reading commands share."""

import json
import os
import subprocess

import pytest
from build import PERFX
from lib.cache import REPO

SHARED = REPO.parent / "shared"
needs_shared = pytest.mark.skipif(not (SHARED / "recordings").is_dir(),
                                  reason="needs the recordings in ../shared")


def run(*arguments, data=None, status=0, program=PERFX, env=None, cwd=None):
    """`data` is read through a pipe."""
    done = subprocess.run([program, *map(str, arguments), *(["-i", "-"] * (data is not None))],
                          input=data, stdin=subprocess.DEVNULL if data is None else None, cwd=cwd,
                          capture_output=True, timeout=120, env={**os.environ, **(env or {})})
    done.out = done.stdout.decode(errors="surrogateescape")
    done.err = done.stderr.decode(errors="surrogateescape")
    assert status is None or done.returncode == status, done.err
    return done


def squeezed(text):
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def lines(fields, *arguments, **options):
    return squeezed(run("script", "-F", fields, *arguments, **options).out)


def report(*arguments, **options):
    return json.loads(run("report", "--format", "json", *arguments, **options).out)


def tally(keys, *arguments, of="samples", **options):
    """The first table, by its keys."""
    rows = report("-s", keys, *arguments, **options)["tables"][0]["rows"]
    named = {tuple(row[key] for key in keys.split(",")): row[of] for row in rows}
    assert len(named) == len(rows)
    return {key if len(key) > 1 else key[0]: value for key, value in named.items()}


def saved(directory, data, name="perf.data"):
    (directory / name).write_bytes(data)
    return directory / name


class Program:
    """A compiled program, and where its symbols are according to binutils."""

    def __init__(self, path, source, *flags, compiler="g++"):
        path.with_suffix(".cpp").write_text(source)
        subprocess.check_call([compiler, "-g", "-O1", "-fno-omit-frame-pointer", "-Wl,--build-id",
                               *flags, path.with_suffix(".cpp"), "-o", path], cwd=path.parent)
        self.read(path)

    @classmethod
    def at(cls, path):
        """One that has been built already."""
        program = cls.__new__(cls)
        program.read(path)
        return program

    def read(self, path):
        self.path = path
        listing = subprocess.check_output(["nm", "--defined-only", path], text=True)
        self.symbols = {line.split()[2]: int(line.split()[0], 16) for line in listing.splitlines()}
        headers = subprocess.check_output(["readelf", "-lnW", path], text=True)
        self.build_id = bytes.fromhex(headers.split("Build ID: ")[1].split()[0])
        self.segments = [[int(word, 16) for word in line.split()[1:6]]
                         for line in headers.splitlines() if line.split()[:1] == ["LOAD"]]

    def map_into(self, recording, pid, base, with_id=False):
        """As the kernel does: .bss beyond the file's last page is anonymous."""
        for offset, address, _, in_file, in_memory in self.segments:
            start, end = address & -4096, address + in_file + 4095 & -4096
            recording.mmap(pid, base + start, end - start, str(self.path), offset & -4096,
                           build_id=self.build_id if with_id else None)
            if address + in_memory > end:
                recording.mmap(pid, base + end, address + in_memory - end + 4095 & -4096, "//anon",
                               protection=3)
