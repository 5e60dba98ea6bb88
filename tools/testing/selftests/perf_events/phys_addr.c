// SPDX-License-Identifier: GPL-2.0
/*
 * PERF_SAMPLE_PHYS_ADDR agrees with pagemap, and with the addresses that the
 * physgen module (CONFIG_PHYSGEN) knows. The tests need root.
 */
#define _GNU_SOURCE

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>

#include <linux/physgen.h>

#include "helpers.h"

#define KB		1024UL
#define MB		(1024 * KB)
#define RING_PAGES	(1 + 16)
#define THP		"/sys/kernel/mm/transparent_hugepage"

struct sample {
	__u64 addr, phys;
	/* With PERF_SAMPLE_DATA_PAGE_SIZE. */
	__u64 page_size;
};

static struct perf_event_attr with_addresses(struct perf_event_attr attr)
{
	attr.sample_period = 1;
	attr.sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_PHYS_ADDR;
	return attr;
}

static bool next_sample(struct perf_event_mmap_page *ring, struct sample *sample)
{
	struct record record;

	if (!next_record(ring, &record))
		return false;

	MUST(record.header.type == PERF_RECORD_SAMPLE);
	memcpy(sample, record.words, record.header.size - sizeof(record.header));
	return true;
}

/* The ring lives on after its descriptor is closed, and so does the event. */
static struct perf_event_mmap_page *open_ring(struct perf_event_attr attr, int pid, int cpu)
{
	int fd = try_open(with_addresses(attr), pid, cpu, -1, 0);
	struct perf_event_mmap_page *ring;

	MUST(fd >= 0);
	ring = map_event(fd, RING_PAGES);
	close(fd);
	return ring;
}

static void close_ring(struct perf_event_mmap_page *ring)
{
	MUST(!munmap(ring, RING_PAGES * getpagesize()));
}

static __u64 true_phys(const void *addr)
{
	int fd = open("/proc/self/pagemap", O_RDONLY);
	__u64 entry, page = getpagesize();

	MUST(pread(fd, &entry, sizeof(entry), (uintptr_t)addr / page * sizeof(entry)) > 0);
	close(fd);
	/* Bit 63 is "present", and the frame is below bit 55. */
	MUST(entry >> 63);
	return (entry & ((1ULL << 55) - 1)) * page + (uintptr_t)addr % page;
}

static char *map(size_t size, int flags, int fd)
{
	void *base = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);

	MUST(base != MAP_FAILED);
	return base;
}

static char *map_anonymous(size_t size)
{
	return map(size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

static char *align_up(char *addr, size_t size)
{
	return addr + (size - (uintptr_t)addr % size) % size;
}

static __u64 load(const void *addr)
{
	return __atomic_load_n((const __u64 *)addr, __ATOMIC_RELAXED);
}

/* What a watchpoint says of one read. Some fire before the access, so fault the page in first. */
static struct sample watch_a_read(const void *addr)
{
	struct perf_event_attr attr = watchpoint((uintptr_t)addr);
	struct perf_event_mmap_page *ring;
	struct sample sample;

	attr.bp_type = HW_BREAKPOINT_RW;
	attr.sample_type = PERF_SAMPLE_DATA_PAGE_SIZE;
	load(addr);
	ring = open_ring(attr, 0, -1);
	load(addr);
	MUST(next_sample(ring, &sample) && sample.addr == (uintptr_t)addr);
	close_ring(ring);
	return sample;
}

/* Tries words near the start, the middle and the end of what has to be one page of @size. */
static bool agrees_with_pagemap(const char *page, size_t size)
{
	const size_t offsets[] = { 8, size / 2 + 0x458, size - 8 };
	bool agrees = true;
	int i;

	for (i = 0; i < ARRAY_SIZE(offsets); i++) {
		const char *word = page + offsets[i];
		struct sample sample = watch_a_read(word);

		if (sample.phys != true_phys(word) || sample.page_size != size) {
			fprintf(TH_LOG_STREAM, "# %p is %#llx (size %#llx), not %#llx (%#zx)\n",
				word, sample.phys, sample.page_size, true_phys(word), size);
			agrees = false;
		}
	}
	return agrees;
}

static const char *missing_watchpoints(void)
{
	static __u64 word;

	if (geteuid())
		return "not root";
	return open_error(watchpoint((uintptr_t)&word), 0, -1, 0) ? "no watchpoints" : NULL;
}

/* A test may change one setting, and it is put back. */
struct setting {
	char path[128], before[32];
};

FIXTURE(user) {
	struct setting setting;
};

FIXTURE_SETUP(user)
{
	if (missing_watchpoints())
		SKIP(return, "%s", missing_watchpoints());
}

FIXTURE_TEARDOWN_PARENT(user)
{
	if (*self->setting.path)
		write_text(self->setting.path, self->setting.before);
}

/* False if there is no such file, or it does not take @value. */
static bool change_setting(struct setting *setting, const char *path, const char *value)
{
	const char *line = read_line("%s", path);
	int fd = open(path, O_WRONLY);
	bool taken = write(fd, value, strlen(value)) > 0;

	close(fd);
	if (taken) {
		/* The file is a number, or a list with the choice in brackets. */
		if (strchr(line, '['))
			line = strchr(line, '[') + 1;
		MUST(sscanf(line, "%31[^]]", setting->before) == 1);
		snprintf(setting->path, sizeof(setting->path), "%s", path);
	}
	return taken;
}

TEST_F(user, needs_the_privilege_of_a_kernel_event)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);

	attr.exclude_kernel = 1;
	ASSERT_TRUE(change_setting(&self->setting, PARANOID, "2"));
	EXPECT_EQ(0, error_as_nobody(attr, 0, 0));
	EXPECT_EQ(EACCES, error_as_nobody(with_addresses(attr), 0, 0));
	write_text(PARANOID, "1");
	EXPECT_EQ(0, error_as_nobody(with_addresses(attr), 0, 0));
}

