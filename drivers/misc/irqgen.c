// SPDX-License-Identifier: GPL-2.0
/*
 * Real interrupts of known cost, from QEMU's "edu" device, for testing
 * whatever measures interrupt handlers.
 */

#include <linux/delay.h>
#include <linux/interrupt.h>
#include <linux/io.h>
#include <linux/irq.h>
#include <linux/kthread.h>
#include <linux/miscdevice.h>
#include <linux/moduleparam.h>
#include <linux/pci.h>
#include <linux/perf_event.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>
#include <uapi/linux/irqgen.h>

#define EDU_VENDOR	0x1234
#define EDU_DEVICE	0x11e8
#define EDU_IRQ_STATUS	0x24
#define EDU_IRQ_RAISE	0x60
#define EDU_IRQ_ACK	0x64

/* The bits of the status: the interrupt that was asked for, and one inside its parts. */
#define IRQGEN_FIRST	BIT(0)
#define IRQGEN_FURTHER	BIT(1)

#define IRQGEN_TIMEOUT	(30 * HZ)

/* There is one device. */
static struct {
	struct mutex		lock;	/* protects the rest */
	void __iomem		*regs;
	struct irqgen_setup	setup;
	struct file		*setup_owner;
	struct irqgen_raise	raise;
	/* There is more to do than the loop. */
	bool			has_extras;
} irqgen = { .lock = __MUTEX_INITIALIZER(irqgen.lock) };

/* Written once by each call of the handler. Tests find it by name, and watch it. */
static unsigned long irqgen_handled;

static __always_inline void irqgen_spin(unsigned long loops)
{
	if (!loops)
		return;
#ifdef CONFIG_ARM64
	asm volatile("1: subs %0, %0, #1; b.ne 1b" : "+r" (loops) : : "cc");
#else
	asm volatile("1: dec %0; jnz 1b" : "+r" (loops) : : "cc");
#endif
}

/* Raises the interrupt, and waits until its hard handler has run. */
static __always_inline int irqgen_interrupt(u32 status)
{
	unsigned long deadline = jiffies + IRQGEN_TIMEOUT;
	unsigned long before = READ_ONCE(irqgen_handled);

	writel(status, irqgen.regs + EDU_IRQ_RAISE);
	while (READ_ONCE(irqgen_handled) == before) {
		if (time_after(jiffies, deadline))
			return -ETIMEDOUT;
		cpu_relax();
	}
	return 0;
}

/* A part wants to be preempted, or has ended after that. */
static DECLARE_WAIT_QUEUE_HEAD(irqgen_wait);
static atomic_t irqgen_parts_left, irqgen_preemptions;

/* Half of the loop lies on each side of what disturbs it, so a measurement has to resume. */
static noinline void irqgen_run_part(u32 loops, bool in_thread)
{
	u32 parts = irqgen.raise.parts;

	irqgen_spin(loops / 2);
	if (parts & IRQGEN_INTERRUPT)
		irqgen_interrupt(IRQGEN_FURTHER);
	if (parts & IRQGEN_PREEMPT) {
		atomic_inc(&irqgen_preemptions);
		wake_up(&irqgen_wait);
		if (in_thread)
			cond_resched();
	}
	if (in_thread && (parts & IRQGEN_MIGRATE)) {
		unsigned int cpu = cpumask_any_but(cpu_online_mask, raw_smp_processor_id());

		if (cpu < nr_cpu_ids)
			set_cpus_allowed_ptr(current, cpumask_of(cpu));
	}
	if (in_thread && (irqgen.setup.flags & IRQGEN_INNER_THREAD))
		handle_nested_irq(irqgen.setup.thread_irq);
	irqgen_spin(loops - loops / 2);

	atomic_dec(&irqgen_parts_left);
	/* Otherwise keep out of the scheduler, whose paths vary in length. */
	if (parts & IRQGEN_PREEMPT)
		wake_up(&irqgen_wait);
}

static void irqgen_softirq(struct tasklet_struct *tasklet)
{
	irqgen_run_part(irqgen.raise.softirq_loops, false);
}

static DECLARE_TASKLET(irqgen_tasklet, irqgen_softirq);

static irqreturn_t irqgen_thread(int irq, void *dev_id)
{
	irqgen_run_part(irqgen.raise.thread_loops, true);
	return IRQ_HANDLED;
}

static noinline irqreturn_t irqgen_handle_extras(u32 status)
{
	u32 parts = status & IRQGEN_FIRST ? irqgen.raise.parts : 0;

	irqgen_spin(irqgen.raise.loops / 2);
	if (irqgen.setup.nested_irq)
		generic_handle_irq(irqgen.setup.nested_irq);
	irqgen_spin(irqgen.raise.loops - irqgen.raise.loops / 2);

	if (parts & IRQGEN_SOFTIRQ)
		tasklet_schedule(&irqgen_tasklet);
	return parts & IRQGEN_THREAD ? IRQ_WAKE_THREAD : IRQ_HANDLED;
}

