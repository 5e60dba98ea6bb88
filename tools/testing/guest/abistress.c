// SPDX-License-Identifier: GPL-2.0
/*
 * abistress SEED STOP-FILE
 *
 * Makes random calls on IRQ-bound events, overhead accounting and physical
 * addresses until STOP-FILE exists. Meanwhile interrupts storm, CPUs come and
 * go, and the interrupts' driver is unbound. Prints how often each kind of
 * call was made, and how often it succeeded.
 */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <linux/hw_breakpoint.h>
#include <linux/irqgen.h>
#include <linux/perf_event.h>
#include <linux/perf_irq.h>
#include <linux/perf_overhead.h>

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))
#define DRIVER			"/sys/bus/pci/drivers/irqgen"
#define PROCESSES		3
/* The threads of a process share these descriptors, and replace them under each other. */
#define FIRST_FD		100
#define SLOTS			12
#define RING_PAGES		2

struct tally {
	unsigned long made, succeeded;
};

static struct {
	bool stop;
	__u32 irq;
	unsigned long interrupts;
	struct tally tallies[32];
} *shared;

static __thread unsigned short seed[3];
static __thread struct perf_event_mmap_page *ring;
static __thread bool is_child;
static unsigned int cpus, tracepoints[3], uncore;
static __u64 kernel_word;
static char device[32];

static unsigned int below(unsigned int limit)
{
	return nrand48(seed) % limit;
}

static bool one_in(unsigned int times)
{
	return !below(times);
}

static void reseed(unsigned int number)
{
	memcpy(&seed[1], &number, sizeof(number));
}

static int any_fd(void)
{
	return FIRST_FD + below(SLOTS);
}

static __u32 any_source(void)
{
	__u32 irq = __atomic_load_n(&shared->irq, __ATOMIC_RELAXED);
	const __u32 sources[] = {
		irq, irq, PERF_IRQ_ALL, below(64), nrand48(seed),
		PERF_IRQ_SOURCE(PERF_IRQ_KIND_SOFTIRQ, below(11)),
		PERF_IRQ_SOURCE(PERF_IRQ_KIND_THREAD, irq),
		PERF_IRQ_SOURCE(PERF_IRQ_KIND_VECTOR, below(11)),
		PERF_IRQ_SOURCE(below(4), PERF_IRQ_ANY),
	};

	return sources[below(ARRAY_SIZE(sources))];
}

static struct perf_event_attr any_attr(void)
{
	const struct perf_event_attr kinds[] = {
		{ .type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_CPU_CYCLES },
		{ .type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_INSTRUCTIONS },
		{ .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK },
		{ .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK },
		{ .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_PAGE_FAULTS_MIN },
		{ .type = PERF_TYPE_TRACEPOINT, .config = tracepoints[below(3)] },
		{ .type = PERF_TYPE_BREAKPOINT, .bp_type = HW_BREAKPOINT_W, .bp_addr = kernel_word,
		  .bp_len = HW_BREAKPOINT_LEN_8 },
		{ .type = uncore },
	};
	unsigned int kind = below(ARRAY_SIZE(kinds));
	struct perf_event_attr attr = kinds[kind];

	attr.size = sizeof(attr);
	attr.read_format = below(PERF_FORMAT_MAX);
	attr.disabled = one_in(4);
	attr.pinned = one_in(16);
	attr.exclude_user = one_in(8);
	attr.remove_on_exec = one_in(8);
	if (one_in(2))
		return attr;

	/* Rarely enough that an emulated CPU has time for something else. */
	attr.sample_period = kind < 4 ? 4000000 + below(20000000) : 1 + below(8);
	if (kind < 4 && one_in(4)) {
		attr.freq = 1;
		attr.sample_freq = 20 + below(200);
	}
	attr.sample_type = nrand48(seed) & (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
					    PERF_SAMPLE_ADDR | PERF_SAMPLE_READ | PERF_SAMPLE_CPU |
					    PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_PHYS_ADDR);
	attr.sample_id_all = one_in(2);
	attr.wakeup_events = below(4);
	attr.mmap = one_in(4);
	attr.task = one_in(4);
	attr.context_switch = one_in(8);
	return attr;
}

static bool install(struct perf_event_attr attr, int pid, int cpu, int group, unsigned long flags)
{
	int fd = syscall(SYS_perf_event_open, &attr, pid, cpu, group, flags);

	return fd >= 0 && dup2(fd, any_fd()) >= 0 && !close(fd);
}