TEST_F(user, faults_on_two_views_of_a_file)
{
	const size_t pages = 64, page = getpagesize();
	int fd = memfd_create("shared", 0), found = 0, i;
	struct perf_event_mmap_page *ring;
	struct sample sample;
	char *views[2];

	ASSERT_EQ(0, ftruncate(fd, pages * page));
	views[0] = map(pages * page, MAP_SHARED, fd);
	views[1] = map(pages * page, MAP_SHARED, fd);
	ring = open_ring(event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN), 0, -1);
	for (i = 0; i < 2 * pages; i++)
		views[i % 2][i / 2 * page + i] = 1;

	while (next_sample(ring, &sample)) {
		for (i = 0; i < 2; i++) {
			size_t offset = sample.addr - (uintptr_t)views[i];

			if (offset < pages * page) {
				ASSERT_EQ(true_phys(views[!i] + offset), sample.phys);
				found++;
			}
		}
	}
	EXPECT_EQ(2 * pages, found);
}

TEST_F(user, an_anonymous_page)
{
	char *page = map_anonymous(getpagesize());

	*page = 1;
	EXPECT_TRUE(agrees_with_pagemap(page, getpagesize()));
}

TEST_F(user, the_zero_page)
{
	char *one = map_anonymous(getpagesize()), *other = map_anonymous(getpagesize());

	EXPECT_TRUE(agrees_with_pagemap(one, getpagesize()));
	load(other);
	EXPECT_EQ(true_phys(other), true_phys(one));
}

static void check_thp(struct __test_metadata *_metadata, struct setting *setting, size_t size,
		      bool written)
{
	char *page = align_up(map_anonymous(2 * size), size), path[128];

	snprintf(path, sizeof(path), THP "/hugepages-%zukB/enabled", size / KB);
	if (!change_setting(setting, path, "madvise") || madvise(page, size, MADV_HUGEPAGE))
		SKIP(return, "no huge pages of this size");

	if (written)
		*page = 1;
	if (watch_a_read(page).page_size != size)
		SKIP(return, "got no huge page of this size");
	EXPECT_TRUE(agrees_with_pagemap(page, size));
}

TEST_F(user, a_transparent_huge_page)
{
	check_thp(_metadata, &self->setting, 2 * MB, true);
}

TEST_F(user, the_huge_zero_page)
{
	check_thp(_metadata, &self->setting, 2 * MB, false);
}

TEST_F(user, a_folio_of_contiguous_ptes)
{
	check_thp(_metadata, &self->setting, 64 * KB, true);
}

