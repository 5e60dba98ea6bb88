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
 * The hooks first open the rows of all events, and then read all their counters
 * in one short loop; on the way out it is the other way round. So what they add
 * to a count is the same from call to call, and irq_trial.c can measure it.
 *
 * A sampling event overflows all the time too. The core asks
 * perf_irq_in_handler() about each overflow, and drops those outside a call.
 *
 * Locking: what the hooks write is touched only on the event's CPU with
 * interrupts off; everybody else goes there with perf_irq_on_cpu(). A handler
 * may be the IPI that brings them, so the hooks keep no pointer to an event
 * across the call. Only the rows are read from other CPUs, as irq_table.c says.
 * NMIs only read ->total, write ->published, test ->open and ->counting, and
 * read the CPU's call. That is set before any row is opened, and stays until
 * all are closed.
 */

#include <linux/hash.h>
#include <linux/kdebug.h>

#include "irq_internal.h"

DEFINE_STATIC_KEY_FALSE(perf_irq_key);
DEFINE_PER_CPU(struct perf_irq_cpu, perf_irq_cpu);

/* Dates the parts of a suspended call, which a reset cannot reach. */
static atomic_long_t perf_irq_restarts;

/* How a call comes to be open. */
enum perf_irq_how {
	PERF_IRQ_NEW,		/* it begins */
	PERF_IRQ_NEXT_ON_LINE,	/* the same, after another handler of that interrupt */
	PERF_IRQ_RESUMED,
};

/* An event adds one of these to perf_irq_cpu::setup, unless it reads its counter. */
#define PERF_IRQ_SETUP_PASSED	BIT(0)
#define PERF_IRQ_SETUP_INACTIVE	BIT(10)

/**
 * struct perf_irq_opening - what a pass that opens the rows of all events has found
 * @setup:	the sum of what each event adds to perf_irq_cpu::setup
 * @trials:	the setups that the rows' estimates hold for, ORed together, and with
 *		the top bit if a trial is due. It is 0 if no row has estimates.
 * @common:	the same setups, ANDed together
 */
struct perf_irq_opening {
	u32		setup;
	u64		trials;
	u64		common;
};

#define PERF_IRQ_OPENING	((struct perf_irq_opening) { .common = U64_MAX })
#define PERF_IRQ_HAS_ESTIMATES	BIT_ULL(32)
#define PERF_IRQ_TRIAL_DUE	BIT_ULL(63)

static __always_inline bool perf_irq_has_detail(const struct perf_irq_event *ie)
{
	return ie->flags & PERF_IRQ_SELECT_DETAIL;
}

/* PERF_EVENT_IOC_IRQ_COST reads @count from any CPU. */
static __always_inline void perf_irq_increment(unsigned long *count)
{
	WRITE_ONCE(*count, *count + 1);
}

/* The row to charge for @call, or NULL if it is not selected. */
static __always_inline struct perf_irq_tally *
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

static __always_inline void perf_irq_charge(struct perf_irq_event *ie, u64 now)
{
	u64 delta = now - ie->start;

	perf_irq_add(&ie->open->row.value, delta);
	/* There is one writer, so spare the architectures where an add is atomic. */
	local64_set(&ie->total, local64_read(&ie->total) + delta);
}

/* Follows perf_irq_stop(). Returns the row that was open, if any. */
static __always_inline struct perf_irq_tally *
perf_irq_close(struct perf_irq_cpu *pc, struct perf_irq_event *ie)
{
	struct perf_irq_tally *tally = ie->open;

	if (!tally)
		return NULL;

	perf_irq_charge(ie, ie->end);
	if (ie->takes_fixed) {
		u64 fixed = tally->bracket.mean, error = tally->bracket.deviation;

		if (unlikely(pc->raises)) {
			fixed += (u64)tally->raise.mean * pc->raises;
			error += (u64)tally->raise.deviation * pc->raises;
		}
		perf_irq_add(&tally->fixed, fixed);
		perf_irq_add(&tally->fixed_error, error);
		if (perf_irq_has_detail(ie))
			ie->call_start += (fixed + BIT(PERF_IRQ_FRACTION_BITS - 1)) >>
					  PERF_IRQ_FRACTION_BITS;
	}
	WRITE_ONCE(ie->open, NULL);
	return tally;
}

/* The event is not on the PMU, but may get there before the handler returns. */
static noinline u32 perf_irq_open_inactive(struct perf_irq_event *ie, struct perf_irq_call *call,
					   enum perf_irq_how how)
{
	bool counts = how == PERF_IRQ_NEW || (how != PERF_IRQ_RESUMED && perf_irq_has_detail(ie));
	struct perf_event *event = ie->event;

