// SPDX-License-Identifier: GPL-2.0
/*
 * Sampling IRQ-bound events keep the overflows that land in a selected handler,
 * and the others leave no trace.
 */
#define _GNU_SOURCE

#include <poll.h>
#include <signal.h>

#include "irq_helpers.h"

#define COUNT		100
#define RING_PAGES	(1 + 128)
/* A prime, so that overflows do not keep step with the interrupts. */
#define PERIOD		100003

#define CYCLES		event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES)
/* Hit outside every handler, and inside irqgen's for the IRQ that it demultiplexes. */
#define HANDLER_ENTRY	tracepoint("irq/irq_handler_entry")

/* What sampled() asks for. */
struct sample {
	__u64 ip;
	__u32 cpu, source;
	__u64 period;
	/* PERF_SAMPLE_READ or PERF_SAMPLE_CALLCHAIN, if the test adds one. */
	__u64 more[];
};

static struct perf_event_attr sampled(struct perf_event_attr attr, __u64 period)
{
	attr.sample_period = period;
	attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;
	return attr;
}

/* Valid until the next call. */
static const struct sample *next_sample(struct perf_event_mmap_page *ring)
{
	static union {
		struct record record;
		struct {
			struct perf_event_header header;
			struct sample sample;
		};
	} last;

	while (next_record(ring, &last.record)) {
		if (last.header.type == PERF_RECORD_SAMPLE)
			return &last.sample;
	}
	return NULL;
}

/* Empties the ring. The number of samples, or -1 if one is not from @irq's handler. */
static int samples_from(struct perf_event_mmap_page *ring, __u32 irq)
{
	const struct sample *sample;
	int count = 0, others = 0;

	while ((sample = next_sample(ring))) {
		count++;
		others += sample->source != (PERF_IRQ_IN_HANDLER | irq);
	}
	return others ? -1 : count;
}

struct symbol {
	__u64 start, end;
};

/* From /proc/kallsyms, which is in order. Empty if the name is not there. */
static struct symbol find_symbol(const char *name)
{
	FILE *file = fopen("/proc/kallsyms", "r");
	struct symbol symbol = { };
	char line[512], *rest;

	while (file && symbol.end <= symbol.start && fgets(line, sizeof(line), file)) {
		__u64 address = strtoull(line, &rest, 16);

		line[strcspn(line, "\n")] = '\0';
		if (symbol.start)
			symbol.end = address;
		else if (!strcmp(rest + strlen(" t "), name))
			symbol.start = address;
	}
	if (file)
		fclose(file);
	return symbol;
}

static bool within(struct symbol symbol, __u64 address)
{
	return address >= symbol.start && address < symbol.end;
}

static bool pmu_enters_handlers(void)
{
	return has_pmu() && (find_irq("arm-pmu") < 0 || nmi_irq() >= 0);
}

TEST_F(gen, refuses_to_sample_what_cannot_enter_a_handler)
{
	struct perf_event_attr attr;
	int config;

	for (config = PERF_COUNT_SW_CPU_CLOCK; config <= PERF_COUNT_SW_TASK_CLOCK; config++) {
		attr = sampled(event_attr(PERF_TYPE_SOFTWARE, config), 1000);
		EXPECT_EQ(EOPNOTSUPP, bind_error(attr, self->gen.irq));
		attr.freq = 1;
		EXPECT_EQ(EOPNOTSUPP, bind_error(attr, self->gen.irq));
	}

	attr = sampled(has_pmu() ? CYCLES : HANDLER_ENTRY, PERIOD);
	if (has_pmu())
		EXPECT_EQ(pmu_enters_handlers() ? 0 : EOPNOTSUPP, bind_error(attr, self->gen.irq));
	attr.precise_ip = 1;
	EXPECT_EQ(EOPNOTSUPP, bind_error(attr, self->gen.irq));
	attr.precise_ip = 0;
	attr.exclude_kernel = 1;
	if (attr.config || has_pmu())
		EXPECT_EQ(EOPNOTSUPP, bind_error(attr, self->gen.irq));
}

/* Tracepoints give exact numbers. Each interrupt has one hit inside the handler. */
FIXTURE(hits) {
	struct irqgen gen;
	struct perf_event_attr attr;
};