static void check_hugetlb(struct __test_metadata *_metadata, struct setting *setting, size_t size)
{
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | MAP_POPULATE;
	char path[128], *page;

	snprintf(path, sizeof(path), "/sys/kernel/mm/hugepages/hugepages-%zukB/nr_hugepages",
		 size / KB);
	if (!atoi(read_line("%s", path)))
		change_setting(setting, path, "1");

	page = mmap(NULL, size, PROT_READ | PROT_WRITE,
		    flags | __builtin_ctzl(size) << MAP_HUGE_SHIFT, -1, 0);
	if (page == MAP_FAILED)
		SKIP(return, "no huge pages of this size");
	EXPECT_TRUE(agrees_with_pagemap(page, size));
	munmap(page, size);
}

TEST_F(user, hugetlb_of_contiguous_ptes)
{
	check_hugetlb(_metadata, &self->setting, 64 * KB);
}

TEST_F(user, hugetlb_of_one_pmd)
{
	check_hugetlb(_metadata, &self->setting, 2 * MB);
}

TEST_F(user, hugetlb_of_contiguous_pmds)
{
	check_hugetlb(_metadata, &self->setting, 32 * MB);
}

static sigjmp_buf after_the_fault;

static void leave_the_fault(int signal)
{
	siglongjmp(after_the_fault, 1);
}

/* What page-faults says of a read that ends in SIGSEGV; 0 also if it says nothing. */
static __u64 phys_of_a_bad_read(const void *addr)
{
	struct perf_event_mmap_page *ring;
	struct sample sample;

	ring = open_ring(event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS), 0, -1);
	signal(SIGSEGV, leave_the_fault);
	if (!sigsetjmp(after_the_fault, 1)) {
		load(addr);
		abort();
	}
	signal(SIGSEGV, SIG_DFL);

	while (next_sample(ring, &sample)) {
		if (sample.addr == (uintptr_t)addr)
			return sample.phys;
	}
	return 0;
}

/* NUMA balancing uses the same entries, in which x86 keeps the frame inverted. */
TEST_F(user, prot_none_keeps_its_frame)
{
	char *small = map_anonymous(getpagesize()), *huge = align_up(map_anonymous(4 * MB), 2 * MB);
	__u64 expected;

	*small = 1;
	expected = true_phys(small + 8);
	ASSERT_EQ(0, mprotect(small, getpagesize(), PROT_NONE));
	EXPECT_EQ(expected, phys_of_a_bad_read(small + 8));

	madvise(huge, 2 * MB, MADV_HUGEPAGE);
	huge[MB] = 1;
	expected = true_phys(huge + MB + 8);
	ASSERT_EQ(0, mprotect(huge, 2 * MB, PROT_NONE));
	EXPECT_EQ(expected, phys_of_a_bad_read(huge + MB + 8));
}

/* An event to which physgen writes samples of any address. */
struct output {
	int gen, fd;
	struct perf_event_mmap_page *ring;
};

static struct output open_output(int gen, int cpu)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT);
	struct output output = { .gen = gen, .fd = open_plain(with_addresses(attr), cpu, -1) };

	output.ring = map_event(output.fd, RING_PAGES);
	return output;
}

/* 0, or the errno. */
static int make_samples(struct output output, __u64 addr, __u32 context, __u32 count)
{
	struct physgen_sample request = {
		.addr = addr, .event_fd = output.fd, .context = context, .count = count
	};

	return ioctl_error(output.gen, PHYSGEN_IOC_SAMPLE, &request);
}

static struct physgen_word word_ioctl(int gen, unsigned long request, __u32 kind, __u32 writes)
{
	struct physgen_word word = { .kind = kind, .writes = writes };

	MUST(!ioctl(gen, request, &word));
	return word;
}

static struct physgen_word find_word(int gen, __u32 kind)
{
	return word_ioctl(gen, PHYSGEN_IOC_WORD, kind, 0);
}

FIXTURE(physgen) {
	int gen;
	struct output output;
};

FIXTURE_SETUP(physgen)
{
	self->gen = open("/dev/physgen", O_RDWR);
	if (missing_watchpoints() || self->gen < 0)
		SKIP(return, "%s", missing_watchpoints() ?: "physgen is not loaded");
	run_on(0);
	self->output = open_output(self->gen, 0);
}