static irqreturn_t irqgen_handler(int irq, void *dev_id)
{
	u32 status = readl_relaxed(irqgen.regs + EDU_IRQ_STATUS);
	irqreturn_t ret = IRQ_HANDLED;

	if (!status)
		return IRQ_NONE;
	writel_relaxed(status, irqgen.regs + EDU_IRQ_ACK);

	if (unlikely(irqgen.has_extras))
		ret = irqgen_handle_extras(status);
	else
		irqgen_spin(irqgen.raise.loops);

	WRITE_ONCE(irqgen_handled, irqgen_handled + 1);
	return ret;
}

static irqreturn_t irqgen_shared_handler(int irq, void *dev_id)
{
	irqgen_spin(irqgen.raise.shared_loops);
	return IRQ_NONE;
}

static irqreturn_t irqgen_nested_handler(int irq, void *dev_id)
{
	irqgen_spin(irqgen.raise.nested_loops);
	return IRQ_HANDLED;
}

/* So that each part has returned, and is a call of its own. */
static noinline void irqgen_wait_for_parts(void)
{
	if (!(irqgen.raise.parts & IRQGEN_PREEMPT)) {
		synchronize_irq(irqgen.setup.irq);
		while (atomic_read(&irqgen_parts_left))
			usleep_range(10, 20);
	}
	while (atomic_read(&irqgen_parts_left) || atomic_read(&irqgen_preemptions)) {
		wait_event(irqgen_wait,
			   !atomic_read(&irqgen_parts_left) || atomic_read(&irqgen_preemptions));
		while (atomic_dec_if_positive(&irqgen_preemptions) >= 0)
			irqgen_spin(irqgen.raise.loops);
	}
	tasklet_unlock_wait(&irqgen_tasklet);
	synchronize_irq(irqgen.setup.irq);
	if (irqgen.setup.nested_irq)
		synchronize_irq(irqgen.setup.nested_irq);
}

static int irqgen_raise(struct irqgen_raise *raise)
{
	int err, parts = hweight32(raise->parts & (IRQGEN_SOFTIRQ | IRQGEN_THREAD));
	u64 start;
	u32 i;

	if (max3(raise->loops, raise->shared_loops, raise->nested_loops) > IRQGEN_MAX_LOOPS ||
	    max(raise->softirq_loops, raise->thread_loops) > IRQGEN_MAX_LOOPS)
		return -ERANGE;
	if (raise->reserved || raise->parts >= 2 * IRQGEN_MIGRATE)
		return -EINVAL;

	/* A raise that timed out has left its parts behind. */
	atomic_set(&irqgen_parts_left, 0);
	irqgen.raise = *raise;
	irqgen.has_extras = parts || irqgen.setup.nested_irq;
	start = ktime_get_ns();
	for (i = 0; i < raise->count; i++) {
		if (parts)
			atomic_set(&irqgen_parts_left, parts);
		err = irqgen_interrupt(IRQGEN_FIRST);
		if (err)
			return err;
		if (irqgen.has_extras)
			irqgen_wait_for_parts();
		/* On another CPU the flow is not over yet, and would merge the next one. */
		else if (num_online_cpus() > 1)
			synchronize_hardirq(irqgen.setup.irq);

		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
	}
	raise->elapsed_ns = ktime_get_ns() - start;

	return 0;
}

static int irqgen_pmu_event_init(struct perf_event *event)
{
	if (event->attr.type != event->pmu->type)
		return -ENOENT;

	if (event->attr.config == 1)
		event->event_caps |= PERF_EV_CAP_SIBLING;
	return 0;
}

static int irqgen_pmu_add(struct perf_event *event, int flags)
{
	return 0;
}

static void irqgen_pmu_nop(struct perf_event *event, int flags)
{
}

static void irqgen_pmu_read(struct perf_event *event)
{
}

static void *irqgen_pmu_setup_aux(struct perf_event *event, void **pages, int nr, bool overwrite)
{
	return NULL;
}

static int irqgen_register_pmu(struct pmu *pmu, const char *name)
{
	int err;

	if (pmu->event_init)
		return 0;

	pmu->event_init = irqgen_pmu_event_init;
	pmu->add = irqgen_pmu_add;
	pmu->del = irqgen_pmu_nop;
	pmu->start = irqgen_pmu_nop;
	pmu->stop = irqgen_pmu_nop;
	pmu->read = irqgen_pmu_read;
	err = perf_pmu_register(pmu, name, -1);
	if (err)
		pmu->event_init = NULL;

	return err;
}

