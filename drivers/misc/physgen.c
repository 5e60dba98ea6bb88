// SPDX-License-Identifier: GPL-2.0
/*
 * Kernel memory whose physical address is known without asking perf, for
 * testing PERF_SAMPLE_PHYS_ADDR.
 */

#include <linux/cpu.h>
#include <linux/file.h>
#include <linux/io.h>
#include <linux/miscdevice.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/nmi.h>
#include <linux/perf_event.h>
#include <linux/random.h>
#include <linux/sched/clock.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>
#include <linux/workqueue.h>
#include <uapi/linux/physgen.h>

#ifdef CONFIG_X86
#include <asm/apic.h>
#endif

#include "physgen.h"

#define PHYSGEN_TIMEOUT		(20 * HZ)
#define PHYSGEN_STALL_NS	(10 * NSEC_PER_MSEC)

/* The word is not in the first page, nor at the start of one. */
#define VMALLOC_BYTES		(3 * PAGE_SIZE)
#define VMALLOC_WORD		(2 * PAGE_SIZE + 0x458)

static u64 physgen_module_word;

static struct {
	struct mutex		lock;	/* not taken by sampling, which is to race */
	u64			*kmalloc;
	void			*vmalloc;
	struct page		*block;
	struct vm_struct	*area;
	struct page		*decoys[256];
	unsigned int		next_decoy;
	unsigned int		renewals;
} physgen = { .lock = __MUTEX_INITIALIZER(physgen.lock) };

static phys_addr_t physgen_vmalloc_phys(const void *addr)
{
	return page_to_phys(vmalloc_to_page(addr)) + offset_in_page(addr);
}

static u64 *physgen_find(u32 kind, u64 *phys)
{
	switch (kind) {
	case PHYSGEN_IMAGE:
		*phys = __pa_symbol(&physgen_image_word);
		return &physgen_image_word;
	case PHYSGEN_MODULE:
		*phys = physgen_vmalloc_phys(&physgen_module_word);
		return &physgen_module_word;
	case PHYSGEN_KMALLOC:
		*phys = virt_to_phys(physgen.kmalloc);
		return physgen.kmalloc;
	case PHYSGEN_VMALLOC:
		*phys = physgen_vmalloc_phys(physgen.vmalloc + VMALLOC_WORD);
		return physgen.vmalloc + VMALLOC_WORD;
	case PHYSGEN_HUGE_VMAP:
		*phys = page_to_phys(physgen.block) + PHYSGEN_BLOCK_OFFSET;
		return physgen.area->addr + PHYSGEN_BLOCK_OFFSET;
	default:
		return NULL;
	}
}

/*
 * The next page is most likely the table that was just freed. Fill it with
 * wrong entries and keep it a while, so that a walk that still trusts it shows.
 */
static void physgen_lay_decoy(void)
{
	struct page *page = alloc_page(GFP_KERNEL), *old;

	if (!page)
		return;

	memset64(page_address(page), pte_val(pfn_pte(page_to_pfn(page), PAGE_KERNEL)),
		 PTRS_PER_PTE);
	old = physgen.decoys[physgen.next_decoy];
	physgen.decoys[physgen.next_decoy] = page;
	physgen.next_decoy = (physgen.next_decoy + 1) % ARRAY_SIZE(physgen.decoys);
	if (old)
		__free_page(old);
}

static int physgen_renew(u32 kind)
{
	phys_addr_t block = page_to_phys(physgen.block);
	void *fresh;
	int err;

	switch (kind) {
	case PHYSGEN_VMALLOC:
		fresh = vmalloc(VMALLOC_BYTES);
		if (!fresh)
			return -ENOMEM;
		vfree(physgen.vmalloc);
		physgen.vmalloc = fresh;
		/* No TLB flush has given the other CPUs their turn; see physgen_sample_here(). */
		cpu_relax();
		return 0;
	case PHYSGEN_HUGE_VMAP:
		/* Even after a failure, the word has to be mapped again. */
		err = physgen_map(physgen.area, block, false);
		err = physgen_map(physgen.area, block, true) ?: err;
		physgen_lay_decoy();
		return err;
	default:
		return -EINVAL;
	}
}

static int physgen_word(struct physgen_word __user *uarg, bool renew)
{
	struct physgen_word arg;
	u64 *word;
	int err;
	u32 i;

	if (copy_from_user(&arg, uarg, sizeof(arg)))
		return -EFAULT;
	if (arg.writes > PHYSGEN_MAX_COUNT)
		return -ERANGE;

	scoped_guard(mutex, &physgen.lock) {
		err = renew ? physgen_renew(arg.kind) : 0;
		if (err)
			return err;
		WRITE_ONCE(physgen.renewals, physgen.renewals + renew);

		word = physgen_find(arg.kind, &arg.phys);
		if (!word)
			return -EINVAL;
		arg.virt = (unsigned long)word;

		for (i = 0; i < arg.writes; i++) {
			WRITE_ONCE(*word, i);
			cond_resched();
		}
	}

	return copy_to_user(uarg, &arg, sizeof(arg)) ? -EFAULT : 0;
}