FIXTURE_TEARDOWN(physgen)
{
	close(self->gen);
}

static __u64 translate_in(struct output output, __u32 context, __u64 addr)
{
	struct sample sample;

	MUST(!make_samples(output, addr, context, 1));
	MUST(next_sample(output.ring, &sample) && sample.addr == addr);
	return sample.phys;
}

static __u64 translate(struct output output, __u64 addr)
{
	return translate_in(output, PHYSGEN_IN_TASK, addr);
}

static void check_word(struct __test_metadata *_metadata, int gen, __u32 kind)
{
	struct physgen_word word = find_word(gen, kind);
	/* arm64 has no per-task watchpoints on the kernel's memory. */
	struct perf_event_mmap_page *ring = open_ring(watchpoint(word.virt), -1, 0);
	struct sample sample;
	int samples;

	word_ioctl(gen, PHYSGEN_IOC_WORD, kind, 3);
	for (samples = 0; next_sample(ring, &sample); samples++) {
		ASSERT_EQ(word.virt, sample.addr);
		ASSERT_EQ(word.phys, sample.phys);
	}
	/* arm64 traps before the store, and again if an interrupt comes before it is stepped. */
	EXPECT_LE(3, samples);
}

TEST_F(physgen, the_kernel_image)
{
	check_word(_metadata, self->gen, PHYSGEN_IMAGE);
}

TEST_F(physgen, a_module)
{
	check_word(_metadata, self->gen, PHYSGEN_MODULE);
}

TEST_F(physgen, kmalloc)
{
	check_word(_metadata, self->gen, PHYSGEN_KMALLOC);
}

TEST_F(physgen, vmalloc)
{
	check_word(_metadata, self->gen, PHYSGEN_VMALLOC);
}

TEST_F(physgen, a_huge_vmap)
{
	check_word(_metadata, self->gen, PHYSGEN_HUGE_VMAP);
}

TEST_F(physgen, a_pfn_mapping)
{
	char *block = map(PHYSGEN_BLOCK_SIZE, MAP_SHARED, self->gen);
	struct physgen_word word = word_ioctl(self->gen, PHYSGEN_IOC_WORD, PHYSGEN_HUGE_VMAP, 43);

	/* The last value written, so it is the same memory. */
	ASSERT_EQ(42, load(block + PHYSGEN_BLOCK_OFFSET));
	EXPECT_EQ(word.phys, watch_a_read(block + PHYSGEN_BLOCK_OFFSET).phys);
}

TEST_F(physgen, a_tagged_address)
{
	__u64 word = 1, tagged = (uintptr_t)&word | 0x2aULL << 56;

#ifndef __aarch64__
	SKIP(return, "no tags by default");
#endif
	ASSERT_EQ(1, load((void *)(uintptr_t)tagged));
	EXPECT_EQ(true_phys(&word), translate(self->output, tagged));
}

TEST_F(physgen, what_is_not_mapped_is_0)
{
	struct physgen_word old = find_word(self->gen, PHYSGEN_VMALLOC);
	char *page = map_anonymous(getpagesize());

	EXPECT_EQ(0, translate(self->output, (uintptr_t)page + 8));
	*page = 1;
	EXPECT_EQ(true_phys(page + 8), translate(self->output, (uintptr_t)page + 8));

	/* Page tables are not indexed by this bit, so these would alias. */
	EXPECT_EQ(0, translate(self->output, (uintptr_t)page ^ 1ULL << 54));
	EXPECT_EQ(0, translate(self->output, old.virt ^ 1ULL << 54));

	ASSERT_EQ(0, munmap(page, getpagesize()));
	EXPECT_EQ(0, translate(self->output, (uintptr_t)page + 8));
	word_ioctl(self->gen, PHYSGEN_IOC_RENEW, PHYSGEN_VMALLOC, 0);
	EXPECT_EQ(0, translate(self->output, old.virt));
	EXPECT_EQ(0, translate(self->output, -1));
}

