// SPDX-License-Identifier: GPL-2.0
/*
 * How IRQ-bound events measure their own hooks, by calling an empty handler.
 *
 * The hooks add to each count whatever lies between the two reads of its
 * counter and is not the handler. That depends on the other events of the CPU,
 * whoever owns them, and on the state of the caches. So it is measured where it
 * arises: just before a real call, with that call's rows open, the reads are
 * made around an empty handler. Such a trial is made when the set of events has
 * changed, and from then on ever more rarely, down to one call in 64.
 *
 * What the hooks cost as a whole is timed only on request.
 */

#include <linux/sched/clock.h>

#include "irq_internal.h"

/* The most calls between two trials of a row are 1 << MAX_INTERVAL_BITS. */
#define MAX_INTERVAL_BITS	6
/* An estimate follows about this many trials. */
#define MAX_TRIALS		16
/* A trial is cut to twice the estimate plus this, which allows for a coarse clock. */
#define MAX_SURPRISE		(64 << PERF_IRQ_FRACTION_BITS)
#define MAX_TRIAL_COUNT		(S32_MAX >> (PERF_IRQ_FRACTION_BITS + 2))

#define TIMED_CALLS		64

irqreturn_t perf_irq_empty_handler(int irq, void *dev_id)
{
	return IRQ_NONE;
}

static irqreturn_t perf_irq_raising_handler(int irq, void *dev_id)
{
	if (perf_irq_sources_enabled())
		perf_irq_raise(NR_SOFTIRQS);
	return IRQ_NONE;
}

/* Reads the open rows' counters around @handler, as the wrapper of @call's kind does. */
static noinline void perf_irq_try(struct perf_irq_cpu *pc, const struct perf_irq_call *call,
				  irq_handler_t handler)
{
	unsigned long flags;

	OPTIMIZER_HIDE_VAR(handler);
	if (!perf_irq_is_interruptible(call)) {
		perf_irq_bracket(pc, handler, 0, NULL);
		return;
	}

	/* Interrupts stay off, at the price of turning them on and off. */
	local_irq_save(flags);
	perf_irq_start(pc);
	local_irq_restore(flags);
	handler(0, NULL);
	local_irq_save(flags);
	perf_irq_stop(pc);
	local_irq_restore(flags);
}

/* Moves @estimate toward @count, which is in fixed point. It has had @trials before. */
static void perf_irq_learn(struct perf_irq_estimate *estimate, int count, int trials)
{
	int mean = estimate->mean, deviation = estimate->deviation;

	if (!trials) {
		*estimate = (struct perf_irq_estimate) { .mean = count };
		return;
	}

	/* The first trial may itself have been the disturbed one. */
	if (trials == 1 && mean > 2 * count + MAX_SURPRISE)
		mean = count;
	count = min(count, 2 * mean + MAX_SURPRISE);
	estimate->mean = mean + (count - mean) / (trials + 1);
	estimate->deviation = deviation + (abs(count - mean) - deviation) / trials;
}

static int perf_irq_trial_count(const struct perf_irq_event *ie)
{
	return min_t(u64, ie->end - ie->start, MAX_TRIAL_COUNT) << PERF_IRQ_FRACTION_BITS;
}

/* One trial serves all the rows that are open. */
static void perf_irq_make_trial(struct perf_irq_cpu *pc, const struct perf_irq_call *call)
{
	struct perf_irq_event *ie;

	perf_irq_try(pc, call, perf_irq_empty_handler);
	for_each_irq_event(ie, pc) {
		struct perf_irq_tally *tally = ie->open;

		if (!tally || !ie->takes_fixed)
			continue;
		if (tally->setup != pc->setup) {
			tally->setup = pc->setup;
			tally->trials = 0;
			tally->raise = (struct perf_irq_estimate) { };
		}
		perf_irq_learn(&tally->bracket, perf_irq_trial_count(ie), tally->trials);
	}

	if (perf_irq_sources_enabled())
		perf_irq_try(pc, call, perf_irq_raising_handler);
	for_each_irq_event(ie, pc) {
		struct perf_irq_tally *tally = ie->open;

		if (!tally || !ie->takes_fixed)
			continue;
		if (perf_irq_sources_enabled())
			perf_irq_learn(&tally->raise,
				       max(perf_irq_trial_count(ie) - (int)tally->bracket.mean, 0),
				       tally->trials);
		tally->countdown = BIT(min_t(int, tally->trials, MAX_INTERVAL_BITS)) - 1;
		tally->trials += tally->trials < MAX_TRIALS;
	}
}

/* Updates the estimates of the rows that are open for @call. With @afresh, some row has none. */
void perf_irq_make_trials(struct perf_irq_cpu *pc, const struct perf_irq_call *call, bool afresh)
{
	perf_irq_make_trial(pc, call);
	/* The call that is about to begin must not rest on one trial alone. */
	if (afresh)
		perf_irq_make_trial(pc, call);
}

/* Returns the source that the empty handler had. */
static u32 perf_irq_call_kind(struct perf_irq_cpu *pc, unsigned int kind)
{
	if (IS_ENABLED(CONFIG_PERF_IRQ_SOURCES) && kind != PERF_IRQ_KIND_HARD)
		return perf_irq_sources_call_empty(pc, kind);

	perf_irq_call_empty(pc);
	return 0;
}

static noinline u64 perf_irq_time_calls(struct perf_irq_cpu *pc, unsigned int kind)
{
	u64 start = local_clock();
	unsigned int i;

	for (i = 0; i < TIMED_CALLS; i++)
		perf_irq_call_kind(pc, kind);

	return local_clock() - start;
}

/*
 * Runs the hooks on copies of their state, so that no count changes. @scratch
 * is a zeroed row with all its parts.
 */
void perf_irq_time_hooks(struct perf_event *event, struct perf_irq_tally *scratch,
			 struct perf_irq_cost *cost)
{
	struct perf_irq_event ie = {
		.event		= event,
		.peek		= event->irq->peek,
		.key_mask	= event->irq->key_mask,
		.flags		= event->irq->flags,
		.last_row	= scratch,
	};
	struct perf_irq_cpu pc = { };
	u64 selected, passed;

	ie.last_key = perf_irq_call_kind(&pc, cost->kind);
	hlist_add_head(&ie.node, &pc.events);

	/* A row that has long been in use has few trials, and few calls among its largest. */
	if (ie.flags & PERF_IRQ_SELECT_OWN)
		perf_irq_call_kind(&pc, cost->kind);
	scratch->trials = MAX_TRIALS;
	perf_irq_fine(scratch)->floor = U64_MAX;

	/* In real use the caches are cold too, so let this one go first. */
	selected = perf_irq_time_calls(&pc, cost->kind);
	ie.last_row = NULL;
	passed = perf_irq_time_calls(&pc, cost->kind);
	INIT_HLIST_HEAD(&pc.events);

	cost->calls = TIMED_CALLS;
	cost->hook_ns = perf_irq_time_calls(&pc, cost->kind);
	cost->event_ns = selected - min(selected, cost->hook_ns);
	cost->passed_ns = passed - min(passed, cost->hook_ns);
}
