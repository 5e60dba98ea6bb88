/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The hooks that the perf core calls for IRQ-bound events. Without
 * CONFIG_PERF_IRQ_EVENTS no event is one, and the calls compile away.
 */
#ifndef _KERNEL_EVENTS_IRQ_H
#define _KERNEL_EVENTS_IRQ_H

#include <linux/perf_event.h>
#include <linux/perf_irq.h>
#include <uapi/linux/perf_irq.h>

#define PERF_FLAG_IRQ	(IS_ENABLED(CONFIG_PERF_IRQ_EVENTS) ? PERF_FLAG_PID_IRQ : 0)

static __always_inline bool is_irq_event(const struct perf_event *event)
{
#ifdef CONFIG_PERF_IRQ_EVENTS
	return perf_irq_enabled() && event->irq;
#else
	return false;
#endif
}

int perf_irq_check_open(const struct perf_event_attr *attr, int cpu, unsigned long flags);
int perf_irq_bind(struct perf_event *event, u32 source);
bool perf_irq_can_group(struct perf_event *event, struct pmu *pmu);
void perf_irq_unbind(struct perf_event *event);

void perf_irq_sched_out(struct perf_event *event);
void perf_irq_publish(struct perf_event *event);
u64 perf_irq_published(struct perf_event *event);
u64 perf_irq_read_local(struct perf_event *event);

bool perf_irq_in_handler(struct perf_event *event);
void perf_irq_output_sample(struct perf_event *event, struct perf_sample_data *data);

void perf_irq_reset(struct perf_event *event);

static inline bool is_irq_ioctl(struct perf_event *event, unsigned int cmd)
{
	return is_irq_event(event) &&
	       cmd >= PERF_EVENT_IOC_IRQ_SELECT && cmd <= PERF_EVENT_IOC_IRQ_COST;
}

long perf_irq_ioctl(struct perf_event *event, unsigned int cmd, void __user *arg);

#endif /* _KERNEL_EVENTS_IRQ_H */
