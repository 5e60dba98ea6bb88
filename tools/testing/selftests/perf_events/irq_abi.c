// SPDX-License-Identifier: GPL-2.0
/*
 * IRQ-bound events: what is refused, who may open one, and that no way of
 * reading one shows the unfiltered count.
 */
#define _GNU_SOURCE

#include <stddef.h>

#include "irq_helpers.h"

#define NO_SUCH_IRQ	0xfffff0

FIXTURE(abi) {
	char paranoid[16];
};

FIXTURE_SETUP(abi)
{
	if (missing_feature())
		SKIP(return, "%s", missing_feature());
	snprintf(self->paranoid, sizeof(self->paranoid), "%.15s", read_line(PARANOID));
}

FIXTURE_TEARDOWN_PARENT(abi)
{
	write_text(PARANOID, self->paranoid);
}

TEST_F(abi, refuses_tasks_and_cgroups)
{
	struct perf_event_attr inherited = CPU_CLOCK;
	int cgroup = open("/sys/fs/cgroup", O_RDONLY);

	inherited.inherit = 1;
	EXPECT_EQ(0, bind_error(CPU_CLOCK, PERF_IRQ_ALL));
	EXPECT_EQ(EINVAL, open_error(CPU_CLOCK, -1, -1, PERF_FLAG_PID_IRQ));
	EXPECT_EQ(EINVAL, open_error(CPU_CLOCK, getpid(), -1, PERF_FLAG_PID_IRQ));
	EXPECT_EQ(EINVAL, bind_error(inherited, PERF_IRQ_ALL));
	EXPECT_EQ(EINVAL, open_error(CPU_CLOCK, cgroup, 0,
				     PERF_FLAG_PID_IRQ | PERF_FLAG_PID_CGROUP));
}

TEST_F(abi, refuses_what_cannot_be_filtered)
{
	struct perf_event_attr precise = best_event(), aux = best_event();

	precise.precise_ip = 1;
	aux.aux_output = 1;
	EXPECT_EQ(EOPNOTSUPP, bind_error(precise, PERF_IRQ_ALL));
	EXPECT_EQ(EOPNOTSUPP, bind_error(aux, PERF_IRQ_ALL));
	EXPECT_EQ(EOPNOTSUPP, bind_error(event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS),
					 PERF_IRQ_ALL));
}

TEST_F(abi, refuses_unknown_sources)
{
	EXPECT_EQ(ESRCH, bind_error(CPU_CLOCK, NO_SUCH_IRQ));
	EXPECT_EQ(EINVAL, bind_error(CPU_CLOCK, 100 << PERF_IRQ_KIND_SHIFT));
	EXPECT_EQ(EINVAL, bind_error(CPU_CLOCK, PERF_IRQ_OTHER));
}

TEST_F(abi, refuses_nmis)
{
	if (nmi_irq() < 0)
		SKIP(return, "no NMI has an IRQ number");
	EXPECT_EQ(EOPNOTSUPP, bind_error(CPU_CLOCK, nmi_irq()));
}

TEST_F(abi, needs_the_privilege_of_a_cpu_wide_kernel_event)
{
	static const char * const levels[] = { "2", "1", "0", "-1" };
	struct perf_event_attr user_only = CPU_CLOCK;
	int i;

	user_only.exclude_kernel = 1;
	for (i = 0; i < ARRAY_SIZE(levels); i++) {
		int expected = atoi(levels[i]) > 0 ? EACCES : 0;

		write_text(PARANOID, levels[i]);
		EXPECT_EQ(expected, error_as_nobody(CPU_CLOCK, -1, 0));
		EXPECT_EQ(expected, error_as_nobody(CPU_CLOCK, -1, PERF_FLAG_PID_IRQ));
		EXPECT_EQ(expected, error_as_nobody(user_only, -1, PERF_FLAG_PID_IRQ));
		/* Nor can they learn which IRQs exist. */
		EXPECT_EQ(expected ?: ESRCH,
			  error_as_nobody(CPU_CLOCK, NO_SUCH_IRQ, PERF_FLAG_PID_IRQ));
	}
}