/**
 * struct physgen_request - samples to be made
 * @event:	where they go
 * @addr:	their data address
 * @mm:		the caller's
 * @left:	how many; only whoever makes them writes it
 * @stalls:	how many more NMIs may hold up the caller
 * @err:	why @left dropped to 0 early
 */
struct physgen_request {
	struct perf_event	*event;
	u64			addr;
	struct mm_struct	*mm;
	u32			left;
	u32			stalls;
	int			err;
};

static long physgen_sample_here(void *info)
{
	struct physgen_request *request = info;
	int err = 0;

	for (; !err && request->left; request->left--) {
		err = physgen_output(request->event, request->addr);
		/* An emulator whose CPUs take turns moves on to the next one here. */
		if (!READ_ONCE(request->stalls))
			cpu_relax();
		cond_resched();
	}
	return err;
}

static void physgen_in_nmi(struct physgen_request *request)
{
	if (!request->left || current->mm != request->mm)
		return;

	request->err = in_nmi() ? physgen_output(request->event, request->addr) : -EOPNOTSUPP;
	WRITE_ONCE(request->left, request->err ? 0 : request->left - 1);
}

static bool physgen_keep_waiting(struct physgen_request *request, unsigned long deadline)
{
	cond_resched();
	return READ_ONCE(request->left) && time_before(jiffies, deadline) &&
	       !fatal_signal_pending(current);
}

#ifdef CONFIG_X86
/* Set while an NMI is on its way. An NMI does not tell who sent it. */
static DEFINE_PER_CPU(struct physgen_request *, physgen_pending);

static int physgen_nmi(unsigned int type, struct pt_regs *regs)
{
	struct physgen_request *request = this_cpu_read(physgen_pending);

	if (!request)
		return NMI_DONE;

	physgen_in_nmi(request);
	/* Pairs with the sender's wait, after which it looks at the request. */
	smp_store_release(this_cpu_ptr(&physgen_pending), NULL);
	return NMI_HANDLED;
}

static int physgen_raise_nmis(struct physgen_request *request, int cpu, unsigned long deadline)
{
	static DEFINE_MUTEX(handler_lock);
	int err;

	guard(mutex)(&handler_lock);
	err = register_nmi_handler(NMI_LOCAL, physgen_nmi, 0, "physgen");
	if (err)
		return err;

	while (physgen_keep_waiting(request, deadline)) {
		/* This also keeps the CPU from going offline. */
		guard(preempt)();
		if (!cpu_online(cpu))
			break;

		/* Sending the IPI does not order the stores before it. */
		smp_store_mb(*per_cpu_ptr(&physgen_pending, cpu), request);
		__apic_send_IPI_mask(cpumask_of(cpu), NMI_VECTOR);
		smp_cond_load_acquire(per_cpu_ptr(&physgen_pending, cpu), !VAL);
	}

	unregister_nmi_handler(NMI_LOCAL, "physgen");
	return 0;
}

static int physgen_sample_stalled(struct physgen_request *request, int cpu)
{
	return -EOPNOTSUPP;
}
#else
static struct perf_event *physgen_start_nmis(struct physgen_request *request, int cpu,
					     perf_overflow_handler_t handler)
{
	struct perf_event_attr attr = {
		.size		= sizeof(attr),
		.type		= PERF_TYPE_HARDWARE,
		.config		= PERF_COUNT_HW_CPU_CYCLES,
		/* It varies, so that they land all over a loop. */
		.sample_period	= get_random_u32_inclusive(30000, 40000),
	};

	return perf_event_create_kernel_counter(&attr, cpu, NULL, handler, request);
}

static void physgen_overflow(struct perf_event *counter, struct perf_sample_data *data,
			     struct pt_regs *regs)
{
	physgen_in_nmi(counter->overflow_handler_context);
}

static int physgen_raise_nmis(struct physgen_request *request, int cpu, unsigned long deadline)
{
	struct perf_event *counter = physgen_start_nmis(request, cpu, physgen_overflow);

	if (IS_ERR(counter))
		return -EOPNOTSUPP;

	while (physgen_keep_waiting(request, deadline))
		cpu_relax();

	return perf_event_release_kernel(counter);
}

/* A walk takes nanoseconds. Only a stall gives another CPU the time to free its table. */
static void physgen_stall(struct perf_event *counter, struct perf_sample_data *data,
			  struct pt_regs *regs)
{
	struct physgen_request *request = counter->overflow_handler_context;
	unsigned int before = READ_ONCE(physgen.renewals), i;
	u64 deadline = local_clock() + PHYSGEN_STALL_NS;

	if (!request->stalls)
		return;
	WRITE_ONCE(request->stalls, request->stalls - 1);

	while (READ_ONCE(physgen.renewals) == before && local_clock() < deadline)
		cpu_relax();

	/* Where CPUs take turns, leave the other at different steps of its next renewal. */
	for (i = 0; i < request->stalls % 4; i++)
		cpu_relax();
}