	/* An event that lost its CPU can be enabled, yet never runs again. */
	if (!(READ_ONCE(event->attach_state) & PERF_ATTACH_CONTEXT) ||
	    READ_ONCE(event->state) != PERF_EVENT_STATE_INACTIVE ||
	    READ_ONCE(event->group_leader->state) <= PERF_EVENT_STATE_OFF)
		return PERF_IRQ_SETUP_PASSED;

	WRITE_ONCE(ie->open, perf_irq_row(ie, call));
	if (!ie->open)
		return PERF_IRQ_SETUP_PASSED;

	perf_irq_add(&ie->open->row.calls, counts);
	perf_irq_add(&ie->open->row.missed, counts);
	ie->call_whole = false;
	ie->takes_fixed = false;
	return PERF_IRQ_SETUP_INACTIVE;
}

/* Returns what @ie adds to perf_irq_cpu::setup. */
static __always_inline u32
perf_irq_open(struct perf_irq_event *ie, struct perf_irq_call *call, enum perf_irq_how how,
	      struct perf_irq_opening *found)
{
	struct perf_irq_tally *tally;

	if (unlikely(READ_ONCE(ie->event->state) != PERF_EVENT_STATE_ACTIVE))
		return perf_irq_open_inactive(ie, call, how);

	tally = perf_irq_row(ie, call);
	if (!tally)
		return PERF_IRQ_SETUP_PASSED;

	if (how == PERF_IRQ_NEW || (how == PERF_IRQ_NEXT_ON_LINE && perf_irq_has_detail(ie)))
		perf_irq_add(&tally->row.calls, 1);
	if (unlikely(perf_irq_has_detail(ie)))
		perf_irq_open_detail(ie, call, how == PERF_IRQ_RESUMED);
	ie->takes_fixed = ie->flags & PERF_IRQ_SELECT_OWN;
	if (ie->takes_fixed) {
		found->trials |= tally->setup | PERF_IRQ_HAS_ESTIMATES;
		found->common &= tally->setup | PERF_IRQ_HAS_ESTIMATES;
		if (unlikely(!tally->countdown--))
			found->trials |= PERF_IRQ_TRIAL_DUE;
	}
	WRITE_ONCE(ie->open, tally);
	return ie->setup;
}

/* The rows are open, and perf_irq_start() is next. They must know what the hooks will add. */
static __always_inline void perf_irq_get_ready(struct perf_irq_cpu *pc, struct perf_irq_call *call,
					       const struct perf_irq_opening *found)
{
	if (found->trials) {
		u32 setup = (found->setup + READ_ONCE(pc->bound) * GOLDEN_RATIO_32) << 1 |
			    perf_irq_sources_enabled();
		u64 stale = (found->trials ^ found->common) | (u32)(found->common ^ setup);

		if (unlikely(stale)) {
			pc->setup = setup;
			perf_irq_make_trials(pc, call, stale != PERF_IRQ_TRIAL_DUE);
		}
	}
	pc->raises = 0;
	WRITE_ONCE(pc->counting, true);
}

/*
 * A hard handler is resumed only for the events that saw it begin. The others
 * can come back to another CPU, with other events.
 */
static noinline void perf_irq_suspend(struct perf_irq_cpu *pc, struct perf_irq_call *call)
{
	struct perf_irq_event *ie;
	bool stays;

	perf_irq_stop(pc);
	WRITE_ONCE(pc->counting, false);

	stays = !perf_irq_is_interruptible(call);
	call->nr_parts = 0;
	call->restarts = atomic_long_read(&perf_irq_restarts);
	for_each_irq_event(ie, pc) {
		struct perf_irq_tally *tally = perf_irq_close(pc, ie);

		if (stays)
			ie->suspended = ie->suspended << 1 | (tally ? 1 : 0);
		if (tally && ie->call_whole)
			perf_irq_keep_part(ie, call);
	}
}

static noinline void perf_irq_resume(struct perf_irq_cpu *pc, struct perf_irq_call *call)
{
	struct perf_irq_opening found = PERF_IRQ_OPENING;
	bool stays = !perf_irq_is_interruptible(call);
	struct perf_irq_event *ie;

	for_each_irq_event(ie, pc) {
		if (!stays || (ie->suspended & 1))
			found.setup += perf_irq_open(ie, call, PERF_IRQ_RESUMED, &found);
		else
			found.setup += PERF_IRQ_SETUP_PASSED;
		ie->suspended >>= stays;
	}
	perf_irq_get_ready(pc, call, &found);
	perf_irq_start(pc);
}