FIXTURE_SETUP(hits)
{
	self->attr = sampled(HANDLER_ENTRY, 1);
	if (missing_irqgen() || !self->attr.config)
		SKIP(return, "%s", missing_irqgen() ?: "tracefs is not mounted");
	irqgen_open(&self->gen);
	irqgen_setup(&self->gen, IRQGEN_NESTED);
}

FIXTURE_TEARDOWN(hits)
{
	close(self->gen.fd);
}

/* Interrupts whose only hit is outside the handler. */
static void raise_outside(struct irqgen *gen)
{
	irqgen_setup(gen, 0);
	irqgen_raise(gen, COUNT, 0);
	irqgen_setup(gen, IRQGEN_NESTED);
}

TEST_F(hits, only_those_in_the_handler_are_sampled)
{
	int fd = open_bound(self->attr, self->gen.irq, 0, -1);
	struct perf_event_mmap_page *ring = map_event(fd, RING_PAGES);

	raise_outside(&self->gen);
	EXPECT_EQ(0, ring->data_head);
	irqgen_raise(&self->gen, COUNT, 0);
	EXPECT_EQ(COUNT, samples_from(ring, self->gen.irq));
	EXPECT_EQ(COUNT, read_value(fd));
	EXPECT_EQ(COUNT, read_row(fd, self->gen.irq).value);
}

TEST_F(hits, a_breakpoint_samples_too)
{
	struct perf_event_attr attr = sampled(watchpoint(find_symbol("irqgen_handled").start), 1);
	struct perf_event_mmap_page *inside, *outside;

	if (!attr.bp_addr)
		SKIP(return, "kallsyms has no variables");

	/* The outer handler writes it, after the nested one has returned. */
	inside = map_event(open_bound(attr, self->gen.irq, 0, -1), RING_PAGES);
	irqgen_raise(&self->gen, COUNT, 0);
	EXPECT_EQ(COUNT, samples_from(inside, self->gen.irq));

	outside = map_event(open_bound(attr, self->gen.setup.nested_irq, 0, -1), RING_PAGES);
	irqgen_raise(&self->gen, COUNT, 0);
	EXPECT_EQ(0, outside->data_head);
}

TEST_F(hits, the_selection_can_change)
{
	__u32 nested = self->gen.setup.nested_irq;
	int fd = open_bound(self->attr, nested, 0, -1);
	struct perf_event_mmap_page *ring = map_event(fd, RING_PAGES);

	irqgen_raise(&self->gen, COUNT, 0);
	EXPECT_EQ(0, ring->data_head);
	ASSERT_EQ(0, select_sources(fd, &self->gen.irq, 1, 0));
	irqgen_raise(&self->gen, COUNT, 0);
	ASSERT_EQ(0, select_sources(fd, &nested, 1, 0));
	irqgen_raise(&self->gen, COUNT, 0);
	EXPECT_EQ(COUNT, samples_from(ring, self->gen.irq));
}

TEST_F(hits, a_ring_is_shared_with_plain_events)
{
	int owner, fds[2];
	char filter[32];

	snprintf(filter, sizeof(filter), "irq == %u", self->gen.irq);
	self->attr.disabled = 1;
	for (owner = 0; owner < 2; owner++) {
		struct perf_event_mmap_page *ring;
		const struct sample *sample;
		int plain = 0, bound = 0;

		fds[0] = open_plain(self->attr, 0, -1);
		fds[1] = open_bound(self->attr, self->gen.irq, 0, -1);
		ring = map_event(fds[owner], RING_PAGES);
		ASSERT_EQ(0, ioctl(fds[0], PERF_EVENT_IOC_SET_FILTER, filter));
		ASSERT_EQ(0, ioctl(fds[!owner], PERF_EVENT_IOC_SET_OUTPUT, fds[owner]));
		control(fds[0], PERF_EVENT_IOC_ENABLE);
		control(fds[1], PERF_EVENT_IOC_ENABLE);
		irqgen_raise(&self->gen, COUNT, 0);

		while ((sample = next_sample(ring))) {
			plain += sample->source == 0;
			bound += sample->source == (PERF_IRQ_IN_HANDLER | self->gen.irq);
		}
		EXPECT_EQ(COUNT, plain);
		EXPECT_EQ(COUNT, bound);
	}
}

