// SPDX-License-Identifier: GPL-2.0
/*
 * IRQ-bound events: CPU events that count only inside interrupt handlers.
 *
 * The counter runs as it does for any CPU event. It is read on both sides of
 * a selected handler, and the difference goes to that interrupt's row. So
 * event->count stays the PMU's: unfiltered, never reset and never shown. It
 * stands still while the event is off the PMU, which is why a call can stay
 * open while its event is rotated, disabled or removed from inside the handler.
 *
 * Only the innermost call is charged. One that is interrupted, calls another
 * or loses its CPU is suspended, selected or not, so that no figure depends on
 * the selection.
 *
 * A sampling event overflows all the time too. The core asks
 * perf_irq_in_handler() about each overflow, and drops those outside a call.
 *
 * Locking: what the hooks write is touched only on the event's CPU with
 * interrupts off; everybody else goes there with perf_irq_on_cpu(). A handler
 * may be the IPI that brings them, so the hooks keep no pointer to an event
 * across the call. NMIs only read ->total, write ->published, test ->open and
 * read the CPU's call. That is set before any row is opened, and stays until
 * all are closed.
 */

#include <linux/jhash.h>
#include <linux/rculist.h>
#include <linux/sched/clock.h>

#include "irq_internal.h"

DEFINE_STATIC_KEY_FALSE(perf_irq_key);
DEFINE_PER_CPU(struct perf_irq_cpu, perf_irq_cpu);

/* Dates the parts of a suspended call, which a reset cannot reach. */
static atomic_long_t perf_irq_restarts;

#define for_each_irq_event(ie, pc) \
	hlist_for_each_entry_rcu(ie, &(pc)->events, node, irqs_disabled())

/* How a call comes to be open. */
enum perf_irq_how {
	PERF_IRQ_NEW,		/* it begins */
	PERF_IRQ_NEXT_ON_LINE,	/* the same, after another handler of that interrupt */
	PERF_IRQ_RESUMED,
};

static bool perf_irq_is_interruptible(const struct perf_irq_call *call)
{
	return BIT(PERF_IRQ_KIND(lower_32_bits(call->key))) & PERF_IRQ_INTERRUPTIBLE;
}

static __always_inline bool perf_irq_has_detail(const struct perf_irq_event *ie)
{
	return ie->key_mask == U64_MAX;
}

/* The row to charge for @call, or NULL if it is not selected. */
static __always_inline struct perf_irq_row *
perf_irq_row(struct perf_irq_event *ie, const struct perf_irq_call *call)
{
	u64 key = call->key & ie->key_mask;

	if (unlikely(ie->last_key != key)) {
		ie->last_row = perf_irq_table_row(ie->table, key, call->name);
		ie->last_key = key;
	}
	return ie->last_row;
}

noinline u64 perf_irq_read_pmu(struct perf_event *event)
{
	event->pmu->read(event);
	return local64_read(&event->count);
}

static __always_inline u64 perf_irq_read_active(struct perf_irq_event *ie)
{
	u64 count = ie->peek(ie->event);

	return likely(count != PERF_PEEK_FAILED) ? count : perf_irq_read_pmu(ie->event);
}

/*
 * The unfiltered count. Not for use from event scheduling or from an NMI:
 * an event is marked active before its counter has been programmed.
 */
static __always_inline u64 perf_irq_now(struct perf_irq_event *ie)
{
	struct perf_event *event = ie->event;

	if (likely(READ_ONCE(event->state) == PERF_EVENT_STATE_ACTIVE))
		return perf_irq_read_active(ie);

	return local64_read(&event->count);
}

static __always_inline void perf_irq_charge(struct perf_irq_event *ie, u64 now)
{
	u64 delta = now - ie->start;

	ie->open->value += delta;
	/* There is one writer, so spare the architectures where an add is atomic. */
	local64_set(&ie->total, local64_read(&ie->total) + delta);
}

/* Returns the row that was open, if any. */
static __always_inline struct perf_irq_row *perf_irq_close(struct perf_irq_event *ie)
{
	struct perf_irq_row *row = ie->open;

	if (row) {
		perf_irq_charge(ie, perf_irq_now(ie));
		WRITE_ONCE(ie->open, NULL);
	}
	return row;
}

/* Events on different CPUs are of one kind if they count the same thing. */
static u64 perf_irq_event_kind(const struct perf_irq_event *ie)
{
	const struct perf_event_attr *attr = &ie->event->attr;
	u32 excluded = attr->exclude_user | attr->exclude_kernel << 1 | attr->exclude_hv << 2 |
		       attr->exclude_idle << 3 | attr->exclude_host << 4 | attr->exclude_guest << 5;
	u64 rest = jhash_3words(attr->type, attr->bp_type, excluded, 0);

	return attr->config ^ rol64(attr->config1, 24) ^ rol64(attr->config2, 48) ^ rest << 32;
}