/* Any translation keeps the offset in the page. Mostly, this must not crash. */
TEST_F(physgen, any_address_is_safe)
{
	int kind, bit, i;

	for (kind = 0; kind < PHYSGEN_KINDS; kind++) {
		__u64 near = find_word(self->gen, kind).virt;

		for (bit = 12; bit < 64; bit++) {
			for (i = -2; i <= 2; i++) {
				__u64 addr = near + ((__u64)i << bit);
				__u64 phys = translate(self->output, addr);

				ASSERT_TRUE(!phys || (phys ^ addr) % (4 * KB) == 0);
			}
		}
	}
}

TEST_F(physgen, a_fault_from_user_mode_translates_no_kernel_address)
{
	__u64 virt = find_word(self->gen, PHYSGEN_VMALLOC).virt;

	EXPECT_EQ(0, phys_of_a_bad_read((void *)(uintptr_t)virt));
}

TEST_F(physgen, in_a_kernel_thread)
{
	struct physgen_word word = find_word(self->gen, PHYSGEN_VMALLOC);

	/* The thread has borrowed our page tables, but the address is not its own. */
	EXPECT_EQ(0, translate_in(self->output, PHYSGEN_IN_KTHREAD, (uintptr_t)&word));
	EXPECT_EQ(word.phys, translate_in(self->output, PHYSGEN_IN_KTHREAD, word.virt));
}

static bool has_nmis(struct output output)
{
	struct sample sample;

	return make_samples(output, 0, PHYSGEN_IN_NMI, 1) != EOPNOTSUPP &&
	       next_sample(output.ring, &sample);
}

TEST_F(physgen, in_an_nmi)
{
	__u32 kind;

	if (!has_nmis(self->output))
		SKIP(return, "no NMIs");

	for (kind = 0; kind < PHYSGEN_KINDS; kind++) {
		struct physgen_word word = find_word(self->gen, kind);

		EXPECT_EQ(word.phys, translate_in(self->output, PHYSGEN_IN_NMI, word.virt));
	}
	EXPECT_EQ(true_phys(&kind), translate_in(self->output, PHYSGEN_IN_NMI, (uintptr_t)&kind));
}

#define MAX_ROUNDS	20000

/*
 * A thread on CPU 1 maps and unmaps a word in rounds, and notes where it was.
 * Meanwhile, every sample must give 0 or a place where that address has been.
 */
struct race {
	int gen;
	struct physgen_word (*round)(int gen);
	struct physgen_word *history;
	unsigned int rounds;
	bool stop;
};

FIXTURE(race) {
	struct race race;
	struct limits limits;
};

FIXTURE_SETUP(race)
{
	self->race.gen = open("/dev/physgen", O_RDWR);
	if (self->race.gen < 0 || !has_second_cpu())
		SKIP(return, "%s", self->race.gen < 0 ? "physgen is not loaded" : "one CPU");
	run_on(0);
	self->race.history = calloc(MAX_ROUNDS, sizeof(*self->race.history));
	self->limits = lift_limits();
}

FIXTURE_TEARDOWN_PARENT(race)
{
	set_limits(self->limits);
}

static void *churn(void *arg)
{
	struct race *race = arg;

	run_on(1);
	while (!__atomic_load_n(&race->stop, __ATOMIC_RELAXED)) {
		if (race->rounds < MAX_ROUNDS) {
			race->history[race->rounds] = race->round(race->gen);
			__atomic_store_n(&race->rounds, race->rounds + 1, __ATOMIC_RELEASE);
		}
	}
	return NULL;
}

static bool has_been(struct race *race, struct sample sample)
{
	unsigned int i;

	for (i = race->rounds; i--;) {
		if (race->history[i].virt == sample.addr && race->history[i].phys == sample.phys)
			return true;
	}
	return false;
}

static void run_race(struct __test_metadata *_metadata, struct race *race, __u32 context,
		     struct physgen_word (*round)(int gen))
{
	/* From another CPU the walk runs beside the change, and from an NMI inside it. */
	const int cpu = context == PHYSGEN_IN_NMI;
	const bool stalled = context == PHYSGEN_IN_STALLED_TASK;
	const unsigned int batch = stalled ? 1000 : 50, least_rounds = 50;
	const unsigned int least_samples = cpu ? 200 : stalled ? 20000 : 2000;
	struct output here = open_output(race->gen, 0), output = open_output(race->gen, cpu);
	unsigned int rounds = 0, samples = 0, zeroes = 0, nr_seen = 0, i;
	struct sample sample, *seen = NULL;
	pthread_t thread;