TEST_F(hits, a_sample_after_a_loss_has_its_source)
{
	const int many = getpagesize() / sizeof(struct sample);
	struct perf_event_mmap_page *ring;
	struct record lost;
	int kept;

	self->attr.sample_id_all = 1;
	ring = map_event(open_bound(self->attr, self->gen.irq, 0, -1), 1 + 1);
	irqgen_raise(&self->gen, many, 0);
	kept = samples_from(ring, self->gen.irq);
	irqgen_raise(&self->gen, 1, 0);

	/* The id, the number lost, and a sample_id with CPU 0 and no source. */
	ASSERT_TRUE(next_record(ring, &lost));
	EXPECT_EQ(PERF_RECORD_LOST, lost.header.type);
	EXPECT_EQ(many - kept, lost.words[1]);
	EXPECT_EQ(0, lost.words[2]);
	EXPECT_EQ(1, samples_from(ring, self->gen.irq));
}

TEST_F(hits, side_band_records_are_not_filtered)
{
	struct perf_event_mmap_page *ring;
	struct record record;

	self->attr.comm = 1;
	ring = map_event(open_bound(self->attr, self->gen.irq, 0, -1), RING_PAGES);
	write_text("/proc/self/comm", "renamed");
	do {
		ASSERT_TRUE(next_record(ring, &record));
	} while (record.header.type != PERF_RECORD_COMM ||
		 strcmp((char *)&record.words[1], "renamed"));
}

TEST_F(hits, sample_read_gives_the_calls_that_have_returned)
{
	struct perf_event_attr attr = self->attr;
	struct perf_event_mmap_page *alone, *group;
	const struct sample *sample;
	int leader, i;

	attr.sample_type |= PERF_SAMPLE_READ;
	alone = map_event(open_bound(attr, self->gen.irq, 0, -1), RING_PAGES);
	attr.read_format = PERF_FORMAT_GROUP;
	leader = open_bound(attr, self->gen.irq, 0, -1);
	open_bound(HANDLER_ENTRY, self->gen.irq, 0, leader);
	group = map_event(leader, RING_PAGES);
	irqgen_raise(&self->gen, COUNT, 0);

	for (i = 0; i < COUNT; i++) {
		sample = next_sample(alone);
		ASSERT_NE(NULL, sample);
		ASSERT_EQ(i, sample->more[0]);
		sample = next_sample(group);
		ASSERT_NE(NULL, sample);
		ASSERT_EQ(2, sample->more[0]);
		ASSERT_EQ(i, sample->more[1]);
		ASSERT_EQ(i, sample->more[2]);
	}
}

TEST_F(hits, dropped_ones_send_no_signal_and_use_no_limit)
{
	struct timespec now = { }, patiently = { .tv_sec = 20 };
	struct pollfd event = { .events = POLLIN };
	struct perf_event_mmap_page *ring;
	sigset_t sigio;

	sigemptyset(&sigio);
	sigaddset(&sigio, SIGIO);
	sigprocmask(SIG_BLOCK, &sigio, NULL);

	self->attr.disabled = 1;
	self->attr.wakeup_events = 1;
	event.fd = open_bound(self->attr, self->gen.irq, 0, -1);
	ring = map_event(event.fd, RING_PAGES);
	ASSERT_EQ(0, fcntl(event.fd, F_SETOWN, getpid()));
	ASSERT_EQ(0, fcntl(event.fd, F_SETFL, O_ASYNC));
	ASSERT_EQ(0, ioctl(event.fd, PERF_EVENT_IOC_REFRESH, 3));

	raise_outside(&self->gen);
	EXPECT_EQ(0, poll(&event, 1, 10));
	EXPECT_EQ(-1, sigtimedwait(&sigio, NULL, &now));

	irqgen_raise(&self->gen, 3, 0);
	EXPECT_EQ(SIGIO, sigtimedwait(&sigio, NULL, &patiently));
	EXPECT_EQ(3, samples_from(ring, self->gen.irq));
}

FIXTURE(pmu) {
	struct irqgen gen;
	struct limits limits;
};

FIXTURE_SETUP(pmu)
{
	if (missing_irqgen())
		SKIP(return, "%s", missing_irqgen());
	if (!pmu_enters_handlers() || !counts_exactly())
		SKIP(return, "no exact counter, or no NMIs");

	irqgen_open(&self->gen);
	self->limits = lift_limits();
}

FIXTURE_TEARDOWN_PARENT(pmu)
{
	set_limits(self->limits);
}

