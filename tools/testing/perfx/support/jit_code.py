# SPDX-License-Identifier: GPL-2.0
"""Functions of any name, without a compiler: a JIT's map file names them."""

import os

from perf_data import CONTEXT_USER

START, SIZE = 0x10_0000, 0x100


class JitCode:
    def __init__(self, directory, names, pids=(10,)):
        self.names, self.pids, self.options = list(names), pids, ("--symfs", directory)
        self.addresses = {name: START + i * SIZE for i, name in enumerate(self.names)}
        (directory / "tmp").mkdir(exist_ok=True)
        for pid in pids:
            (directory / f"tmp/perf-{pid}.map").write_bytes(b"".join(
                b"%x %x %s\n" % (address, SIZE, os.fsencode(name))
                for name, address in self.addresses.items()))

    def map_into(self, recording):
        for pid in self.pids:
            recording.mmap(pid, START, SIZE * len(self.names), "//anon")

    def stack(self, *names):
        """The fields of a sample in the last of these, which the others call."""
        addresses = [self.addresses[name] + 8 for name in reversed(names)]
        return {"ip": addresses[0], "chain": [CONTEXT_USER, *addresses]}