TEST_F(abi, other_events_lack_the_ioctls)
{
	int fd = open_plain(CPU_CLOCK, 0, -1);

	EXPECT_EQ(ENOTTY, ioctl_error(fd, PERF_EVENT_IOC_IRQ_SELECT, NULL));
	EXPECT_EQ(ENOTTY, ioctl_error(fd, PERF_EVENT_IOC_IRQ_READ, NULL));
}

TEST_F(abi, select_checks_its_argument)
{
	int fd = open_bound(CPU_CLOCK, PERF_IRQ_ALL, 0, -1);
	__u32 all = PERF_IRQ_ALL;
	struct {
		struct perf_irq_select known;
		__u64 later;
	} arg = { { .size = sizeof(arg), .nr_sources = 1, .sources = (uintptr_t)&all } };

	EXPECT_EQ(0, ioctl_error(fd, PERF_EVENT_IOC_IRQ_SELECT, &arg));
	arg.later = 1;
	EXPECT_EQ(E2BIG, ioctl_error(fd, PERF_EVENT_IOC_IRQ_SELECT, &arg));
	arg.known.size = offsetof(struct perf_irq_select, threshold) - 1;
	EXPECT_EQ(EINVAL, ioctl_error(fd, PERF_EVENT_IOC_IRQ_SELECT, &arg));
	arg.known.size = sizeof(arg.known);
	arg.known.flags = 1U << 31;
	EXPECT_EQ(EINVAL, ioctl_error(fd, PERF_EVENT_IOC_IRQ_SELECT, &arg));

	EXPECT_EQ(EFAULT, ioctl_error(fd, PERF_EVENT_IOC_IRQ_SELECT, NULL));
	EXPECT_EQ(EFAULT, select_sources(fd, NULL, 1, 0));
	EXPECT_EQ(EINVAL, select_sources(fd, &all, 0, 0));
	EXPECT_EQ(E2BIG, select_sources(fd, &all, PERF_IRQ_MAX_ROWS + 1, 0));
	EXPECT_EQ(E2BIG, select_sources(fd, &all, 1, PERF_IRQ_MAX_ROWS + 1));
	EXPECT_EQ(0, select_sources(fd, &all, 1, PERF_IRQ_MAX_ROWS));
}

TEST_F(gen, refuses_uncore_and_aux_pmus)
{
	irqgen_setup(&self->gen, IRQGEN_PMUS);
	EXPECT_EQ(0, open_error(named_pmu("irqgen_uncore", 0), -1, 0, 0));
	EXPECT_EQ(0, open_error(named_pmu("irqgen_aux", 0), -1, 0, 0));
	EXPECT_EQ(EOPNOTSUPP, bind_error(named_pmu("irqgen_uncore", 0), self->gen.irq));
	EXPECT_EQ(EOPNOTSUPP, bind_error(named_pmu("irqgen_aux", 0), self->gen.irq));
}

/* On Intel, each read of a member stops the PMU and resets the metrics. */
TEST_F(gen, refuses_a_topdown_group)
{
	struct perf_event_attr slots, metric;
	int leader;

	irqgen_setup(&self->gen, IRQGEN_PMUS);
	slots = named_pmu("irqgen_core", 0);
	metric = named_pmu("irqgen_core", 1);

	leader = open_bound(slots, self->gen.irq, 0, -1);
	EXPECT_EQ(-EOPNOTSUPP, try_open(metric, self->gen.irq, 0, leader, PERF_FLAG_PID_IRQ));
	EXPECT_EQ(-EOPNOTSUPP, try_open(metric, -1, 0, leader, 0));

	leader = open_plain(slots, 0, -1);
	EXPECT_EQ(-EOPNOTSUPP, try_open(metric, self->gen.irq, 0, leader, PERF_FLAG_PID_IRQ));
	EXPECT_LE(0, try_open(metric, -1, 0, leader, 0));
	EXPECT_LE(0, try_open(slots, self->gen.irq, 0, leader, PERF_FLAG_PID_IRQ));
}

