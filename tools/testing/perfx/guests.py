# SPDX-License-Identifier: GPL-2.0
"""The guests that the tests boot, by short names such as "x86_64-debug-2cpu"."""

from lib import machine
from lib.arch import ARCHES


def run(name, script):
    arch, *words = name.split("-")
    flavour = next((word for word in words if word in ("stock", "debug")), "patched")
    guest = machine.Guest(ARCHES[arch], flavour, cpus=2 if "2cpu" in words else 1,
                          numa="numa" in words,
                          kernel_options="irqchip.gicv3_pseudo_nmi=0" * ("nonmi" in words))
    return machine.capture(guest, script, timeout=1200)
