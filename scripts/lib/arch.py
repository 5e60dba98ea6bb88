# SPDX-License-Identifier: GPL-2.0
"""What differs between the guests."""

import platform
from dataclasses import dataclass


@dataclass(frozen=True)
class Arch:
    name: str
    machine: str
    debian: str
    image: str
    console: str
    qemu: str
    kernel_options: str
    exact: bool  # QEMU counts instructions, and one of them takes one nanosecond
    abi: str = "gnu"

    @property
    def triplet(self) -> str:
        return f"{self.machine}-linux-{self.abi}"

    @property
    def native(self) -> bool:
        return self.machine == platform.machine()

    @property
    def cross_compile(self) -> str:
        return "" if self.native else f"{self.triplet}-"


# What an SPE data source means depends on the core. The guest kernels have no errata workarounds
# or branch-history mitigation, so the name changes no instruction count.
NEOVERSE_N1 = "0x410fd0c0"

ARCHES = {arch.name: arch for arch in (
    Arch(name="arm64", machine="aarch64", debian="arm64", image="arch/arm64/boot/Image",
         console="ttyAMA0",
         qemu=f"-M virt,gic-version=3 -cpu max,pauth-impdef=on,midr={NEOVERSE_N1} -rtc clock=vm",
         kernel_options="irqchip.gicv3_pseudo_nmi=1", exact=True),
    # With a thread for each CPU, QEMU 7.2 can run an int3 that the other has already patched away.
    Arch(name="x86_64", machine="x86_64", debian="amd64", image="arch/x86/boot/bzImage",
         console="ttyS0", qemu="-M q35 -cpu EPYC -accel tcg,thread=single -device amd-iommu",
         kernel_options="tsc=reliable no_timer_check", exact=False),
)}

# The series is built for it, and never booted.
ARM32 = Arch(name="arm", machine="arm", debian="armhf", image="arch/arm/boot/zImage", console="",
             qemu="", kernel_options="", exact=False, abi="gnueabihf")


def native() -> Arch:
    return next(arch for arch in ARCHES.values() if arch.native)
