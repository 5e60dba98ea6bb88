# SPDX-License-Identifier: GPL-2.0
"""The guests that the tests boot, by short names such as "x86_64-debug-2cpu"."""

import dataclasses

import pytest
from lib.arch import ARCHES
from lib.guest import machine
from lib.test_parts import PARTS

# arm64's page of contiguous PMDs is too large to be allocated after boot.
ARM64_HUGE_PAGE = "hugepagesz=32M hugepages=1"
# Banks by counters: two of the usual shape, and two that a driver may get wrong.
IOMMU_MODELS = "2x4,2x4,2x8,20x4"


def named(name, **changes):
    arch, *words = name.split("-")
    flavour = next((word for word in words if word in ("stock", "debug", "rt")), "patched")
    options = [ARM64_HUGE_PAGE] * (arch == "arm64")
    options += ["irqchip.gicv3_pseudo_nmi=0"] * ("nonmi" in words)
    options += ["threadirqs"] * ("threadirqs" in words)
    options += ["irqgen.allow_oops=1"] * ("oops" in words)
    options += [f"amd_iommu_pc_model.iommus={IOMMU_MODELS}"] * ("model" in words)
    guest = machine.Guest(ARCHES[arch], flavour, "mainline" if "mainline" in words else "6.12",
                          cpus=2 if "2cpu" in words else 1, numa="numa" in words,
                          kernel_options=" ".join(options), exact="exact" in words,
                          pmu_interrupt="noirq" not in words)
    return dataclasses.replace(guest, **changes)


def kernel_of(guest):
    return guest.arch.name, guest.flavour, guest.base


def part_of(names):
    """The last part that builds a kernel of these guests, or with none the first."""
    kernels = {kernel_of(named(name)) for name in names}
    return [PARTS["quick"], *(part for part in PARTS.values() if kernels & set(part.kernels))][-1]


def booting(names, *values, id=None):
    """The parameters of a test that boots these guests. By default they are the one guest."""
    return pytest.param(*(values or [names]), marks=pytest.mark.guest(*names.split()), id=id)


def each(*names):
    return [booting(name) for name in names]


def run(name, script, **changes):
    return machine.capture(named(name, **changes), script, timeout=1200)