/* A buffered sample would be judged by where the buffer is drained. */
TEST_F(gen, refuses_to_sample_on_a_pmu_that_may_buffer)
{
	__u32 softirqs = PERF_IRQ_SOURCE(PERF_IRQ_KIND_SOFTIRQ, PERF_IRQ_ANY);
	struct perf_event_attr attr;

	irqgen_setup(&self->gen, IRQGEN_PMUS);
	attr = named_pmu("irqgen_core", 0);
	EXPECT_EQ(0, bind_error(attr, self->gen.irq));

	attr.sample_period = 1000;
	EXPECT_EQ(0, open_error(attr, -1, 0, 0));
	EXPECT_EQ(EOPNOTSUPP, bind_error(attr, self->gen.irq));
	EXPECT_EQ(EOPNOTSUPP, bind_error(attr, softirqs));
}

/* Hotplug would move the group, and the bound event with it. */
TEST_F(gen, refuses_a_group_with_an_uncore_event)
{
	struct perf_event_attr uncore;
	int leader;

	irqgen_setup(&self->gen, IRQGEN_PMUS);
	uncore = named_pmu("irqgen_uncore", 0);

	leader = open_plain(uncore, 0, -1);
	EXPECT_EQ(-EOPNOTSUPP, try_open(CPU_CLOCK, self->gen.irq, 0, leader, PERF_FLAG_PID_IRQ));

	leader = open_bound(CPU_CLOCK, self->gen.irq, 0, -1);
	EXPECT_EQ(-EOPNOTSUPP, try_open(uncore, -1, 0, leader, 0));

	leader = open_plain(CPU_CLOCK, 0, -1);
	open_bound(CPU_CLOCK, self->gen.irq, 0, leader);
	EXPECT_EQ(-EOPNOTSUPP, try_open(uncore, -1, 0, leader, 0));

	EXPECT_LE(0, try_open(uncore, -1, 0, open_plain(CPU_CLOCK, 0, -1), 0));
}

TEST_F(gen, refuses_irqs_without_a_hard_handler)
{
	irqgen_setup(&self->gen, IRQGEN_HANDLERLESS);
	EXPECT_EQ(EOPNOTSUPP, bind_error(CPU_CLOCK, self->gen.setup.chained_irq));
	EXPECT_EQ(EOPNOTSUPP, bind_error(CPU_CLOCK, self->gen.setup.thread_irq));
}

TEST_F(gen, a_failed_select_changes_nothing)
{
	int fd = open_bound(CPU_CLOCK, self->gen.irq, 0, -1);
	__u32 sources[] = { self->gen.irq, NO_SUCH_IRQ };

	irqgen_raise(&self->gen, 3, 0);
	EXPECT_EQ(ESRCH, select_sources(fd, sources, 2, 0));
	irqgen_raise(&self->gen, 4, 0);
	EXPECT_EQ(7, read_row(fd, self->gen.irq).calls);
}

TEST_F(gen, read_fits_rows_to_the_caller)
{
	int fd = open_bound(CPU_CLOCK, self->gen.irq, 0, -1);
	struct {
		struct perf_irq_row known;
		__u64 later;
	} row = { .known.reserved = 1, .later = 1 };
	struct perf_irq_read arg = { .size = sizeof(arg), .row_size = sizeof(row) };

	irqgen_raise(&self->gen, 5, 0);
	EXPECT_EQ(ENOSPC, ioctl_error(fd, PERF_EVENT_IOC_IRQ_READ, &arg));
	EXPECT_EQ(1, arg.nr_rows);
	EXPECT_EQ(EFAULT, ioctl_error(fd, PERF_EVENT_IOC_IRQ_READ, &arg));

	arg.rows = (uintptr_t)&row;
	EXPECT_EQ(0, ioctl_error(fd, PERF_EVENT_IOC_IRQ_READ, &arg));
	EXPECT_EQ(sizeof(row), arg.row_size);
	EXPECT_EQ(5, row.known.calls);
	EXPECT_EQ(0, row.known.reserved);
	EXPECT_EQ(0, row.later);

	arg.flags = 1U << 31;
	EXPECT_EQ(EINVAL, ioctl_error(fd, PERF_EVENT_IOC_IRQ_READ, &arg));
	arg.flags = 0;
	arg.row_size = sizeof(row.known) - 1;
	EXPECT_EQ(EINVAL, ioctl_error(fd, PERF_EVENT_IOC_IRQ_READ, &arg));
}

