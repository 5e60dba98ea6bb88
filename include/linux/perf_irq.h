/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What IRQ-bound performance events and the IRQ core need of each other.
 */
#ifndef _LINUX_PERF_IRQ_H
#define _LINUX_PERF_IRQ_H

#include <linux/interrupt.h>
#include <linux/jump_label.h>

DECLARE_STATIC_KEY_FALSE(perf_irq_key);

/* Does any IRQ-bound event exist? If so, call handlers through perf_irq_call(). */
static __always_inline bool perf_irq_enabled(void)
{
	return IS_ENABLED(CONFIG_PERF_IRQ_EVENTS) && static_branch_unlikely(&perf_irq_key);
}

irqreturn_t perf_irq_call(unsigned int irq, void *dev_id, struct irqaction *action,
			  unsigned int place);

DECLARE_STATIC_KEY_FALSE(perf_irq_sources_key);

/* Has any selected more than hard IRQs? If so, call the others through these. */
static __always_inline bool perf_irq_sources_enabled(void)
{
	return IS_ENABLED(CONFIG_PERF_IRQ_SOURCES) && static_branch_unlikely(&perf_irq_sources_key);
}

void perf_irq_raise(unsigned int nr);
void perf_irq_call_softirq(unsigned int nr, void (*action)(void));
irqreturn_t perf_irq_call_thread(struct irqaction *action, unsigned int place);

void __perf_irq_exit_thread(void);

/* The current task is dying. That can be inside a call that began before the key went off. */
static inline void perf_irq_exit_thread(void)
{
	if (IS_ENABLED(CONFIG_PERF_IRQ_SOURCES))
		__perf_irq_exit_thread();
}

int irq_check_measurable(unsigned int irq);

#endif /* _LINUX_PERF_IRQ_H */
