/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_EVENTS_PHYS_ADDR_H
#define _KERNEL_EVENTS_PHYS_ADDR_H

#include <linux/types.h>

struct pt_regs;

/* Only with CONFIG_PERF_PHYS_ADDR_WALK. */
u64 perf_walk_phys_addr(unsigned long virt, struct pt_regs *regs);

#endif /* _KERNEL_EVENTS_PHYS_ADDR_H */
