// SPDX-License-Identifier: GPL-2.0
/*
 * The AMD IOMMU PMU, on the model of its registers. Boot with
 * amd_iommu_pc_model.iommus=2x4,2x4,2x8,20x4.
 */
#include "helpers.h"

#define PARAMETERS	"/sys/module/amd_iommu_pc_model/parameters/"
#define SHAPES		"2x4,2x4,2x8,20x4"
#define TRANSACTIONS	5
#define ANY		-1
#define DEVICE		0x7f08

static const int counters[] = { 8, 8, 16, 80 };

static struct perf_event_attr transactions(int iommu, int devid)
{
	struct perf_event_attr attr;
	char name[32];

	snprintf(name, sizeof(name), "amd_iommu_%d", iommu);
	attr = named_pmu(name, TRANSACTIONS | (devid == ANY ? 0 : devid << 8));
	attr.config1 = devid == ANY ? 0 : 0xffff;
	return attr;
}

static void traffic_of(const char *verb, int iommu, int devid, __u64 number, int domid, int pasid)
{
	char line[128];

	snprintf(line, sizeof(line), "%s %d %d %d %llu %d %d", verb, iommu, devid, TRANSACTIONS,
		 number, domid, pasid);
	write_text(PARAMETERS "traffic", line);
}

static void traffic(const char *verb, int iommu, int devid, __u64 number)
{
	traffic_of(verb, iommu, devid, number, 0, 0);
}

/* The only read that every version of the driver gets right. */
static __u64 final_value(int fd)
{
	control(fd, PERF_EVENT_IOC_DISABLE);
	return read_value(fd);
}

FIXTURE(iommu) {
};

FIXTURE_SETUP(iommu)
{
	if (geteuid())
		SKIP(return, "not root");
	if (strcmp(read_line(PARAMETERS "iommus"), SHAPES))
		SKIP(return, "no model of IOMMUs " SHAPES);
}

FIXTURE_TEARDOWN_PARENT(iommu)
{
	if (!access(PARAMETERS "wake_us", W_OK))
		write_text(PARAMETERS "wake_us", "0");
}

TEST_F(iommu, repeated_reads)
{
	int fd = open_plain(transactions(0, DEVICE), 0, -1), i;

	for (i = 1; i <= 3; i++) {
		traffic("burst", 0, DEVICE, 100);
		EXPECT_EQ(read_value(fd), 100 * i);
	}
	EXPECT_EQ(final_value(fd), 300);
}

TEST_F(iommu, wrap_around)
{
	int fd = open_plain(transactions(0, DEVICE), 0, -1);
	__u64 before;

	traffic("burst", 0, DEVICE, (1ULL << 48) - 10);
	before = read_value(fd);
	EXPECT_EQ(before, (1ULL << 48) - 10);
	traffic("burst", 0, DEVICE, 5);
	read_value(fd);
	traffic("burst", 0, DEVICE, 20);
	EXPECT_EQ(final_value(fd), before + 25);
}

TEST_F(iommu, a_carry_between_the_halves)
{
	int fd = open_plain(transactions(0, DEVICE), 0, -1);

	traffic("burst", 0, DEVICE, (1ULL << 32) - 10);
	traffic("race", 0, DEVICE, 25);
	EXPECT_EQ(final_value(fd), (1ULL << 32) + 15);
}

static void use_every_counter(struct __test_metadata *_metadata, int iommu)
{
	int fds[80], i;

	for (i = 0; i < counters[iommu]; i++) {
		struct perf_event_attr attr = transactions(iommu, DEVICE + i);

		/* One that finds no counter goes into error, and reads as empty. */
		attr.pinned = 1;
		fds[i] = open_plain(attr, 0, -1);
	}
	for (i = 0; i < counters[iommu]; i++)
		traffic("burst", iommu, DEVICE + i, 1000 + i);
	for (i = 0; i < counters[iommu]; i++) {
		__u64 value = 0;

		control(fds[i], PERF_EVENT_IOC_DISABLE);
		EXPECT_EQ(read(fds[i], &value, sizeof(value)), sizeof(value));
		EXPECT_EQ(value, 1000 + i);
	}
}