/* A group has one CPU, so favour some. */
static int any_cpu(void)
{
	return below(one_in(2) ? 2 : cpus);
}

static bool open_bound(void)
{
	return install(any_attr(), any_source(), any_cpu(), -1, PERF_FLAG_PID_IRQ);
}

static bool open_plain(void)
{
	struct perf_event_attr attr = any_attr();

	if (one_in(2))
		return install(attr, -1, any_cpu(), -1, 0);

	attr.inherit = one_in(2);
	return install(attr, 0, one_in(2) ? -1 : any_cpu(), -1, 0);
}

static bool join_group(void)
{
	if (one_in(3))
		return install(any_attr(), -1, any_cpu(), any_fd(), 0);

	return install(any_attr(), any_source(), any_cpu(), any_fd(), PERF_FLAG_PID_IRQ);
}

static bool close_event(void)
{
	return !close(any_fd());
}

static bool control(void)
{
	static const unsigned long requests[] = {
		PERF_EVENT_IOC_ENABLE, PERF_EVENT_IOC_ENABLE, PERF_EVENT_IOC_DISABLE,
		PERF_EVENT_IOC_RESET, PERF_EVENT_IOC_REFRESH, PERF_EVENT_IOC_PAUSE_OUTPUT,
	};

	if (one_in(16))
		return !prctl(one_in(2) ? PR_TASK_PERF_EVENTS_DISABLE : PR_TASK_PERF_EVENTS_ENABLE);

	return !ioctl(any_fd(), requests[below(ARRAY_SIZE(requests))], below(2));
}

static bool redirect(void)
{
	return !ioctl(any_fd(), PERF_EVENT_IOC_SET_OUTPUT, any_fd());
}

/* Now and then with a wrong word in the argument, though not in the pointer at its end. */
static bool call(unsigned long request, void *argument, size_t words)
{
	if (one_in(8))
		((__u32 *)argument)[below(words)] = one_in(2) ? below(64) : nrand48(seed);

	return !ioctl(any_fd(), request, argument);
}

static bool select_sources(void)
{
	__u32 sources[64], i;
	struct perf_irq_select select = {
		.size = sizeof(select), .nr_sources = 1 + below(3),
		.flags = below(2 * PERF_IRQ_SELECT_FINE), .threshold = one_in(4) ? below(50000) : 0,
		.max_rows = one_in(2) ? 0 : below(8), .sources = (uintptr_t)sources,
	};

	for (i = 0; i < ARRAY_SIZE(sources); i++)
		sources[i] = any_source();
	return call(PERF_EVENT_IOC_IRQ_SELECT, &select, 4);
}

static bool read_rows(void)
{
	struct perf_irq_detail rows[32];
	struct perf_irq_read request = {
		.size = sizeof(request), .flags = below(2), .nr_rows = below(ARRAY_SIZE(rows)),
		.row_size = sizeof(struct perf_irq_row) + below(sizeof(rows[0]) - 31),
		.rows = (uintptr_t)rows,
	};

	return call(PERF_EVENT_IOC_IRQ_READ, &request, 2);
}

static bool time_hooks(void)
{
	struct perf_irq_cost cost[2] = {
		{ .size = sizeof(cost[0]), .flags = below(2), .kind = below(4) }
	};

	return call(PERF_EVENT_IOC_IRQ_COST, cost, 2);
}

static bool ask_overhead(void)
{
	struct perf_overhead_setup setup = { sizeof(setup), below(PERF_OVERHEAD_LOG_ALL + 1) };

	return call(PERF_EVENT_IOC_OVERHEAD_SETUP, &setup, 2);
}

static bool read_overhead(void)
{
	struct perf_overhead_row rows[8];
	struct perf_overhead_read request = {
		.size = sizeof(request), .nr_rows = below(ARRAY_SIZE(rows)),
		.row_size = sizeof(rows[0]), .rows = (uintptr_t)rows,
	};

	return call(PERF_EVENT_IOC_OVERHEAD_READ, &request, 2);
}

static bool read_event(void)
{
	__u64 words[128];

	return read(any_fd(), words, sizeof(words)) > 0;
}