static unsigned int perf_irq_find_part(const struct perf_irq_call *call, u64 kind)
{
	unsigned int i = 0;

	while (i < call->nr_parts && call->parts[i].kind != kind)
		i++;
	return i;
}

static noinline void perf_irq_open_detail(struct perf_irq_event *ie, struct perf_irq_call *call,
					  enum perf_irq_how how)
{
	unsigned int i;

	ie->call_start = local64_read(&ie->total);
	ie->call_whole = true;
	if (how != PERF_IRQ_RESUMED)
		return;

	i = perf_irq_find_part(call, perf_irq_event_kind(ie));
	if (i < call->nr_parts && call->restarts - ie->restart >= 0)
		ie->call_start -= call->parts[i].value;
	else
		ie->call_whole = false;
}

static void perf_irq_keep_part(struct perf_irq_event *ie, struct perf_irq_call *call)
{
	u64 kind = perf_irq_event_kind(ie);
	unsigned int i = perf_irq_find_part(call, kind);

	if (i < call->nr_parts || i == PERF_IRQ_MAX_PARTS)
		return;

	call->parts[i].kind = kind;
	call->parts[i].value = local64_read(&ie->total) - ie->call_start;
	call->nr_parts++;
}

static noinline void perf_irq_finish_detail(struct perf_irq_event *ie, struct perf_irq_row *row,
					    const struct perf_irq_call *call, irqreturn_t ret)
{
	struct perf_irq_detail *detail = perf_irq_detail(row);
	u64 value = local64_read(&ie->total) - ie->call_start;

	detail->claimed += ret != IRQ_NONE;
	if (ie->call_whole) {
		detail->max = max(detail->max, value);
		detail->buckets[min(fls64(value), PERF_IRQ_BUCKETS - 1)]++;
	}
	if (PERF_IRQ_KIND(lower_32_bits(call->key)) == PERF_IRQ_KIND_SOFTIRQ &&
	    call->wait_ns >= 0) {
		detail->waits++;
		detail->wait_ns += call->wait_ns;
		detail->max_wait_ns = max_t(u64, detail->max_wait_ns, call->wait_ns);
	}
}

/* The event is not on the PMU, but may get there before the handler returns. */
static noinline void perf_irq_open_inactive(struct perf_irq_event *ie, struct perf_irq_call *call,
					    enum perf_irq_how how)
{
	bool counts = how == PERF_IRQ_NEW || (how != PERF_IRQ_RESUMED && perf_irq_has_detail(ie));
	struct perf_event *event = ie->event;

	/* An event that lost its CPU can be enabled, yet never runs again. */
	if (!(READ_ONCE(event->attach_state) & PERF_ATTACH_CONTEXT) ||
	    READ_ONCE(event->state) != PERF_EVENT_STATE_INACTIVE ||
	    READ_ONCE(event->group_leader->state) <= PERF_EVENT_STATE_OFF)
		return;

	WRITE_ONCE(ie->open, perf_irq_row(ie, call));
	if (ie->open) {
		ie->open->calls += counts;
		ie->open->missed += counts;
		ie->call_whole = false;
		ie->start = local64_read(&event->count);
	}
}

static __always_inline void
perf_irq_open(struct perf_irq_event *ie, struct perf_irq_call *call, enum perf_irq_how how)
{
	struct perf_event *event = ie->event;
	struct perf_irq_row *row;

	if (unlikely(READ_ONCE(event->state) != PERF_EVENT_STATE_ACTIVE)) {
		perf_irq_open_inactive(ie, call, how);
		return;
	}

	row = perf_irq_row(ie, call);
	if (!row)
		return;

	row->calls += how == PERF_IRQ_NEW;
	if (unlikely(perf_irq_has_detail(ie))) {
		row->calls += how == PERF_IRQ_NEXT_ON_LINE;
		perf_irq_open_detail(ie, call, how);
	}
	WRITE_ONCE(ie->open, row);
	/* Last, because all that follows is counted. */
	ie->start = perf_irq_read_active(ie);
}

/*
 * A hard handler is resumed only for the events that saw it begin. The others
 * can come back to another CPU, with other events.
 */