static int irqgen_register_pmus(void)
{
	static struct pmu uncore = { .task_ctx_nr = perf_invalid_context };
	static struct pmu core = { .task_ctx_nr = perf_hw_context };
	static struct pmu aux = {
		.task_ctx_nr	= perf_sw_context,
		.setup_aux	= irqgen_pmu_setup_aux,
	};

	return irqgen_register_pmu(&uncore, "irqgen_uncore") ?:
	       irqgen_register_pmu(&core, "irqgen_core") ?:
	       irqgen_register_pmu(&aux, "irqgen_aux");
}

/* An IRQ that no hardware raises. */
static int irqgen_alloc_irq(u32 *irq)
{
	int ret = irq_alloc_desc_from(1, NUMA_NO_NODE);

	if (ret < 0)
		return ret;

	irq_set_chip_and_handler(ret, &dummy_irq_chip, handle_simple_irq);
	irq_clear_status_flags(ret, IRQ_NOREQUEST);
	*irq = ret;
	return 0;
}

static void irqgen_free_irq(u32 irq)
{
	if (irq)
		irq_free_desc(irq);
}

static void irqgen_teardown(void)
{
	struct irqgen_setup old = irqgen.setup;

	irqgen.setup = (struct irqgen_setup) { .irq = old.irq };
	irqgen.setup_owner = NULL;
	synchronize_irq(old.irq);

	if (old.flags & IRQGEN_SHARED)
		free_irq(old.irq, &irqgen.setup);
	if (old.flags & IRQGEN_NESTED)
		free_irq(old.nested_irq, &irqgen.setup);
	if (old.flags & IRQGEN_INNER_THREAD)
		free_irq(old.thread_irq, &irqgen.setup);
	if (old.chained_irq)
		irq_set_chained_handler(old.chained_irq, NULL);

	irqgen_free_irq(old.nested_irq);
	irqgen_free_irq(old.chained_irq);
	irqgen_free_irq(old.thread_irq);
}

/* Records each extra as it succeeds, so that irqgen_teardown() undoes a failure too. */
static int irqgen_setup(u32 flags)
{
	struct irqgen_setup *setup = &irqgen.setup;
	int err;

	if (flags & ~(IRQGEN_SHARED | IRQGEN_NESTED | IRQGEN_HANDLERLESS | IRQGEN_PMUS |
		      IRQGEN_FORCEABLE | IRQGEN_INNER_THREAD))
		return -EINVAL;

	if (flags & IRQGEN_SHARED) {
		err = request_irq(setup->irq, irqgen_shared_handler, IRQF_SHARED | IRQF_NO_THREAD,
				  "irqgen-shared", setup);
		if (err)
			return err;
		setup->flags |= IRQGEN_SHARED;
	}

	if (flags & IRQGEN_NESTED) {
		err = irqgen_alloc_irq(&setup->nested_irq) ?:
		      request_irq(setup->nested_irq, irqgen_nested_handler,
				  flags & IRQGEN_FORCEABLE ? 0 : IRQF_NO_THREAD,
				  "irqgen-nested", setup);
		if (err)
			return err;
		setup->flags |= IRQGEN_NESTED;
	}

	if (flags & IRQGEN_HANDLERLESS) {
		err = irqgen_alloc_irq(&setup->chained_irq) ?: irqgen_alloc_irq(&setup->thread_irq);
		if (err)
			return err;
		irq_set_chained_handler(setup->chained_irq, handle_simple_irq);
		irq_set_nested_thread(setup->thread_irq, true);
	}

	if (setup->thread_irq && (flags & IRQGEN_INNER_THREAD)) {
		err = request_threaded_irq(setup->thread_irq, NULL, irqgen_nested_handler,
					   IRQF_ONESHOT, "irqgen-inner", setup);
		if (err)
			return err;
		setup->flags |= IRQGEN_INNER_THREAD;
	}

	return flags & IRQGEN_PMUS ? irqgen_register_pmus() : 0;
}

static bool allow_oops;
module_param(allow_oops, bool, 0444);

static struct task_struct *irqgen_victim;

/* It sleeps first, if it can, so that a measurement has been suspended and resumed. */
static irqreturn_t irqgen_oops_handler(int irq, void *nowhere)
{
	if (!irqs_disabled())
		usleep_range(100, 200);

	WRITE_ONCE(irqgen_victim, get_task_struct(current));
	pr_info("irqgen: oopsing on request\n");
	WRITE_ONCE(*(int *)nowhere, 0);
	return IRQ_HANDLED;
}

static int irqgen_oops_caller(void *data)
{
	return generic_handle_irq_safe((uintptr_t)data);
}

static int irqgen_oops_nested_caller(void *data)
{
	handle_nested_irq((uintptr_t)data);
	return 0;
}

