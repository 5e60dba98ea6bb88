# SPDX-License-Identifier: GPL-2.0
"""Writes samples as Linux's arch/x86/events/amd/ibs.c fills them, which 6.12 and 7.3 do alike.

IBS samples any operation. One that is no load or store keeps the data source "not available", and
has no address. Only a load that missed L1 has a weight.
"""

import perf_data as pd

FIELDS = pd.USUAL | pd.ADDR | pd.WEIGHT_STRUCT | pd.DATA_SRC | pd.PHYS_ADDR
IBS_OP = pd.Event("ibs_op//", FIELDS, type=11)
# PERF_MEM_NA.
NOT_AVAILABLE = 1 | 1 << 5 | 1 << 19 | 1 << 24 | 1 << 26 | 15 << 33


def _level(bits, number, remote=0, hops=0):
    """The level's bits with HIT. `hops` is 1 for PERF_MEM_HOPS_0, which is the same node."""
    return (bits | 2) << 5 | number << 33 | remote << 37 | hops << 43


L1, L2, DRAM = _level(0x08, 1), _level(0x20, 2), _level(0x80, 13)
# Zen 4's own core complex, another one on its node, and one on another node.
OWN_CCX, NEAR_CCX, FAR_CCX = _level(0x40, 3), _level(0x400, 11, 1, 1), _level(0x800, 11, 1, 2)


def other_operation(recording, **fields):
    recording.sample(data_src=NOT_AVAILABLE, **fields)


def access(recording, level, addr, latency=0, store=False, modified=False, **fields):
    """It hits the L1 TLB, and its physical address is 1 GiB above its virtual one."""
    source = (4 if store else 2) | level | (16 if modified else 1) << 19 | 1 << 24 | 0x0a << 26
    recording.sample(addr=addr, phys=addr + (1 << 30), data_src=source,
                     weight=0 if store or level == L1 else latency, **fields)
