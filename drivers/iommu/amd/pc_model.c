// SPDX-License-Identifier: GPL-2.0
/*
 * A model of the AMD IOMMU's counter registers, for testing their driver and
 * its users where the hardware is missing.
 *
 * The fields are those of AMD's register headers (IOMMU_L2MMIO0_* in
 * nbio_7_0_sh_mask.h). Power-gating is as the comments of the perf driver
 * describe it: while a counter's source is 0, its other registers drop writes
 * and read as 0. They keep what they held.
 *
 * amd_iommu_pc_model.iommus=2x4,2x4 on the command line makes two IOMMUs with
 * two banks of four counters. They take the place of the real ones' counters.
 * A line written to /sys/module/amd_iommu_pc_model/parameters/traffic is
 *
 *	VERB IOMMU DEVID SOURCE NUMBER [DOMID PASID]
 *
 * where VERB is "rate" for so many events a second from now on, "burst" for so
 * many at once, or "race" for so many right after the next read of a counter.
 * The other parameters beside it are:
 *
 * reset	Writing 1 clears every counter, source and filter, as a suspend
 *		does: amd_iommu_resume() restores none of them.
 * wake_us	A counter stays gated for this long after its source has changed
 *		from 0, and counts nothing meanwhile. Hardware has taken up to
 *		100 ms, see commit 6778ff5b21bd.
 * mask_ignores	A 1 in a filter's mask ignores that bit, where by default it
 *		compares it. Which of these the hardware does is unconfirmed.
 *		Change it only while no counter runs.
 */

#include <linux/bitfield.h>
#include <linux/io.h>
#include <linux/math64.h>
#include <linux/moduleparam.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>

#include "pc_model.h"

#undef MODULE_PARAM_PREFIX
#define MODULE_PARAM_PREFIX "amd_iommu_pc_model."

#define MAX_MODELS	8
#define MAX_FLOWS	512
#define COUNTER_MASK	GENMASK_ULL(47, 0)

#define OFFSET_BANK	GENMASK(17, 12)
#define OFFSET_COUNTER	GENMASK(11, 8)
#define OFFSET_REG	GENMASK(7, 3)
#define OFFSET_HIGH	BIT(2)

#define SOURCE		GENMASK_ULL(7, 0)
#define MATCH_VALUE	GENMASK_ULL(15, 0)
#define MATCH_ENABLE	BIT_ULL(31)
#define MATCH_MASK	GENMASK_ULL(47, 32)

enum { REG_COUNT, REG_SOURCE, REG_PASID, REG_DOMID, REG_DEVID, REG_REPORT, NR_REGS };

/* One kind of event from one requester. */
struct flow {
	u16	devid, domid, pasid;
	u8	source;
	/* Up to @since; from then on they come at @rate. */
	u64	events;
	u64	since;
	u64	rate;
};

struct counter {
	u64	regs[NR_REGS];
	/* The matching events that regs[REG_COUNT] has taken in. */
	u64	seen;
	/* When it leaves power-gating, or 0 if it is not about to. */
	u64	wakes_at;
};

struct model {
	struct amd_iommu	iommu;
	struct flow		flows[MAX_FLOWS];
	unsigned int		nr_flows;
	struct flow		*racing;
	u64			racing_events;
	struct counter		counters[];
};

static struct model *models[MAX_MODELS];
static unsigned int nr_models;
static DEFINE_RAW_SPINLOCK(model_lock);

static char *shapes[MAX_MODELS];
static unsigned int nr_shapes;
module_param_array_named(iommus, shapes, charp, &nr_shapes, 0444);

static unsigned int wake_us;
module_param(wake_us, uint, 0644);

static bool mask_ignores;
module_param(mask_ignores, bool, 0644);

static u64 events_of(const struct flow *flow, u64 now)
{
	return flow->events + mul_u64_u64_div_u64(now - flow->since, flow->rate, NSEC_PER_SEC);
}

static bool matches(u64 reg, u16 id)
{
	u16 compared = FIELD_GET(MATCH_MASK, mask_ignores ? ~reg : reg);

	return !(reg & MATCH_ENABLE) || !((id ^ FIELD_GET(MATCH_VALUE, reg)) & compared);
}

static u64 matching_events(const struct model *model, const struct counter *counter, u64 now)
{
	const u64 *regs = counter->regs;
	const struct flow *flow;
	u64 sum = 0;

	for (flow = model->flows; flow < model->flows + model->nr_flows; flow++) {
		if (flow->source == FIELD_GET(SOURCE, regs[REG_SOURCE]) &&
		    matches(regs[REG_DEVID], flow->devid) &&
		    matches(regs[REG_DOMID], flow->domid) && matches(regs[REG_PASID], flow->pasid))
			sum += events_of(flow, now);
	}

	return sum;
}

static unsigned int nr_counters(const struct model *model)
{
	return model->iommu.max_banks * model->iommu.max_counters;
}

/*
 * Lets the counters whose delay is over count from its end. A flow cannot tell
 * its past once it has changed, so this comes before every such change.
 */
static void wake_counters(struct model *model, u64 now)
{
	struct counter *counter;

	for (counter = model->counters; counter < model->counters + nr_counters(model); counter++) {
		if (counter->wakes_at && counter->wakes_at <= now) {
			counter->seen = matching_events(model, counter, counter->wakes_at);
			counter->wakes_at = 0;
		}
	}
}

static bool has_source(const struct counter *counter)
{
	return FIELD_GET(SOURCE, counter->regs[REG_SOURCE]);
}

static struct model *model_of(struct amd_iommu *iommu)
{
	return nr_models ? container_of(iommu, struct model, iommu) : NULL;
}

