// SPDX-License-Identifier: GPL-2.0
/*
 * Which interrupts an IRQ-bound performance event can be bound to.
 */

#include <linux/irq.h>
#include <linux/perf_irq.h>
#include <linux/rcupdate.h>

#include "internals.h"

/**
 * irq_check_measurable - tell whether @irq has maskable hard handlers
 * @irq:	the interrupt
 *
 * The answer can be stale at once. It only spares the user a count that would
 * stay at zero without saying why.
 *
 * Return: 0 if it can have them, -ESRCH if there is no such interrupt, or
 * -EOPNOTSUPP if it is an NMI, is chained, or has its handlers called from a thread.
 */
int irq_check_measurable(unsigned int irq)
{
	struct irq_desc *desc;
	int err = -ESRCH;

	rcu_read_lock();
	desc = irq_to_desc(irq);
	if (desc) {
		raw_spin_lock_irq(&desc->lock);
		if (irq_is_nmi(desc) || irq_desc_is_chained(desc) ||
		    irq_settings_is_nested_thread(desc))
			err = -EOPNOTSUPP;
		else
			err = 0;
		raw_spin_unlock_irq(&desc->lock);
	}
	rcu_read_unlock();

	return err;
}