/* A mapping outlives its descriptor, so this can be what frees an event. */
static bool map_ring(void)
{
	size_t size = (1 + RING_PAGES) * getpagesize();
	void *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, any_fd(), 0);

	if (mapped == MAP_FAILED)
		return false;
	if (ring)
		munmap(ring, size);
	ring = mapped;
	return true;
}

static bool drain_ring(void)
{
	__u64 head;

	if (!ring)
		return false;

	head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
	return __atomic_exchange_n(&ring->data_tail, head, __ATOMIC_RELEASE) != head;
}

static bool touch_memory(void)
{
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);

	*page = 1;
	return !munmap(page, 1);
}

static bool run_on(unsigned int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	return !sched_setaffinity(0, sizeof(set), &set);
}

static bool migrate(void)
{
	return run_on(below(cpus));
}

static void make_a_call(void);

/* The child goes on with the same events, and then exits, executes or is killed. */
static bool fork_child(void)
{
	unsigned int calls = below(8), number = nrand48(seed);
	pid_t child = is_child ? -1 : fork();

	if (!child) {
		is_child = true;
		ring = NULL;
		reseed(number);
		while (calls--)
			make_a_call();
		if (one_in(2))
			execlp("true", "true", NULL);
		_exit(0);
	}
	if (child > 0 && one_in(4))
		kill(child, SIGKILL);
	return child > 0 && waitpid(child, NULL, 0) == child;
}

static bool write_to(const char *text, const char *format, ...)
{
	char path[128];
	va_list args;
	bool done;
	int fd;

	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);

	fd = open(path, O_WRONLY);
	done = write(fd, text, strlen(text)) > 0;
	close(fd);
	return done;
}

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

/* On its own CPU, or each interrupt would wait for QEMU to run another. */
static bool storm(void)
{
	struct irqgen_setup setup = { .flags = below(2 * IRQGEN_INNER_THREAD) };
	struct irqgen_raise raise = {
		.count = 5, .loops = below(2000), .parts = below(IRQGEN_MIGRATE),
		.softirq_loops = below(2000), .thread_loops = below(2000),
	};
	int fd = open("/dev/irqgen", O_RDWR);
	char cpu[] = { '0' + below(cpus), 0 };
	unsigned int bursts = 100;
	double end;
	bool done;

	if (one_in(2)) {
		setup.flags &= IRQGEN_SHARED;
		raise.parts = 0;
		raise.count = 50;
	} else if (one_in(4)) {
		raise.parts |= IRQGEN_MIGRATE;
	}
	done = run_on(cpu[0] - '0') && !ioctl(fd, IRQGEN_IOC_SETUP, &setup);
	if (done) {
		__atomic_store_n(&shared->irq, setup.irq, __ATOMIC_RELAXED);
		write_to(cpu, "/proc/irq/%u/smp_affinity_list", setup.irq);
	}
	/* In bursts, as the driver cannot be unbound during one. */
	for (end = seconds() + 3; done && bursts-- && seconds() < end;) {
		done = !ioctl(fd, IRQGEN_IOC_RAISE, &raise);
		shared->interrupts += done * raise.count;
	}
	close(fd);
	if (!done)
		usleep(20000);
	return done;
}

static bool set_online(unsigned int cpu, const char *state)
{
	return write_to(state, "/sys/devices/system/cpu/cpu%u/online", cpu);
}

static bool hotplug(void)
{
	unsigned int cpu = 1 + below(cpus - 1);
	bool done = set_online(cpu, "0");

	usleep(below(20000));
	return set_online(cpu, "1") && done;
}

static bool rebind(void)
{
	bool done = write_to(device, DRIVER "/unbind");

	usleep(below(10000));
	return write_to(device, DRIVER "/bind") && done;
}

#define ACTION(function, share)	{ #function, function, share }

/* Those with no share have a process of their own. */
static const struct {
	const char *name;
	bool (*run)(void);
	unsigned int share;
} actions[] = {
	ACTION(open_bound, 8), ACTION(open_plain, 4), ACTION(join_group, 8), ACTION(close_event, 1),
	ACTION(control, 10), ACTION(redirect, 4), ACTION(select_sources, 8), ACTION(read_rows, 8),
	ACTION(time_hooks, 1), ACTION(ask_overhead, 5), ACTION(read_overhead, 3),
	ACTION(read_event, 6), ACTION(map_ring, 4), ACTION(drain_ring, 4), ACTION(touch_memory, 2),
	ACTION(migrate, 2), ACTION(fork_child, 1),
	ACTION(storm, 0), ACTION(hotplug, 0), ACTION(rebind, 0),
};