static __always_inline void
__perf_irq_enter(struct perf_irq_cpu *pc, struct perf_irq_call *call, enum perf_irq_how how)
{
	struct perf_irq_opening found = PERF_IRQ_OPENING;
	struct perf_irq_event *ie;
	u8 flags = 0;

	call->outer = pc->call;
	if (unlikely(call->outer))
		perf_irq_suspend(pc, call->outer);

	/* An NMI follows the pointer. */
	barrier();
	WRITE_ONCE(pc->call, call);
	for_each_irq_event(ie, pc) {
		found.setup += perf_irq_open(ie, call, how, &found);
		flags |= ie->flags;
	}
	call->start_ns = 0;
	if (unlikely(flags & PERF_IRQ_LOGS))
		perf_irq_prepare_log(pc, call);
	perf_irq_get_ready(pc, call, &found);
}

static __always_inline void
__perf_irq_leave(struct perf_irq_cpu *pc, struct perf_irq_call *call, irqreturn_t ret)
{
	struct perf_irq_event *ie;
	bool logs = false;

	WRITE_ONCE(pc->counting, false);
	for_each_irq_event(ie, pc) {
		struct perf_irq_tally *tally = perf_irq_close(pc, ie);

		if (unlikely(perf_irq_has_detail(ie))) {
			ie->call_ended = false;
			logs |= tally && perf_irq_finish_detail(ie, tally, call, ret);
		}
	}
	if (unlikely(logs))
		perf_irq_log(pc, call);

	WRITE_ONCE(pc->call, call->outer);
	if (unlikely(call->outer))
		perf_irq_resume(pc, call->outer);
}

/* The caller has set @call's key and name, and goes on with perf_irq_start(). */
void perf_irq_enter(struct perf_irq_cpu *pc, struct perf_irq_call *call)
{
	lockdep_assert_irqs_disabled();
	perf_irq_increment(&pc->seen[PERF_IRQ_KIND(lower_32_bits(call->key))]);
	__perf_irq_enter(pc, call, PERF_IRQ_NEW);
}

/* Follows perf_irq_stop(), perhaps on another CPU than @call began on. */
void perf_irq_leave(struct perf_irq_cpu *pc, struct perf_irq_call *call, irqreturn_t ret)
{
	lockdep_assert_irqs_disabled();
	__perf_irq_leave(pc, call, ret);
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
	perf_irq_increment(&pc->switches);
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
	perf_irq_increment(&pc->seen[PERF_IRQ_KIND_HARD]);

	__perf_irq_enter(pc, &call, place ? PERF_IRQ_NEXT_ON_LINE : PERF_IRQ_NEW);
	ret = perf_irq_bracket(pc, action->handler, irq, dev_id);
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

/*
 * A task can call a hard handler, through generic_handle_irq_safe(). An oops
 * there kills only that task, so end the calls before its stack is reused.
 */
static int perf_irq_die(struct notifier_block *block, unsigned long reason, void *args)
{
	struct perf_irq_cpu *pc;

	if (reason != DIE_OOPS || !in_task())
		return NOTIFY_DONE;

	guard(irqsave)();
	pc = this_cpu_ptr(&perf_irq_cpu);
	while (pc->call && !perf_irq_is_interruptible(pc->call)) {
		perf_irq_stop(pc);
		perf_irq_leave(pc, pc->call, IRQ_NONE);
	}
	return NOTIFY_DONE;
}

static int __init perf_irq_init(void)
{
	/* It comes after any debugger, which can let the handler go on. */
	static struct notifier_block block = { .notifier_call = perf_irq_die, .priority = INT_MIN };

	return register_die_notifier(&block);
}
core_initcall(perf_irq_init);

/* Takes an empty handler of IRQ 0 through the hooks, with @pc in place of the CPU's state. */
void perf_irq_call_empty(struct perf_irq_cpu *pc)
{
	static struct irqaction empty = { .handler = perf_irq_empty_handler };
	struct irqaction *action = &empty;

	OPTIMIZER_HIDE_VAR(action);
	perf_irq_measure(pc, 0, NULL, action, 0);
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
 * follow ->open. ->counting is set across both reads of the counter, so samples
 * take in a little more of the hooks than counts do.
 */
bool perf_irq_in_handler(struct perf_event *event)
{
	struct perf_irq_event *ie = event->irq;
	struct perf_irq_call *call;

	if (!ie->by_interrupt)
		return READ_ONCE(ie->open) && this_cpu_read(perf_irq_cpu.counting);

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