TEST_F(iommu, banks_of_four)
{
	use_every_counter(_metadata, 1);
}

TEST_F(iommu, banks_of_eight)
{
	use_every_counter(_metadata, 2);
}

TEST_F(iommu, more_than_64_counters)
{
	use_every_counter(_metadata, 3);
}

TEST_F(iommu, a_group_that_cannot_fit)
{
	int leader = open_plain(transactions(0, ANY), 0, -1), i;

	open_plain(CPU_CLOCK, 0, leader);
	for (i = 1; i < counters[0]; i++)
		open_plain(transactions(0, ANY), 0, leader);
	EXPECT_EQ(try_open(transactions(0, ANY), -1, 0, leader, 0), -EINVAL);

	traffic("burst", 0, DEVICE, 7);
	EXPECT_EQ(final_value(leader), 7);
}

TEST_F(iommu, disabled_siblings_need_no_counter)
{
	struct perf_event_attr disabled = transactions(0, ANY);
	int leader = open_plain(transactions(0, ANY), 0, -1), i;

	disabled.disabled = 1;
	for (i = 0; i < counters[0]; i++)
		ASSERT_LE(0, try_open(disabled, -1, 0, leader, 0));

	traffic("burst", 0, DEVICE, 7);
	EXPECT_EQ(final_value(leader), 7);
}

TEST_F(iommu, the_number_of_counters)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(counters); i++) {
		const char *text = read_line("/sys/bus/event_source/devices/amd_iommu_%d/%s", i,
					     "caps/num_counters");

		EXPECT_EQ(atoi(text), counters[i]);
	}
}

TEST_F(iommu, a_counter_starts_afresh_despite_power_gating)
{
	int i;

	for (i = 0; i < 2; i++) {
		int fd = open_plain(transactions(0, DEVICE), 0, -1);

		traffic("burst", 0, DEVICE, 40);
		control(fd, PERF_EVENT_IOC_DISABLE);
		traffic("burst", 0, DEVICE, 1000);
		control(fd, PERF_EVENT_IOC_ENABLE);
		traffic("burst", 0, DEVICE, 2);
		EXPECT_EQ(final_value(fd), 42);
		close(fd);
	}
}

TEST_F(iommu, a_reset_is_no_wrap)
{
	int fd = open_plain(transactions(0, DEVICE), 0, -1);

	traffic("burst", 0, DEVICE, 100);
	EXPECT_EQ(read_value(fd), 100);
	write_text(PARAMETERS "reset", "1");
	EXPECT_EQ(read_value(fd), 100);

	/* The counter has its source and its filter again. */
	traffic("burst", 0, DEVICE, 7);
	traffic("burst", 0, DEVICE + 1, 1000);
	EXPECT_EQ(final_value(fd), 107);
}

TEST_F(iommu, a_filter_that_is_dropped_after_a_reset)
{
	int fd = open_plain(transactions(0, DEVICE), 0, -1);

	write_text(PARAMETERS "wake_us", "20000");
	write_text(PARAMETERS "reset", "1");
	EXPECT_EQ(read_value(fd), 0);
	usleep(30000);
	traffic("burst", 0, DEVICE + 1, 1000);
	EXPECT_EQ(read_value(fd), 0);
	traffic("burst", 0, DEVICE, 7);
	EXPECT_EQ(final_value(fd), 7);
}