static int physgen_sample_stalled(struct physgen_request *request, int cpu)
{
	struct perf_event *counter;
	int err;

	request->stalls = request->left / 20;
	counter = physgen_start_nmis(request, cpu, physgen_stall);
	if (IS_ERR(counter))
		return -EOPNOTSUPP;

	err = physgen_sample_here(request);
	perf_event_release_kernel(counter);
	return err;
}
#endif

static int physgen_sample_in(struct physgen_request *request, u32 context)
{
	struct perf_event *event = request->event;
	int err;

	if (event->attr.type != PERF_TYPE_SOFTWARE ||
	    event->attr.config != PERF_COUNT_SW_BPF_OUTPUT || event->cpu < 0)
		return -EINVAL;

	switch (context) {
	case PHYSGEN_IN_TASK:
		return physgen_sample_here(request);
	case PHYSGEN_IN_KTHREAD:
		cpus_read_lock();
		err = -ENODEV;
		if (cpu_online(event->cpu))
			err = work_on_cpu(event->cpu, physgen_sample_here, request);
		cpus_read_unlock();
		return err;
	case PHYSGEN_IN_NMI:
		err = physgen_raise_nmis(request, event->cpu, jiffies + PHYSGEN_TIMEOUT);
		return err ?: request->left ? -ETIMEDOUT : request->err;
	case PHYSGEN_IN_STALLED_TASK:
		return physgen_sample_stalled(request, event->cpu);
	default:
		return -EINVAL;
	}
}

static int physgen_sample(struct physgen_sample __user *uarg)
{
	struct physgen_request request = { .mm = current->mm };
	struct physgen_sample arg;
	struct file *file;
	int err;

	if (copy_from_user(&arg, uarg, sizeof(arg)))
		return -EFAULT;
	if (arg.reserved)
		return -EINVAL;
	if (arg.count > PHYSGEN_MAX_COUNT)
		return -ERANGE;

	file = physgen_get_event(arg.event_fd);
	if (IS_ERR(file))
		return PTR_ERR(file);

	request.event = file->private_data;
	request.addr = arg.addr;
	request.left = arg.count;
	err = physgen_sample_in(&request, arg.context);
	fput(file);

	return err;
}

static long physgen_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	switch (cmd) {
	case PHYSGEN_IOC_WORD:
	case PHYSGEN_IOC_RENEW:
		return physgen_word((void __user *)arg, cmd == PHYSGEN_IOC_RENEW);
	case PHYSGEN_IOC_SAMPLE:
		return physgen_sample((void __user *)arg);
	default:
		return -ENOTTY;
	}
}

static int physgen_mmap(struct file *file, struct vm_area_struct *vma)
{
	return vm_iomap_memory(vma, page_to_phys(physgen.block), PHYSGEN_BLOCK_SIZE);
}

/* It gives away the kernel's layout, and can sample in any context. */
static int physgen_open(struct inode *inode, struct file *file)
{
	return capable(CAP_SYS_ADMIN) ? 0 : -EPERM;
}

static const struct file_operations physgen_fops = {
	.owner		= THIS_MODULE,
	.open		= physgen_open,
	.unlocked_ioctl	= physgen_ioctl,
	.compat_ioctl	= compat_ptr_ioctl,
	.mmap		= physgen_mmap,
};

static struct miscdevice physgen_misc = {
	.minor	= MISC_DYNAMIC_MINOR,
	.name	= "physgen",
	.fops	= &physgen_fops,
	.mode	= 0600,
};

static void physgen_free(void)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(physgen.decoys) && physgen.decoys[i]; i++)
		__free_page(physgen.decoys[i]);
	if (physgen.area)
		free_vm_area(physgen.area);
	if (physgen.block)
		__free_pages(physgen.block, get_order(PHYSGEN_BLOCK_SIZE));
	vfree(physgen.vmalloc);
	kfree(physgen.kmalloc);
}

static int __init physgen_init(void)
{
	int err = -ENOMEM;

	BUILD_BUG_ON(PHYSGEN_BLOCK_SIZE != PMD_SIZE);

	physgen.kmalloc = kzalloc(sizeof(*physgen.kmalloc), GFP_KERNEL);
	physgen.vmalloc = vmalloc(VMALLOC_BYTES);
	physgen.block = alloc_pages(GFP_KERNEL | __GFP_ZERO, get_order(PHYSGEN_BLOCK_SIZE));
	physgen.area = physgen_get_area();

	if (physgen.kmalloc && physgen.vmalloc && physgen.block && physgen.area)
		err = physgen_map(physgen.area, page_to_phys(physgen.block), true) ?:
		      misc_register(&physgen_misc);
	if (err)
		physgen_free();

	return err;
}
module_init(physgen_init);

static void __exit physgen_exit(void)
{
	misc_deregister(&physgen_misc);
	physgen_free();
}
module_exit(physgen_exit);

MODULE_DESCRIPTION("Memory of known physical address, for testing perf");
MODULE_LICENSE("GPL");