static void perform(unsigned int action)
{
	struct tally *tally = &shared->tallies[action];

	__atomic_fetch_add(&tally->made, 1, __ATOMIC_RELAXED);
	__atomic_fetch_add(&tally->succeeded, actions[action].run(), __ATOMIC_RELAXED);
}

static void make_a_call(void)
{
	unsigned int action;

	do
		action = below(ARRAY_SIZE(actions));
	while (below(10) >= actions[action].share);
	perform(action);
}

static bool goes_on(void)
{
	return !__atomic_load_n(&shared->stop, __ATOMIC_RELAXED);
}

static void *make_calls(void *number)
{
	reseed((uintptr_t)number);
	while (goes_on()) {
		make_a_call();
		/* QEMU runs one CPU at a time, until it idles. An IPI waits for that. */
		if (one_in(8))
			usleep(below(500));
	}
	return NULL;
}

static void run_process(unsigned int action, uintptr_t number)
{
	pthread_t other;

	if (action < ARRAY_SIZE(actions)) {
		reseed(number);
		while (goes_on()) {
			double start = seconds(), rest;

			perform(action);
			/* The other two hold locks that most calls need. */
			rest = actions[action].run == storm ? 0 : 7 * (seconds() - start);
			for (start = seconds(); goes_on() && seconds() < start + MIN(rest, 10);)
				usleep(10000);
		}
		return;
	}
	pthread_create(&other, NULL, make_calls, (void *)number + 1);
	make_calls((void *)number);
	pthread_join(other, NULL);
}

/* The number that the first line of a command's output starts with. */
static __u64 number_from(const char *command, int base)
{
	FILE *output = popen(command, "r");
	char line[128];

	if (!fgets(line, sizeof(line), output)) {
		fprintf(stderr, "abistress: nothing came of: %s\n", command);
		exit(1);
	}
	pclose(output);
	return strtoull(line, NULL, base);
}

static void look_around(void)
{
	struct irqgen_setup setup = { .flags = IRQGEN_PMUS };
	int fd = open("/dev/irqgen", O_RDWR);
	glob_t found;

	if (ioctl(fd, IRQGEN_IOC_SETUP, &setup) || glob(DRIVER "/0000:*", 0, NULL, &found)) {
		perror("abistress: /dev/irqgen");
		exit(1);
	}
	close(fd);
	snprintf(device, sizeof(device), "%s", strrchr(found.gl_pathv[0], '/') + 1);
	cpus = sysconf(_SC_NPROCESSORS_ONLN);
	uncore = number_from("cat /sys/bus/event_source/devices/irqgen_uncore/type", 10);
	kernel_word = number_from("grep ' irqgen_handled$' /proc/kallsyms", 16);
	tracepoints[0] = number_from("cat /sys/kernel/tracing/events/irq/irq_handler_entry/id", 10);
	tracepoints[1] = number_from("cat /sys/kernel/tracing/events/irq/softirq_raise/id", 10);
	tracepoints[2] = number_from("cat /sys/kernel/tracing/events/sched/sched_wakeup/id", 10);
}

int main(int argc, char **argv)
{
	int status, failed = 0;
	unsigned int i;

	if (argc != 3 || sysconf(_SC_NPROCESSORS_ONLN) < 2) {
		fprintf(stderr, "usage: abistress SEED STOP-FILE, on several CPUs\n");
		return 2;
	}
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		      -1, 0);
	look_around();

	for (i = 0; i < ARRAY_SIZE(actions) + PROCESSES; i++) {
		if ((i >= ARRAY_SIZE(actions) || !actions[i].share) && !fork()) {
			run_process(i, 100 * strtoul(argv[1], NULL, 0) + 2 * i);
			_exit(0);
		}
	}
	while (access(argv[2], F_OK))
		usleep(50000);
	__atomic_store_n(&shared->stop, true, __ATOMIC_RELAXED);
	while (wait(&status) > 0)
		failed |= status;

	for (i = 0; i < ARRAY_SIZE(actions); i++)
		printf("%s %lu %lu\n", actions[i].name, shared->tallies[i].made,
		       shared->tallies[i].succeeded);
	printf("interrupts %lu %lu\n", shared->interrupts, shared->interrupts);
	return !!failed;
}