/* Meanwhile it drops writes, so it would wake with the last event's count and filter. */
TEST_F(iommu, a_counter_that_is_slow_to_leave_power_gating)
{
	int fd = open_plain(transactions(0, DEVICE + 1), 0, -1);

	traffic("burst", 0, DEVICE + 1, 5000);
	close(fd);

	write_text(PARAMETERS "wake_us", "100000");
	fd = open_plain(transactions(0, DEVICE), 0, -1);
	traffic("burst", 0, DEVICE, 40);
	control(fd, PERF_EVENT_IOC_DISABLE);
	control(fd, PERF_EVENT_IOC_ENABLE);
	traffic("burst", 0, DEVICE, 2);
	usleep(110000);
	traffic("burst", 0, DEVICE + 1, 1000);
	EXPECT_EQ(final_value(fd), 42);
}

TEST_F(iommu, nothing_else_gates_or_wakes_a_counter)
{
	struct perf_event_attr attr = transactions(0, ANY);

	EXPECT_EQ(open_error(named_pmu("amd_iommu_0", 0), -1, 0, 0), EINVAL);

	/* The core refuses exclude_kernel with EINVAL, but only after the driver has seen it. */
	attr.exclude_kernel = 1;
	if (atoi(read_line(PARANOID)) > 0)
		EXPECT_EQ(error_as_nobody(attr, -1, 0), EACCES);
}

TEST_F(iommu, match_registers)
{
	struct perf_event_attr bus = transactions(0, DEVICE), domain = transactions(0, ANY);
	struct perf_event_attr pasid = domain;
	int fds[6];

	bus.config1 = 0xff00;
	domain.config |= 3ULL << 24;
	domain.config1 = 0xffffULL << 16;
	pasid.config |= 9ULL << 40;
	pasid.config1 = 0xffffULL << 32;
	fds[0] = open_plain(transactions(0, ANY), 0, -1);
	fds[1] = open_plain(transactions(0, 0), 0, -1);
	fds[2] = open_plain(bus, 0, -1);
	fds[3] = open_plain(domain, 0, -1);
	fds[4] = open_plain(pasid, 0, -1);
	fds[5] = open_plain(transactions(1, ANY), 0, -1);

	traffic_of("burst", 0, 0, 1, 0, 0);
	traffic_of("burst", 0, DEVICE, 10, 3, 0);
	traffic_of("burst", 0, DEVICE + 1, 100, 0, 9);
	traffic_of("burst", 1, DEVICE, 1000, 3, 9);
	EXPECT_EQ(final_value(fds[0]), 111);
	EXPECT_EQ(final_value(fds[1]), 1);
	EXPECT_EQ(final_value(fds[2]), 110);
	EXPECT_EQ(final_value(fds[3]), 10);
	EXPECT_EQ(final_value(fds[4]), 100);
	EXPECT_EQ(final_value(fds[5]), 1000);
}

TEST_F(iommu, nine_events_take_turns_on_eight_counters)
{
	struct perf_event_attr attr = transactions(1, DEVICE);
	struct { __u64 value, enabled, running; } got;
	int fds[9], i;

	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	traffic("rate", 1, DEVICE, 1000 * MSEC);
	for (i = 0; i < 9; i++)
		fds[i] = open_plain(attr, 0, -1);
	usleep(500000);
	for (i = 0; i < 9; i++)
		control(fds[i], PERF_EVENT_IOC_DISABLE);
	traffic("rate", 1, DEVICE, 0);

	/* One event a nanosecond, but for the time that a rotation takes. */
	for (i = 0; i < 9; i++) {
		ASSERT_EQ(read(fds[i], &got, sizeof(got)), sizeof(got));
		EXPECT_LT(got.running, got.enabled);
		EXPECT_GT(got.value, got.running / 2);
		EXPECT_LT(got.value, got.running + got.running / 10);
	}
}

TEST_F(iommu, it_only_counts_and_only_for_the_machine)
{
	struct perf_event_attr attr = transactions(0, ANY);

	EXPECT_EQ(open_error(attr, 0, 0, 0), EINVAL);
	EXPECT_EQ(open_error(attr, 0, -1, 0), EINVAL);
	attr.sample_period = 1000;
	EXPECT_EQ(open_error(attr, -1, 0, 0), EINVAL);
}

TEST_HARNESS_MAIN