TEST_F(gen, the_mmap_page_is_filtered)
{
	int fd = open_bound(best_event(), self->gen.irq, 0, -1);
	struct perf_event_mmap_page *page = map_event(fd, 1);
	__u64 elapsed;

	spin_ms(20);
	control(fd, PERF_EVENT_IOC_DISABLE);
	control(fd, PERF_EVENT_IOC_ENABLE);
	EXPECT_EQ(0, page->offset);
	EXPECT_EQ(0, page->index);
	EXPECT_EQ(0, (int)page->cap_user_rdpmc);

	elapsed = irqgen_raise(&self->gen, 10, LONG_LOOPS);
	control(fd, PERF_EVENT_IOC_DISABLE);
	EXPECT_TRUE(plausible(page->offset, 10, elapsed));
	EXPECT_EQ(read_value(fd), page->offset);
}

TEST_F(gen, samples_of_its_group_are_filtered)
{
	struct perf_event_attr attr = CPU_CLOCK;
	struct perf_event_mmap_page *page;
	struct {
		struct perf_event_header header;
		__u64 nr, leader, member;
	} *last;
	int leader, member;
	__u64 head;

	attr.sample_period = MSEC;
	attr.sample_type = PERF_SAMPLE_READ;
	attr.read_format = PERF_FORMAT_GROUP;
	attr.disabled = 1;
	leader = open_plain(attr, 0, -1);
	member = open_bound(CPU_CLOCK, self->gen.irq, 0, leader);
	page = map_event(leader, 1 + 64);

	control(leader, PERF_EVENT_IOC_ENABLE);
	irqgen_raise(&self->gen, 10, LONG_LOOPS);
	/* On a loaded host, a guest's timer can be late by any amount. */
	for (head = page->data_head; page->data_head == head;)
		spin_ms(1);
	control(leader, PERF_EVENT_IOC_DISABLE);

	ASSERT_GE(page->data_head, sizeof(*last));
	last = (void *)page + page->data_offset + page->data_head - sizeof(*last);
	ASSERT_EQ(PERF_RECORD_SAMPLE, last->header.type);
	EXPECT_GT(last->member, 0);
	EXPECT_EQ(read_row(member, self->gen.irq).value, last->member);
}

/* A map that holds the event, or -1 without BPF. */
static int bpf_map_of(int event)
{
	union bpf_attr attr;
	int map, cpu = 0;

	memset(&attr, 0, sizeof(attr));
	attr.map_type = BPF_MAP_TYPE_PERF_EVENT_ARRAY;
	attr.key_size = sizeof(cpu);
	attr.value_size = sizeof(event);
	attr.max_entries = 1;
	map = bpf(BPF_MAP_CREATE, &attr);

	memset(&attr, 0, sizeof(attr));
	attr.map_fd = map;
	attr.key = (uintptr_t)&cpu;
	attr.value = (uintptr_t)&event;
	MUST(map < 0 || !bpf(BPF_MAP_UPDATE_ELEM, &attr));
	return map;
}

/* A program that returns the event's value on CPU 0, or -1 without BPF. */
static int bpf_reader(int event)
{
	struct bpf_insn program[] = {
		{ BPF_LD | BPF_DW | BPF_IMM, BPF_REG_1, BPF_PSEUDO_MAP_FD, 0, bpf_map_of(event) },
		{ },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_2 },
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_perf_event_read },
		{ BPF_JMP | BPF_EXIT },
	};
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	attr.insns = (uintptr_t)program;
	attr.insn_cnt = ARRAY_SIZE(program);
	attr.license = (uintptr_t)"GPL";
	return bpf(BPF_PROG_LOAD, &attr);
}

static __u32 bpf_run(int program)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.test.prog_fd = program;
	MUST(!bpf(BPF_PROG_TEST_RUN, &attr));
	return attr.test.retval;
}

TEST_F(gen, bpf_reads_are_filtered)
{
	int fd = open_bound(best_event(), self->gen.irq, 0, -1);
	int program = bpf_reader(fd);
	__u64 elapsed;

	if (program < 0)
		SKIP(return, "no BPF tracing programs");

	spin_ms(20);
	EXPECT_EQ(0, bpf_run(program));
	elapsed = irqgen_raise(&self->gen, 10, LONG_LOOPS);
	EXPECT_TRUE(plausible(bpf_run(program), 10, elapsed));
	EXPECT_EQ(read_value(fd), bpf_run(program));
}

TEST_HARNESS_MAIN