	if (context != PHYSGEN_IN_TASK && !has_nmis(here))
		SKIP(return, "no NMIs");
	if (stalled && make_samples(here, 0, context, 0) == EOPNOTSUPP)
		SKIP(return, "TLB flushes are IPIs, and wait for the walk");

	/* A walk that always gives up would pass the rest. */
	race->round = round;
	race->history[race->rounds++] = round(race->gen);
	ASSERT_EQ(0, make_samples(here, race->history->virt, PHYSGEN_IN_TASK, 1));
	ASSERT_TRUE(next_sample(here.ring, &sample));
	ASSERT_EQ(race->history->phys, sample.phys);

	ASSERT_EQ(0, pthread_create(&thread, NULL, churn, race));
	while (samples < least_samples || rounds < least_rounds) {
		rounds = __atomic_load_n(&race->rounds, __ATOMIC_ACQUIRE);
		MUST(!make_samples(output, race->history[rounds - 1].virt, context, batch));

		/* The round in progress is not in the history yet, so judge them later. */
		for (; next_sample(output.ring, &sample); samples++) {
			zeroes += !sample.phys;
			if (!sample.phys || (nr_seen && sample.addr == seen[nr_seen - 1].addr &&
					     sample.phys == seen[nr_seen - 1].phys))
				continue;
			seen = reallocarray(seen, nr_seen + 1, sizeof(*seen));
			seen[nr_seen++] = sample;
		}
	}
	__atomic_store_n(&race->stop, true, __ATOMIC_RELAXED);
	pthread_join(thread, NULL);

	TH_LOG("%u rounds; %u of %u samples were 0", race->rounds, zeroes, samples);
	for (i = 0; i < nr_seen; i++) {
		ASSERT_TRUE(has_been(race, seen[i]))
			TH_LOG("%#llx was never at %#llx", seen[i].addr, seen[i].phys);
	}
}

/* Alone in its part of the address space, so that munmap() frees tables of several levels. */
static struct physgen_word munmap_round(int gen)
{
	const size_t page = getpagesize(), offset = PHYSGEN_BLOCK_OFFSET % page;
	struct physgen_word word = find_word(gen, PHYSGEN_HUGE_VMAP);
	char *addr = (char *)(uintptr_t)(1ULL << 37);
	static bool mapped;

	MUST(!mapped || !munmap(addr, page));
	MUST(mmap(addr, page, PROT_READ, MAP_SHARED | MAP_FIXED_NOREPLACE, gen,
		  PHYSGEN_BLOCK_OFFSET - offset) == addr);
	mapped = true;
	word.virt = (uintptr_t)addr + offset;
	return word;
}

static struct physgen_word vfree_round(int gen)
{
	return word_ioctl(gen, PHYSGEN_IOC_RENEW, PHYSGEN_VMALLOC, 0);
}

static struct physgen_word huge_vmap_round(int gen)
{
	return word_ioctl(gen, PHYSGEN_IOC_RENEW, PHYSGEN_HUGE_VMAP, 0);
}

TEST_F_TIMEOUT(race, beside_munmap, 300)
{
	run_race(_metadata, &self->race, PHYSGEN_IN_TASK, munmap_round);
}

TEST_F_TIMEOUT(race, beside_vfree, 300)
{
	run_race(_metadata, &self->race, PHYSGEN_IN_TASK, vfree_round);
}

TEST_F_TIMEOUT(race, beside_a_huge_vmap, 300)
{
	run_race(_metadata, &self->race, PHYSGEN_IN_TASK, huge_vmap_round);
}

TEST_F_TIMEOUT(race, a_huge_vmap_inside_the_walk, 300)
{
	run_race(_metadata, &self->race, PHYSGEN_IN_STALLED_TASK, huge_vmap_round);
}

TEST_F_TIMEOUT(race, an_nmi_inside_munmap, 300)
{
	run_race(_metadata, &self->race, PHYSGEN_IN_NMI, munmap_round);
}

TEST_F_TIMEOUT(race, an_nmi_inside_a_huge_vmap, 300)
{
	run_race(_metadata, &self->race, PHYSGEN_IN_NMI, huge_vmap_round);
}

TEST_HARNESS_MAIN
