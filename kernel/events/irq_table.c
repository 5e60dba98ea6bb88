// SPDX-License-Identifier: GPL-2.0
/*
 * The sources that an IRQ-bound event has selected, and their rows. Everything
 * is allocated beforehand, since rows are handed out from interrupt context.
 *
 * Only the event's CPU writes a row, but a reader does not interrupt that CPU,
 * which may be isolated. It gets each figure whole, though not all of them as
 * of one instant.
 */

#include <linux/hash.h>
#include <linux/log2.h>
#include <linux/slab.h>

#include "irq_internal.h"

/* More than the vectors of an x86 CPU. */
#define DEFAULT_ROWS_FOR_ALL	256
/* With detail, for each source. */
#define DEFAULT_HANDLERS	4

/* The slot that holds @key, or else the empty one that would. */
static struct perf_irq_slot *perf_irq_slot(struct perf_irq_table *table, u64 key)
{
	u32 i = hash_32(lower_32_bits(key) + upper_32_bits(key) * 0x10001, table->bits);

	while (table->slots[i].key != key && table->slots[i].key != PERF_IRQ_NO_KEY)
		i = (i + 1) & (BIT(table->bits) - 1);

	return &table->slots[i];
}

static struct perf_irq_tally *perf_irq_row_at(struct perf_irq_table *table, unsigned int index)
{
	return table->rows + index * perf_irq_tally_size(table->flags);
}

bool perf_irq_table_has(struct perf_irq_table *table, u32 source)
{
	return (table->whole_kinds & BIT(PERF_IRQ_KIND(source))) ||
	       perf_irq_slot(table, source)->key == source;
}

static noinline struct perf_irq_tally *
perf_irq_new_row(struct perf_irq_table *table, struct perf_irq_slot *slot, u64 key,
		 const char *name)
{
	unsigned int index = min(table->nr_rows, table->max_rows);
	struct perf_irq_tally *tally = perf_irq_row_at(table, index);

	if (index == table->max_rows) {
		tally->row.source = PERF_IRQ_OTHER;
	} else {
		tally->row.source = lower_32_bits(key);
		if (table->flags & PERF_IRQ_SELECT_DETAIL) {
			perf_irq_detail(tally)->handler = upper_32_bits(key);
			strscpy(perf_irq_detail(tally)->name, name ?: "");
		}
		slot->key = key;
		slot->tally = tally;
	}

	/* Pairs with __perf_irq_read_rows(). */
	smp_store_release(&table->nr_rows, index + 1);
	return tally;
}

/* The row to charge for @key, or NULL if its source is not selected. */
struct perf_irq_tally *perf_irq_table_row(struct perf_irq_table *table, u64 key, const char *name)
{
	struct perf_irq_slot *slot = perf_irq_slot(table, key);
	u32 source = lower_32_bits(key);

	if (likely(slot->tally))
		return slot->tally;

	/* A selected source has the slot of its first handler. */
	if (slot->key != key && !(table->whole_kinds & BIT(PERF_IRQ_KIND(source))) &&
	    (key == source || !perf_irq_table_has(table, source)))
		return NULL;

	return perf_irq_new_row(table, slot, key, name);
}

/* On the event's CPU. What says whose a row is stays, as do its estimates. */
void perf_irq_table_reset(struct perf_irq_table *table)
{
	unsigned int i;

	for (i = 0; i < table->nr_rows; i++) {
		struct perf_irq_tally *tally = perf_irq_row_at(table, i);
		struct perf_irq_tally_detail *detail = perf_irq_detail(tally);

		tally->row = (struct perf_irq_row) { .source = tally->row.source };
		tally->fixed = 0;
		tally->fixed_error = 0;
		if (table->flags & PERF_IRQ_SELECT_DETAIL)
			memset_startat(detail, 0, claimed);
		if (table->flags & PERF_IRQ_SELECT_FINE)
			memset(perf_irq_fine(tally), 0, sizeof(struct perf_irq_tally_fine));
	}
}

/* A 32-bit kernel reads the rows on their own CPU. */
static u64 perf_irq_take_max(u64 *max)
{
#if BITS_PER_LONG == 64
	return xchg(max, 0);
#else
	u64 old = *max;

	*max = 0;
	return old;
#endif
}

static void perf_irq_copy_largest(struct perf_irq_tally_fine *to, struct perf_irq_tally_fine *from)
{
	unsigned int changes;

	do {
		changes = raw_read_seqcount_begin(&from->changes);
		memcpy(to->largest, from->largest, sizeof(to->largest));
	} while (read_seqcount_retry(&from->changes, changes));
}