static noinline void perf_irq_suspend(struct perf_irq_cpu *pc, struct perf_irq_call *call)
{
	bool stays = !perf_irq_is_interruptible(call);
	struct perf_irq_event *ie;

	call->nr_parts = 0;
	call->restarts = atomic_long_read(&perf_irq_restarts);
	for_each_irq_event(ie, pc) {
		struct perf_irq_row *row = perf_irq_close(ie);

		if (stays)
			ie->suspended = ie->suspended << 1 | (row ? 1 : 0);
		if (row && ie->call_whole)
			perf_irq_keep_part(ie, call);
	}
}

static noinline void perf_irq_resume(struct perf_irq_cpu *pc, struct perf_irq_call *call)
{
	bool stays = !perf_irq_is_interruptible(call);
	struct perf_irq_event *ie;

	for_each_irq_event(ie, pc) {
		if (!stays || (ie->suspended & 1))
			perf_irq_open(ie, call, PERF_IRQ_RESUMED);
		ie->suspended >>= stays;
	}
}

static __always_inline void
__perf_irq_enter(struct perf_irq_cpu *pc, struct perf_irq_call *call, enum perf_irq_how how)
{
	struct perf_irq_event *ie;

	call->outer = pc->call;
	if (unlikely(call->outer))
		perf_irq_suspend(pc, call->outer);

	/* An NMI follows the pointer. */
	barrier();
	WRITE_ONCE(pc->call, call);
	for_each_irq_event(ie, pc)
		perf_irq_open(ie, call, how);
}

static __always_inline void
__perf_irq_leave(struct perf_irq_cpu *pc, struct perf_irq_call *call, irqreturn_t ret)
{
	struct perf_irq_event *ie;

	/* In the same order, so that each event sees as much of the others. */
	for_each_irq_event(ie, pc) {
		struct perf_irq_row *row = perf_irq_close(ie);

		if (unlikely(row && perf_irq_has_detail(ie)))
			perf_irq_finish_detail(ie, row, call, ret);
	}

	WRITE_ONCE(pc->call, call->outer);
	if (unlikely(call->outer))
		perf_irq_resume(pc, call->outer);
}

/* The caller sets @call's key and name. It may leave it on another CPU. */
void perf_irq_enter(struct perf_irq_call *call)
{
	lockdep_assert_irqs_disabled();
	__perf_irq_enter(this_cpu_ptr(&perf_irq_cpu), call, PERF_IRQ_NEW);
}

void perf_irq_leave(struct perf_irq_call *call, irqreturn_t ret)
{
	lockdep_assert_irqs_disabled();
	__perf_irq_leave(this_cpu_ptr(&perf_irq_cpu), call, ret);
}

/* Returns the innermost call of the task that is leaving the CPU, if it is in any. */
struct perf_irq_call *perf_irq_switch_out(void)
{
	struct perf_irq_cpu *pc = this_cpu_ptr(&perf_irq_cpu);
	struct perf_irq_call *call = pc->call;

	if (call) {
		perf_irq_suspend(pc, call);
		WRITE_ONCE(pc->call, NULL);
	}
	return call;
}

void perf_irq_switch_in(struct perf_irq_call *call)
{
	struct perf_irq_cpu *pc = this_cpu_ptr(&perf_irq_cpu);

	WRITE_ONCE(pc->call, call);
	perf_irq_resume(pc, call);
}

static __always_inline irqreturn_t
perf_irq_measure(struct perf_irq_cpu *pc, unsigned int irq, void *dev_id,
		 struct irqaction *action, unsigned int place)
{
	struct perf_irq_call call __uninitialized;
	irqreturn_t ret;

	call.key = (u64)place << 32 | irq;
	call.name = action->name;
	__perf_irq_enter(pc, &call, place ? PERF_IRQ_NEXT_ON_LINE : PERF_IRQ_NEW);

	ret = action->handler(irq, dev_id);

	/* The IRQ core would do this too, but only after we have returned. */
	if (WARN_ONCE(!irqs_disabled(), "irq %u handler %pS enabled interrupts\n",
		      irq, action->handler))
		local_irq_disable();

	__perf_irq_leave(pc, &call, ret);
	return ret;
}

/**
 * perf_irq_call - call a hard interrupt handler, and measure it
 * @irq:	the interrupt
 * @dev_id:	the handler's argument
 * @action:	the handler
 * @place:	how many others have been called for this interrupt
 *
 * Context: Interrupts are disabled. Not an NMI, which may have interrupted the
 *	    hooks or the scheduling of an event.
 * Return: What the handler returns.
 */
irqreturn_t perf_irq_call(unsigned int irq, void *dev_id, struct irqaction *action,
			  unsigned int place)
{
	lockdep_assert_irqs_disabled();

	return perf_irq_measure(this_cpu_ptr(&perf_irq_cpu), irq, dev_id, action, place);
}

