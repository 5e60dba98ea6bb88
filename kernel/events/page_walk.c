// SPDX-License-Identifier: GPL-2.0
/*
 * The page sizes and physical addresses of samples, from the page tables alone.
 *
 * A sample can interrupt anything, including the code that is changing the
 * very entries it needs. So the walk takes no lock, never waits or retries,
 * and does not look at the page: it needs no reference, and no struct page.
 * That also rules out ptep_get_lockless(), which on arm64 spins until a whole
 * contiguous block is consistent, and pte_offset_map(), which clears bad entries.
 *
 * An architecture can select HAVE_PERF_PAGE_WALK if
 *  - an entry is one word, and its tables are in the direct map;
 *  - each entry of a contiguous block has its own PFN, and no leaf is above PUD level;
 *  - disabling interrupts keeps the loaded mm's tables, as for fast GUP;
 *  - a kernel table is emptied and unhooked before it is freed;
 *  - init_mm maps all that lies above the start of vmalloc or module space.
 */

#include <linux/kasan.h>
#include <linux/mm.h>
#include <linux/pgtable.h>
#include <linux/ptrace.h>
#include <linux/sched.h>
#include <linux/uaccess.h>

#include <asm/tlb.h>

#include "page_walk.h"

/* Not CONFIG_PGTABLE_LEVELS: a folded level can be loaded too. */
#define PAGE_WALK_LEVELS	5

/**
 * struct page_walk - the entries that a walk has gone through
 * @unstable:	its tables can be freed at any moment
 * @copy:	where the walk has put the last entry
 * @value:	what that was
 * @depth:	how many entries @path has; only an unstable walk keeps them
 * @path:	where each entry is, and what it was
 */
struct page_walk {
	bool			unstable;
	const void		*copy;
	unsigned long		value;
	unsigned int		depth;
	struct {
		const unsigned long	*slot;
		unsigned long		value;
	} path[PAGE_WALK_LEVELS];
};

/*
 * Nothing holds off the freeing of a kernel table: for a huge vmap, arm64 frees
 * one with no IPI and no grace period. So @slot may be in a page that is
 * somebody else's by now, or is not mapped, and its value must not be followed
 * until the entries above are seen to still lead to it: it could point at a
 * device. That takes all of them, as the one right above may be in a freed
 * table too. It misses only a table that is freed and hooked in again at the
 * same place between the two looks.
 */
static bool page_walk_load_unstable(struct page_walk *walk, const unsigned long *slot)
{
	unsigned int level = walk->depth;
	unsigned long above;

	if (copy_from_kernel_nofault(&walk->value, slot, sizeof(*slot)))
		return false;

	while (level--) {
		/* Pairs with the TLB flush between unhooking a table and freeing it. */
		smp_rmb();
		if (copy_from_kernel_nofault(&above, walk->path[level].slot, sizeof(above)) ||
		    above != walk->path[level].value)
			return false;
	}

	walk->path[walk->depth].slot = slot;
	walk->path[walk->depth++].value = walk->value;
	return true;
}

/* Go down a level, and load the entry at @slot into @copy. */
static __always_inline bool page_walk_load(struct page_walk *walk, void *copy, const void *slot)
{
	/*
	 * For a folded level, p*d_offset_lockless() hands back our copy of the
	 * one above or, on arm64, that one's slot.
	 */
	if (slot != walk->copy) {
		if (!walk->unstable)
			walk->value = READ_ONCE(*(const unsigned long *)slot);
		else if (!page_walk_load_unstable(walk, slot))
			return false;
	}

	memcpy(copy, &walk->value, sizeof(walk->value));
	walk->copy = copy;
	return true;
}

static struct perf_page page_walk_found(unsigned long pfn, unsigned long offset, u64 size)
{
	return (struct perf_page) { .phys = PFN_PHYS(pfn) + offset, .size = size };
}

/**
 * perf_walk_page - find what an address is mapped to
 * @mm:		the loaded address space, or init_mm
 * @addr:	the address
 *
 * "Present" takes in PROT_NONE and NUMA-hinting entries, which keep their PFN,
 * and leaves out swap and migration entries, which have none.
 *
 * Context: Interrupts are disabled. Can be an NMI.
 * Return: What @addr was mapped to at some time during the call.
 */
struct perf_page perf_walk_page(struct mm_struct *mm, unsigned long addr)
{
	struct page_walk walk = { .unstable = mm == &init_mm };
	const struct perf_page none = { };
	pgd_t *pgdp, pgd;
	p4d_t *p4dp, p4d;
	pud_t *pudp, pud;
	pmd_t pmd;
	pte_t pte;

	BUILD_BUG_ON(sizeof(pte) != sizeof(walk.value));
	lockdep_assert_irqs_disabled();

	pgdp = pgd_offset(mm, addr);
	if (!page_walk_load(&walk, &pgd, pgdp) || !pgd_present(pgd))
		return none;

	p4dp = p4d_offset_lockless(pgdp, pgd, addr);
	if (!page_walk_load(&walk, &p4d, p4dp) || !p4d_present(p4d))
		return none;

	pudp = pud_offset_lockless(p4dp, p4d, addr);
	if (!page_walk_load(&walk, &pud, pudp) || !pud_present(pud))
		return none;
	if (pud_leaf(pud))
		return page_walk_found(pud_pfn(pud), addr & ~PUD_MASK, pud_leaf_size(pud));

	if (!page_walk_load(&walk, &pmd, pmd_offset_lockless(pudp, pud, addr)) || !pmd_present(pmd))
		return none;
	if (pmd_leaf(pmd))
		return page_walk_found(pmd_pfn(pmd), addr & ~PMD_MASK, pmd_leaf_size(pmd));

	if (!page_walk_load(&walk, &pte, pte_offset_kernel(&pmd, addr)) || !pte_present(pte))
		return none;

	return page_walk_found(pte_pfn(pte), offset_in_page(addr), __pte_leaf_size(pmd, pte));
}

static u64 phys_addr_user(unsigned long addr)
{
	struct mm_struct *mm = current->mm;

	/*
	 * A lazy mm is not this thread's. And while x86 has another mm loaded,
	 * the IPI that precedes the freeing of this one's tables may pass us by.
	 */
	if (!mm || !nmi_uaccess_okay())
		return 0;

	return perf_walk_page(mm, addr).phys;
}

static u64 phys_addr_kernel(unsigned long addr, struct pt_regs *regs)
{
	/* A walk ignores the top bits, so it must not see a non-canonical address. */
	if (addr < VMALLOC_START && addr < MODULES_VADDR)
		return virt_addr_valid((void *)addr) ? __pa(addr) : 0;

	/* A program can fault on any address it likes, and must not learn its translation. */
	if (user_mode(regs))
		return 0;

	return perf_walk_page(&init_mm, addr).phys;
}

/**
 * perf_walk_phys_addr - translate a sample's data address
 * @virt:	the address, in the kernel or the current task, with or without a tag
 * @regs:	the sample's registers
 *
 * Context: Any, including NMI.
 * Return: What @virt was mapped to at some time during the call, or 0.
 */
u64 perf_walk_phys_addr(unsigned long virt, struct pt_regs *regs)
{
	unsigned long user;

	if (!virt)
		return 0;

	guard(irqsave)();

	/* For user addresses only: x86 would mangle a kernel one, and arm64 leave its tag. */
	user = untagged_addr(virt);
	if (user < TASK_SIZE)
		return phys_addr_user(user);

	return phys_addr_kernel((unsigned long)kasan_reset_tag((void *)virt), regs);
}