/* The IRQ is never freed: its handler stays in progress for good. */
static int irqgen_oops(unsigned long place)
{
	bool nested = place == IRQGEN_OOPS_IN_NESTED_THREAD;
	bool hard = place == IRQGEN_OOPS_IN_HARD_HANDLER;
	struct task_struct *task;
	u32 irq;
	int err;

	if (!allow_oops)
		return -EPERM;
	if (place > IRQGEN_OOPS_IN_HARD_HANDLER)
		return -EINVAL;

	err = irqgen_alloc_irq(&irq);
	if (err)
		return err;
	irq_set_nested_thread(irq, nested);
	err = request_threaded_irq(irq, hard ? irqgen_oops_handler : NULL,
				   hard ? NULL : irqgen_oops_handler,
				   hard ? IRQF_NO_THREAD : IRQF_ONESHOT, "irqgen-oops", NULL);
	if (err)
		return err;

	task = kthread_run(nested ? irqgen_oops_nested_caller : irqgen_oops_caller,
			   (void *)(uintptr_t)irq, "irqgen-oops");
	if (IS_ERR(task))
		return PTR_ERR(task);

	do {
		msleep(20);
		task = READ_ONCE(irqgen_victim);
	} while (!task || READ_ONCE(task->__state) != TASK_DEAD);
	irqgen_victim = NULL;
	put_task_struct(task);

	return irq;
}

static long irqgen_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	void __user *uarg = (void __user *)arg;
	struct irqgen_setup setup;
	struct irqgen_raise raise;
	int err;

	guard(mutex)(&irqgen.lock);
	if (!irqgen.regs)
		return -ENODEV;

	switch (cmd) {
	case IRQGEN_IOC_SETUP:
		if (copy_from_user(&setup, uarg, sizeof(setup)))
			return -EFAULT;
		irqgen_teardown();
		err = irqgen_setup(setup.flags);
		if (err) {
			irqgen_teardown();
			return err;
		}
		irqgen.setup_owner = file;
		return copy_to_user(uarg, &irqgen.setup, sizeof(setup)) ? -EFAULT : 0;

	case IRQGEN_IOC_RAISE:
		if (copy_from_user(&raise, uarg, sizeof(raise)))
			return -EFAULT;
		err = irqgen_raise(&raise);
		if (err)
			return err;
		return copy_to_user(uarg, &raise, sizeof(raise)) ? -EFAULT : 0;

	case IRQGEN_IOC_OOPS:
		return irqgen_oops(arg);

	default:
		return -ENOTTY;
	}
}

static int irqgen_release(struct inode *inode, struct file *file)
{
	guard(mutex)(&irqgen.lock);
	if (irqgen.setup_owner == file)
		irqgen_teardown();

	return 0;
}

static const struct file_operations irqgen_fops = {
	.unlocked_ioctl	= irqgen_ioctl,
	.compat_ioctl	= compat_ptr_ioctl,
	.release	= irqgen_release,
};

static struct miscdevice irqgen_misc = {
	.minor	= MISC_DYNAMIC_MINOR,
	.name	= "irqgen",
	.fops	= &irqgen_fops,
	.mode	= 0600,
};

builtin_misc_device(irqgen_misc);

static int irqgen_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	void __iomem *regs;
	int err;

	guard(mutex)(&irqgen.lock);
	if (irqgen.regs)
		return -EBUSY;

	err = pcim_enable_device(pdev);
	if (err)
		return err;

	regs = pcim_iomap(pdev, 0, 0);
	if (!regs)
		return -ENOMEM;

	/* The managed device gives the vector back. */
	pci_set_master(pdev);
	err = pci_alloc_irq_vectors(pdev, 1, 1, PCI_IRQ_MSI | PCI_IRQ_INTX);
	if (err < 0)
		return err;

	irqgen.regs = regs;
	irqgen.setup.irq = pci_irq_vector(pdev, 0);
	err = request_threaded_irq(irqgen.setup.irq, irqgen_handler, irqgen_thread,
				   IRQF_SHARED | IRQF_NO_THREAD, "irqgen", &irqgen);
	if (err)
		irqgen.regs = NULL;

	return err;
}

static void irqgen_remove(struct pci_dev *pdev)
{
	guard(mutex)(&irqgen.lock);
	irqgen_teardown();
	free_irq(irqgen.setup.irq, &irqgen);
	tasklet_kill(&irqgen_tasklet);
	irqgen.regs = NULL;
}

static const struct pci_device_id irqgen_ids[] = {
	{ PCI_DEVICE(EDU_VENDOR, EDU_DEVICE) },
	{ }
};

static struct pci_driver irqgen_driver = {
	.name		= "irqgen",
	.id_table	= irqgen_ids,
	.probe		= irqgen_probe,
	.remove		= irqgen_remove,
};
builtin_pci_driver(irqgen_driver);
