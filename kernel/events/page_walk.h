/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a sample can learn from the page tables. Only with
 * CONFIG_HAVE_PERF_PAGE_WALK.
 */
#ifndef _KERNEL_EVENTS_PAGE_WALK_H
#define _KERNEL_EVENTS_PAGE_WALK_H

#include <linux/types.h>

struct mm_struct;
struct pt_regs;

/**
 * struct perf_page - what an address is mapped to; all 0 if to nothing
 * @phys:	the physical address, with the offset into the page
 * @size:	the size of the page, or of the contiguous block that it is in
 */
struct perf_page {
	u64	phys;
	u64	size;
};

struct perf_page perf_walk_page(struct mm_struct *mm, unsigned long addr);
u64 perf_walk_phys_addr(unsigned long virt, struct pt_regs *regs);

#endif /* _KERNEL_EVENTS_PAGE_WALK_H */
