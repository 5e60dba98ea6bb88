// SPDX-License-Identifier: GPL-2.0
/*
 * The part of physgen that cannot be in a module: a variable in the kernel
 * image, and the calls to functions that are not exported.
 */

#include <linux/export.h>
#include <linux/io.h>
#include <linux/mm.h>
#include <linux/perf_event.h>
#include <linux/vmalloc.h>

#include "physgen.h"

u64 physgen_image_word;
EXPORT_SYMBOL_GPL(physgen_image_word);

/* VM_IOREMAP aligns it to its size. */
struct vm_struct *physgen_get_area(void)
{
	return get_vm_area(PMD_SIZE, VM_IOREMAP);
}
EXPORT_SYMBOL_GPL(physgen_get_area);

/* Replaces whatever @area maps. */
int physgen_map(struct vm_struct *area, phys_addr_t phys, bool huge)
{
	unsigned long start = (unsigned long)area->addr, offset;
	unsigned long step = huge ? PMD_SIZE : PMD_SIZE / 2;
	int err = 0;

	/* With the guard page it is too long for arm64 to flush page by page, which is slow. */
	vunmap_range(start, start + area->size);
	for (offset = 0; !err && offset < PMD_SIZE; offset += step)
		err = vmap_page_range(start + offset, start + offset + step, phys + offset,
				      PAGE_KERNEL);

	/* Falling back to small pages would leave the tests passing for nothing. */
	return err ?: !!pmd_leaf(pmdp_get(pmd_off_k(start))) == huge ? 0 : -EOPNOTSUPP;
}
EXPORT_SYMBOL_GPL(physgen_map);

struct file *physgen_get_event(unsigned int fd)
{
	return perf_event_get(fd);
}
EXPORT_SYMBOL_GPL(physgen_get_event);

int physgen_output(struct perf_event *event, u64 addr)
{
	struct perf_sample_data data;
	struct pt_regs regs = { };

	guard(preempt)();
	if (READ_ONCE(event->oncpu) != smp_processor_id())
		return -EXDEV;

	perf_fetch_caller_regs(&regs);
	perf_sample_data_init(&data, addr, 1);
	return perf_event_output(event, &data, &regs);
}
EXPORT_SYMBOL_GPL(physgen_output);