/* As much work outside the handler as inside. */
static void raise_and_spin(struct irqgen *gen)
{
	int i;

	for (i = 0; i < 20; i++) {
		irqgen_raise(gen, COUNT / 20, 5 * LONG_LOOPS);
		spin_ms(5);
	}
}

#define HANDLER_CYCLES	(COUNT * 2ULL * 5 * LONG_LOOPS)

static bool near(__u64 value, __u64 expected, __u64 percent)
{
	if (value * 100 >= expected * (100 - percent) && value * 100 <= expected * (100 + percent))
		return true;

	fprintf(TH_LOG_STREAM, "# %llu is not within %llu%% of %llu\n", value, percent, expected);
	return false;
}

TEST_F(pmu, samples_land_in_the_handler)
{
	struct symbol handler = find_symbol("irqgen_handler");
	struct perf_event_attr attr = sampled(CYCLES, PERIOD);
	int samples = 0, inside = 0, chains = 0, fd, i;
	struct perf_event_mmap_page *ring;
	const struct sample *sample;

	attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
	fd = open_bound(attr, self->gen.irq, 0, -1);
	ring = map_event(fd, RING_PAGES);
	spin_ms(10);
	EXPECT_EQ(0, ring->data_head);
	raise_and_spin(&self->gen);

	while ((sample = next_sample(ring))) {
		ASSERT_EQ(PERF_IRQ_IN_HANDLER | self->gen.irq, sample->source);
		samples++;
		inside += within(handler, sample->ip);
		/* A leaf function may hide its caller, but not the way from the task. */
		for (i = 1; i <= sample->more[0]; i++)
			chains += sample->more[i] == PERF_CONTEXT_USER;
	}
	TH_LOG("%d of %d samples are in the handler's code", inside, samples);
	EXPECT_TRUE(near(samples, HANDLER_CYCLES / PERIOD, 10));
	EXPECT_GE(inside, samples * 95 / 100);
	EXPECT_EQ(samples, chains);
}

TEST_F(pmu, periods_add_up_at_a_frequency)
{
	struct perf_event_attr attr = sampled(CYCLES, 5000);
	struct perf_event_mmap_page *ring;
	const struct sample *sample;
	__u64 sum = 0;

	attr.freq = 1;
	ring = map_event(open_bound(attr, self->gen.irq, 0, -1), RING_PAGES);
	/* The period starts at 1, and takes some ticks to settle. */
	spin_ms(50);
	raise_and_spin(&self->gen);

	while ((sample = next_sample(ring))) {
		ASSERT_EQ(PERF_IRQ_IN_HANDLER | self->gen.irq, sample->source);
		sum += sample->period;
	}
	EXPECT_TRUE(near(sum, HANDLER_CYCLES, 10));
}

TEST_F(pmu, the_innermost_handler_gets_the_sample)
{
	struct irqgen_raise raise = {
		.count = COUNT, .loops = LONG_LOOPS, .nested_loops = 3 * LONG_LOOPS
	};
	struct symbol code = find_symbol("irqgen_nested_handler");
	int fd = open_bound(sampled(CYCLES, PERIOD), self->gen.irq, 0, -1);
	struct perf_event_mmap_page *ring = map_event(fd, RING_PAGES);
	const struct sample *sample;
	int samples = 0;
	__u32 set[2];

	irqgen_setup(&self->gen, IRQGEN_NESTED);
	irqgen_run(&self->gen, raise);
	for (; (sample = next_sample(ring)); samples++)
		ASSERT_FALSE(within(code, sample->ip));
	EXPECT_TRUE(near(samples, COUNT * 2 * LONG_LOOPS / PERIOD, 25));

	/* With one row, the nested IRQ is counted as PERF_IRQ_OTHER, yet named in samples. */
	set[0] = self->gen.irq;
	set[1] = self->gen.setup.nested_irq;
	ASSERT_EQ(0, select_sources(fd, set, 2, 1));
	irqgen_run(&self->gen, raise);
	for (samples = 0; (sample = next_sample(ring));) {
		if (within(code, sample->ip)) {
			ASSERT_EQ(PERF_IRQ_IN_HANDLER | set[1], sample->source);
			samples++;
		}
	}
	EXPECT_TRUE(near(samples, COUNT * 2 * 3 * LONG_LOOPS / PERIOD, 25));
}