/* @value is NULL for a read. A model's registers lie at address 0. */
static u32 model_access(struct model *model, unsigned long offset, const u32 *value)
{
	unsigned int bank = FIELD_GET(OFFSET_BANK, offset), reg = FIELD_GET(OFFSET_REG, offset);
	unsigned int index = FIELD_GET(OFFSET_COUNTER, offset);
	unsigned int shift = offset & OFFSET_HIGH ? 32 : 0;
	u64 delay = (u64)READ_ONCE(wake_us) * NSEC_PER_USEC;
	struct counter *counter;
	unsigned long flags;
	bool had_source;
	u64 now, events;
	u32 old = 0;

	if (WARN_ONCE(bank >= model->iommu.max_banks || index >= model->iommu.max_counters ||
		      reg >= NR_REGS, "no counter register at %#lx\n", offset))
		return 0;

	raw_spin_lock_irqsave(&model_lock, flags);
	counter = &model->counters[bank * model->iommu.max_counters + index];
	now = ktime_get_mono_fast_ns();
	wake_counters(model, now);
	had_source = has_source(counter);
	if (had_source && !counter->wakes_at) {
		events = matching_events(model, counter, now);
		counter->regs[REG_COUNT] += events - counter->seen;
		counter->regs[REG_COUNT] &= COUNTER_MASK;
		counter->seen = events;
	} else if (reg != REG_SOURCE) {
		goto unlock;
	}

	old = counter->regs[reg] >> shift;
	if (value) {
		counter->regs[reg] ^= (u64)(old ^ *value) << shift;
		counter->seen = matching_events(model, counter, now);
		if (!has_source(counter))
			counter->wakes_at = 0;
		else if (!had_source && delay)
			counter->wakes_at = now + delay;
	}

	if (!value && reg == REG_COUNT && model->racing) {
		model->racing->events += model->racing_events;
		model->racing = NULL;
	}
unlock:
	raw_spin_unlock_irqrestore(&model_lock, flags);

	return old;
}

u32 amd_iommu_pc_model_readl(struct amd_iommu *iommu, void __iomem *addr)
{
	struct model *model = model_of(iommu);

	return model ? model_access(model, (__force unsigned long)addr, NULL) : readl(addr);
}

void amd_iommu_pc_model_writel(struct amd_iommu *iommu, u32 value, void __iomem *addr)
{
	struct model *model = model_of(iommu);

	if (model)
		model_access(model, (__force unsigned long)addr, &value);
	else
		writel(value, addr);
}

struct amd_iommu *amd_iommu_pc_model_get(unsigned int idx)
{
	return idx < nr_models ? &models[idx]->iommu : NULL;
}

/* The first call makes them. */
unsigned int amd_iommu_pc_model_count(void)
{
	unsigned int banks, counters;
	struct model *model;

	for (; nr_models < nr_shapes; nr_models++) {
		/* As many as the configuration register has room for. */
		if (sscanf(shapes[nr_models], "%ux%u", &banks, &counters) != 2 ||
		    banks > 63 || counters > 15)
			break;
		model = kvzalloc(struct_size(model, counters, banks * counters), GFP_KERNEL);
		if (!model)
			break;
		model->iommu.max_banks = banks;
		model->iommu.max_counters = counters;
		models[nr_models] = model;
	}
	WARN(nr_models < nr_shapes, "cannot model an IOMMU of \"%s\"\n", shapes[nr_models]);
	nr_shapes = nr_models;

	return nr_models;
}

static struct flow *find_flow(struct model *model, const struct flow *like)
{
	struct flow *flow;

	for (flow = model->flows; flow < model->flows + model->nr_flows; flow++) {
		if (flow->devid == like->devid && flow->domid == like->domid &&
		    flow->pasid == like->pasid && flow->source == like->source)
			return flow;
	}
	if (model->nr_flows == MAX_FLOWS)
		return NULL;

	model->nr_flows++;
	*flow = *like;
	return flow;
}

static int set_traffic(const char *line, const struct kernel_param *kp)
{
	struct flow like = { }, *flow;
	struct model *model;
	unsigned long flags;
	unsigned int idx;
	char verb[8];
	u64 number, now;
	int err = 0;

	if (sscanf(line, "%7s %u %hi %hhi %llu %hi %hi", verb, &idx, &like.devid, &like.source,
		   &number, &like.domid, &like.pasid) < 5 || !like.source)
		return -EINVAL;
	if (idx >= nr_models)
		return -ENODEV;

	raw_spin_lock_irqsave(&model_lock, flags);
	model = models[idx];
	now = ktime_get_mono_fast_ns();
	wake_counters(model, now);
	flow = find_flow(model, &like);
	if (!flow) {
		err = -ENOSPC;
	} else if (!strcmp(verb, "rate") && number <= U32_MAX) {
		flow->events = events_of(flow, now);
		flow->since = now;
		flow->rate = number;
	} else if (!strcmp(verb, "burst")) {
		flow->events += number;
	} else if (!strcmp(verb, "race")) {
		model->racing = flow;
		model->racing_events = number;
	} else {
		err = -EINVAL;
	}
	raw_spin_unlock_irqrestore(&model_lock, flags);

	return err;
}

module_param_call(traffic, set_traffic, NULL, NULL, 0200);

static int set_reset(const char *text, const struct kernel_param *kp)
{
	unsigned long flags;
	unsigned int idx;
	bool reset;
	int err;

	err = kstrtobool(text, &reset);
	if (err || !reset)
		return err;

	raw_spin_lock_irqsave(&model_lock, flags);
	for (idx = 0; idx < nr_models; idx++)
		memset(models[idx]->counters, 0, nr_counters(models[idx]) * sizeof(struct counter));
	raw_spin_unlock_irqrestore(&model_lock, flags);

	return 0;
}

module_param_call(reset, set_reset, NULL, NULL, 0200);