/* Copies the first @nr rows. With @reset_max, their extremes start afresh. */
void perf_irq_table_copy(struct perf_irq_table *table, unsigned int nr, void *to, bool reset_max)
{
	size_t size = perf_irq_tally_size(table->flags);
	unsigned int i, word;

	for (i = 0; i < nr; i++) {
		struct perf_irq_tally *from = perf_irq_row_at(table, i), *copy = to + i * size;

		for (word = 0; word < size / sizeof(long); word++)
			((long *)copy)[word] = READ_ONCE(((long *)from)[word]);

		if (reset_max && (table->flags & PERF_IRQ_SELECT_DETAIL)) {
			struct perf_irq_tally_detail *detail = perf_irq_detail(from);

			perf_irq_detail(copy)->max = perf_irq_take_max(&detail->max);
			perf_irq_detail(copy)->max_wait_ns =
				perf_irq_take_max(&detail->max_wait_ns);
		}
		if (table->flags & PERF_IRQ_SELECT_FINE) {
			struct perf_irq_tally_fine *fine = perf_irq_fine(from);

			perf_irq_copy_largest(perf_irq_fine(copy), fine);
			if (reset_max)
				perf_irq_fine(copy)->inverted_min =
					perf_irq_take_max(&fine->inverted_min);
		}
	}
}

/* Turns a copy of a row, from a table with @flags, into what user space gets. */
void perf_irq_tally_export(struct perf_irq_tally *tally, u32 flags, struct perf_irq_detail *to)
{
	struct perf_irq_tally_detail *detail = perf_irq_detail(tally);
	struct perf_irq_tally_fine *fine = perf_irq_fine(tally);

	memset(to, 0, sizeof(*to));
	to->row = tally->row;
	/* A call may have begun between the copying of the two. */
	to->row.missed = min(to->row.missed, to->row.calls);
	to->fixed = tally->fixed >> PERF_IRQ_FRACTION_BITS;
	to->fixed_error = tally->fixed_error >> PERF_IRQ_FRACTION_BITS;

	if (flags & PERF_IRQ_SELECT_DETAIL) {
		to->handler = detail->handler;
		to->claimed = detail->claimed;
		to->max = detail->max;
		to->waits = detail->waits;
		to->wait_ns = detail->wait_ns;
		to->max_wait_ns = detail->max_wait_ns;
		to->logged = detail->logged;
		memcpy(to->name, detail->name, sizeof(to->name));
		memcpy(to->buckets, detail->buckets, sizeof(to->buckets));
	}
	if (flags & PERF_IRQ_SELECT_FINE) {
		to->min = ~fine->inverted_min;
		memcpy(to->largest, fine->largest, sizeof(to->largest));
		memcpy(to->fine, fine->buckets, sizeof(to->fine));
	}
}

static u32 perf_irq_canonical(u32 source)
{
	return source == PERF_IRQ_ALL ? PERF_IRQ_SOURCE(PERF_IRQ_KIND_HARD, PERF_IRQ_ANY) : source;
}

static int perf_irq_check_source(u32 source)
{
	if (PERF_IRQ_KIND(source) != PERF_IRQ_KIND_HARD)
		return IS_ENABLED(CONFIG_PERF_IRQ_SOURCES) ?
		       perf_irq_sources_check(source) : -EINVAL;

	return source == PERF_IRQ_ANY ? 0 : irq_check_measurable(source);
}

struct perf_irq_table *perf_irq_table_alloc(int cpu, const u32 *sources, unsigned int nr,
					    unsigned int max_rows, u32 flags)
{
	struct perf_irq_table *table, head = { .flags = flags };
	bool detail = flags & PERF_IRQ_SELECT_DETAIL;
	unsigned int i, listed = 0, keys;
	size_t size;
	int err;

	for (i = 0; i < nr; i++) {
		u32 source = perf_irq_canonical(sources[i]);

		err = perf_irq_check_source(source);
		if (err)
			return ERR_PTR(err);
		head.kinds |= BIT(PERF_IRQ_KIND(source));
		if (PERF_IRQ_NUMBER(source) == PERF_IRQ_ANY)
			head.whole_kinds |= BIT(PERF_IRQ_KIND(source));
		else
			listed++;
	}

	head.max_rows = max_rows ?: head.whole_kinds ? DEFAULT_ROWS_FOR_ALL :
			detail ? min(nr * DEFAULT_HANDLERS, PERF_IRQ_MAX_ROWS) : nr;
	keys = listed + (head.whole_kinds || detail ? head.max_rows : 0);
	head.bits = order_base_2(2 * keys);

	size = ALIGN(struct_size(table, slots, BIT(head.bits)), sizeof(u64));
	table = kvzalloc_node(size + (head.max_rows + 1) * perf_irq_tally_size(flags),
			      GFP_KERNEL_ACCOUNT, cpu_to_node(cpu));
	if (!table)
		return ERR_PTR(-ENOMEM);

	*table = head;
	table->rows = (void *)table + size;
	for (i = 0; i < BIT(table->bits); i++)
		table->slots[i].key = PERF_IRQ_NO_KEY;
	for (i = 0; i < nr; i++) {
		if (PERF_IRQ_NUMBER(sources[i]) != PERF_IRQ_ANY)
			perf_irq_slot(table, sources[i])->key = sources[i];
	}

	return table;
}