/*
 * Each overflow reprograms the counter, and some land in the middle of a hook's
 * read. One that fooled it would add a period to that call, or take one away.
 */
TEST_F(pmu, overflows_do_not_disturb_the_count)
{
	struct perf_event_attr attr = sampled(INSTRUCTIONS, 50021);
	struct { __u64 nr, value, nmis; } now, last = { };
	const __u64 calls = 4, loops = 100;
	__u64 end = now_ns() + 100 * MSEC;
	int fd;

	attr.read_format = PERF_FORMAT_GROUP;
	fd = open_bound(attr, self->gen.irq, 0, -1);
	open_bound(HANDLER_ENTRY, self->gen.irq, 0, fd);

	for (; now_ns() < end; last = now) {
		irqgen_raise(&self->gen, calls, loops);
		ASSERT_EQ(sizeof(now), read(fd, &now, sizeof(now)));
		ASSERT_GE(now.value - last.value, calls * 2 * loops);
		ASSERT_LE(now.value - last.value, (1 + now.nmis - last.nmis) * CALL_SLACK);
	}
	EXPECT_GT(last.nmis, 0);
}

TEST_F(pmu, dropped_overflows_throttle)
{
	int fd = open_bound(sampled(CYCLES, PERIOD), self->gen.irq, 0, -1);
	struct perf_event_mmap_page *ring = map_event(fd, RING_PAGES);
	int throttled = 0, unthrottled = 0;
	struct record record;

	set_limits((struct limits) { "2000", "0" });
	spin_ms(50);
	lift_limits();
	spin_ms(20);
	while (next_record(ring, &record)) {
		ASSERT_NE(PERF_RECORD_SAMPLE, record.header.type);
		throttled += record.header.type == PERF_RECORD_THROTTLE;
		unthrottled += record.header.type == PERF_RECORD_UNTHROTTLE;
	}
	EXPECT_GT(throttled, 0);
	EXPECT_EQ(throttled, unthrottled);
	EXPECT_EQ(0, read_value(fd));

	irqgen_raise(&self->gen, COUNT, LONG_LOOPS);
	EXPECT_TRUE(near(samples_from(ring, self->gen.irq), COUNT * 2 * LONG_LOOPS / PERIOD, 25));
}

/* A program that adds 1 to the one element of @map and lets the sample pass, or -1. */
static int bpf_counter(int map)
{
	struct bpf_insn program[] = {
		{ BPF_LD | BPF_DW | BPF_IMM, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, 0, map },
		{ },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = 1 },
		{ BPF_STX | BPF_DW | BPF_ATOMIC, BPF_REG_1, BPF_REG_0, 0, BPF_ADD },
		{ BPF_JMP | BPF_EXIT },
	};
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_PERF_EVENT;
	attr.insns = (uintptr_t)program;
	attr.insn_cnt = ARRAY_SIZE(program);
	attr.license = (uintptr_t)"GPL";
	return bpf(BPF_PROG_LOAD, &attr);
}

TEST_F(pmu, bpf_sees_only_what_is_kept)
{
	struct perf_event_attr event = sampled(CYCLES, PERIOD);
	struct perf_event_mmap_page *ring;
	int map, program, fd;
	union bpf_attr attr;
	__u64 *runs;

	memset(&attr, 0, sizeof(attr));
	attr.map_type = BPF_MAP_TYPE_ARRAY;
	attr.map_flags = BPF_F_MMAPABLE;
	attr.key_size = sizeof(int);
	attr.value_size = sizeof(*runs);
	attr.max_entries = 1;
	map = bpf(BPF_MAP_CREATE, &attr);
	if (map < 0)
		SKIP(return, "no BPF");
	runs = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, map, 0);
	program = bpf_counter(map);

	fd = open_bound(event, self->gen.irq, 0, -1);
	ring = map_event(fd, RING_PAGES);
	ASSERT_EQ(0, ioctl(fd, PERF_EVENT_IOC_SET_BPF, program));
	spin_ms(10);
	EXPECT_EQ(0, *runs);
	irqgen_raise(&self->gen, COUNT, LONG_LOOPS);
	EXPECT_GT(*runs, 0);
	EXPECT_EQ(*runs, samples_from(ring, self->gen.irq));
}

TEST_HARNESS_MAIN
