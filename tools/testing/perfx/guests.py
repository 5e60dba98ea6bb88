# SPDX-License-Identifier: GPL-2.0
"""The guests that the tests boot, by short names such as "x86_64-debug-2cpu"."""

import os

from lib import linux, machine
from lib.arch import ARCHES

# `make test-mainline` sets it.
BASE = os.environ.get("BASE") or linux.BASES[0]
# arm64's page of contiguous PMDs is too large to be allocated after boot.
ARM64_HUGE_PAGE = "hugepagesz=32M hugepages=1"
# Banks by counters: two of the usual shape, and two that a driver may get wrong.
IOMMU_MODELS = "2x4,2x4,2x8,20x4"


def run(name, script):
    arch, *words = name.split("-")
    flavour = next((word for word in words if word in ("stock", "debug", "rt")), "patched")
    options = [ARM64_HUGE_PAGE] * (arch == "arm64")
    options += ["irqchip.gicv3_pseudo_nmi=0"] * ("nonmi" in words)
    options += ["threadirqs"] * ("threadirqs" in words)
    options += [f"amd_iommu_pc_model.iommus={IOMMU_MODELS}"] * ("model" in words)
    guest = machine.Guest(ARCHES[arch], flavour, BASE, cpus=2 if "2cpu" in words else 1,
                          numa="numa" in words, kernel_options=" ".join(options))
    return machine.capture(guest, script, timeout=1200)
