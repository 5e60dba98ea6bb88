/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * /dev/physgen, memory whose physical address is known. It is a test aid and
 * changes with the tests: this is no stable ABI.
 */
#ifndef _UAPI_LINUX_PHYSGEN_H
#define _UAPI_LINUX_PHYSGEN_H

#include <linux/ioctl.h>
#include <linux/types.h>

/* There is one word of eight bytes in each kind of kernel memory. */
enum physgen_kind {
	PHYSGEN_IMAGE,
	PHYSGEN_MODULE,
	PHYSGEN_KMALLOC,
	PHYSGEN_VMALLOC,
	PHYSGEN_HUGE_VMAP,
	PHYSGEN_KINDS
};

/* mmap() gives the block behind PHYSGEN_HUGE_VMAP, as VM_PFNMAP. Its word is at this offset. */
#define PHYSGEN_BLOCK_SIZE	0x200000
#define PHYSGEN_BLOCK_OFFSET	0x123458

/**
 * struct physgen_word - find a word, and write to it
 * @kind:	in: which word
 * @writes:	in: how often to write to it
 * @virt:	out: its virtual address
 * @phys:	out: its physical address
 */
struct physgen_word {
	__u32	kind;
	__u32	writes;
	__u64	virt;
	__u64	phys;
};

/* Where a sample is taken. It is always on the event's CPU. */
enum physgen_context {
	/* In the caller, who has to be running there. */
	PHYSGEN_IN_TASK,
	/* In a kernel thread. */
	PHYSGEN_IN_KTHREAD,
	/* In an NMI that interrupts one of the caller's threads; else EOPNOTSUPP. */
	PHYSGEN_IN_NMI,
	/*
	 * In the caller, whom NMIs now and then hold up until another CPU has
	 * renewed a word. EOPNOTSUPP on x86, where a renewal waits for this CPU.
	 */
	PHYSGEN_IN_STALLED_TASK,
};

/**
 * struct physgen_sample - make samples, as if the kernel had accessed an address
 * @addr:	their data address, which is not accessed
 * @event_fd:	a PERF_COUNT_SW_BPF_OUTPUT event on one CPU, to write them to
 * @context:	an enum physgen_context
 * @count:	how many
 * @reserved:	0
 */
struct physgen_sample {
	__u64	addr;
	__u32	event_fd;
	__u32	context;
	__u32	count;
	__u32	reserved;
};

/* For @writes and @count. */
#define PHYSGEN_MAX_COUNT	1000000

#define PHYSGEN_IOC_WORD	_IOWR('$', 0x7b, struct physgen_word)
/*
 * Like PHYSGEN_IOC_WORD, after mapping the word anew. PHYSGEN_VMALLOC is freed,
 * and moves. PHYSGEN_HUGE_VMAP stays in place: it is mapped with small pages,
 * then with a huge one, which frees a page table. The others cannot be renewed.
 */
#define PHYSGEN_IOC_RENEW	_IOWR('$', 0x7c, struct physgen_word)
#define PHYSGEN_IOC_SAMPLE	_IOW('$', 0x7d, struct physgen_sample)

#endif /* _UAPI_LINUX_PHYSGEN_H */