/* The call that an overflow of @ie landed in. An ordinary interrupt is itself one. */
static struct perf_irq_call *perf_irq_sampled_call(struct perf_irq_event *ie)
{
	struct perf_irq_call *call = this_cpu_read(perf_irq_cpu.call);

	while (ie->by_interrupt && call && !perf_irq_is_interruptible(call))
		call = call->outer;
	return call;
}

/*
 * Did an overflow of @event land where its count is kept? This runs on the
 * event's CPU, and from an NMI it can find a hook half done: so it does not
 * follow ->open. That is set across both reads of the counter, so samples
 * take in a little more of the hooks than counts do.
 */
bool perf_irq_in_handler(struct perf_event *event)
{
	struct perf_irq_event *ie = event->irq;
	struct perf_irq_call *call;

	if (!ie->by_interrupt)
		return READ_ONCE(ie->open);

	call = perf_irq_sampled_call(ie);
	return call && perf_irq_table_has(ie->table, lower_32_bits(call->key));
}

/*
 * Completes a sample that perf_irq_in_handler() has let through. It cannot be
 * done any sooner: a PERF_RECORD_LOST that goes before the sample uses @data
 * for its own sample_id.
 */
void perf_irq_output_sample(struct perf_event *event, struct perf_sample_data *data)
{
	struct perf_irq_call *call = perf_irq_sampled_call(event->irq);

	/* Not the row's source, which may be PERF_IRQ_OTHER. */
	if (call)
		data->cpu_entry.reserved = PERF_IRQ_IN_HANDLER | lower_32_bits(call->key);

	/* The core reads every member of the group but the one that overflowed. */
	if (data->type & PERF_SAMPLE_READ)
		perf_irq_publish(event);
}

/* Follows pmu::read(), on the event's CPU. */
void perf_irq_publish(struct perf_event *event)
{
	local64_set(&event->irq->published, perf_irq_read_local(event));
}

u64 perf_irq_published(struct perf_event *event)
{
	return local64_read(&event->irq->published);
}

u64 perf_irq_read_local(struct perf_event *event)
{
	return local64_read(&event->irq->total);
}

/*
 * pmu::del() has just brought event->count up to date. Charge an open call
 * now: nobody comes to this CPU to read an event that is not active.
 */
void perf_irq_sched_out(struct perf_event *event)
{
	struct perf_irq_event *ie = event->irq;

	if (ie->open) {
		u64 now = local64_read(&event->count);

		perf_irq_charge(ie, now);
		ie->start = now;
		ie->call_whole = false;
	}
	perf_irq_publish(event);
	perf_event_update_userpage(event);
}

/* Zeroes the totals, on the event's CPU. */
void perf_irq_restart(struct perf_irq_event *ie)
{
	ie->restart = atomic_long_inc_return(&perf_irq_restarts);
	perf_irq_table_reset(ie->table);
	local64_set(&ie->total, 0);
	local64_set(&ie->published, 0);
	ie->call_whole = false;
	if (ie->open)
		ie->start = perf_irq_now(ie);
}

static irqreturn_t perf_irq_empty_handler(int irq, void *dev_id)
{
	return IRQ_NONE;
}

static noinline u64 perf_irq_time_calls(struct perf_irq_cpu *pc, unsigned int calls)
{
	struct irqaction action = { .handler = perf_irq_empty_handler };
	u64 start = local_clock();

	OPTIMIZER_HIDE_VAR(action.handler);
	while (calls--)
		perf_irq_measure(pc, 0, NULL, &action, 0);

	return local_clock() - start;
}

/* Runs the hooks on copies of their state, so that no count changes. */
void perf_irq_time_hooks(struct perf_event *event, struct perf_irq_cost *cost)
{
	struct perf_irq_detail scratch = { };
	struct perf_irq_event ie = {
		.event		= event,
		.peek		= event->irq->peek,
		.key_mask	= event->irq->key_mask,
		.last_key	= 0,
		.last_row	= &scratch.row,
	};
	struct perf_irq_cpu pc = { };
	u64 both;

	cost->calls = 64;
	hlist_add_head(&ie.node, &pc.events);
	/* In real use the caches are cold too, so let this one go first. */
	both = perf_irq_time_calls(&pc, cost->calls);
	INIT_HLIST_HEAD(&pc.events);
	cost->hook_ns = perf_irq_time_calls(&pc, cost->calls);
	cost->event_ns = both - min(both, cost->hook_ns);
}
