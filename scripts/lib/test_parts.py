# SPDX-License-Identifier: GPL-2.0
"""The parts of the test suite. `make test` runs the first, and `make test-all` each in turn.

A test belongs to the part of the kernel that it boots, or with several to the last of those. The
sanitizers' parts run the tests that boot nothing again, with another build of the tool.
"""

from dataclasses import dataclass
from pathlib import Path

from lib.cache import BUILD


@dataclass(frozen=True)
class Part:
    name: str
    subject: str
    # Each is an architecture, a flavour and a base.
    kernels: tuple[tuple[str, str, str], ...] = ()
    # What -fsanitize gets.
    sanitizers: str = ""

    @property
    def build(self) -> Path:
        """Where its perfx and unit_tests are."""
        return BUILD / self.name if self.sanitizers else BUILD


PARTS = {part.name: part for part in (
    Part("quick", "the linters, this machine and the patched arm64 guest",
         (("arm64", "patched", "6.12"),)),
    Part("slow", "the slowest tests on this machine and in that guest"),
    Part("arm64-stock", "arm64 without the patches", (("arm64", "stock", "6.12"),)),
    Part("asan", "the tool under ASan and UBSan", sanitizers="address,undefined"),
    Part("tsan", "the tool under TSan", sanitizers="thread"),
    Part("x86_64", "x86-64 with and without the patches",
         (("x86_64", "patched", "6.12"), ("x86_64", "stock", "6.12"))),
    Part("debug", "both architectures with lockdep and KASAN",
         (("arm64", "debug", "6.12"), ("x86_64", "debug", "6.12"))),
    Part("rt", "arm64 with PREEMPT_RT", (("arm64", "rt", "6.12"),)),
    Part("mainline", "the kselftests on mainline Linux",
         (("arm64", "patched", "mainline"), ("x86_64", "patched", "mainline"))),
)}
