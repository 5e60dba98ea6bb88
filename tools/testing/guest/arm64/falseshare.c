// SPDX-License-Identifier: GPL-2.0
/*
 * falseshare [--padded] [--processes] [--context] [--stop] WORKERS ROUNDS: up to
 * four threads or processes, dealt out over the CPUs, each increment their own
 * field of one struct. The fields share a cache line, unless they are padded.
 * With --stop they wait for SIGCONT, so that a recorder can attach to them.
 *
 * QEMU has neither SPE nor caches, so each worker describes its own loads and
 * stores to the replay PMU. The code, the addresses, the thread and the time
 * are real. The latency and the data source come from a model, in which a line
 * stays in a CPU's cache until another CPU writes it. The event's filters are
 * obeyed, but not its interval: every access is a sample.
 *
 * Each worker prints "FIELD PID TID CPU VIRTUAL PHYSICAL LOADS STORES PEER",
 * where the last three count the records that were written.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <linux/arm_spe_replay.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define LINE		64
#define MOST_WORKERS	4
#define FRAME_MASK	((1ULL << 55) - 1)

struct statistics {
	alignas(LINE) long requests;
	long replies;
	long errors;
	long retries;
};

struct padded_statistics {
	alignas(LINE) long requests;
	alignas(LINE) long replies;
	alignas(LINE) long errors;
	alignas(LINE) long retries;
};

static struct statistics statistics;
static struct padded_statistics padded_statistics;

/* The terms in the attr's config. */
enum { TS_ENABLE = 0, PA_ENABLE = 1, BRANCH_FILTER = 32, LOAD_FILTER, STORE_FILTER };

enum header {
	END = 0x01, SOURCE = 0x43, LOAD_OR_STORE = 0x49, EVENTS = 0x52, CONTEXT = 0x64,
	TIMESTAMP = 0x71, TOTAL_LATENCY = 0x98, ISSUE_LATENCY, TRANSLATION_LATENCY,
	PC = 0xb0, VIRTUAL = 0xb2, PHYSICAL,
};

enum events {
	RETIRED = 0x2, L1_ACCESS = 0x4, L1_REFILL = 0x8, TLB_ACCESS = 0x10,
	LLC_ACCESS = 0x100, LLC_MISS = 0x200,
};

/* The sources are a Neoverse core's. The latencies are made up. */
static const struct outcome {
	uint8_t source;
	uint16_t latency;
	uint16_t events;
} own_cache = { 0x0, 4, 0 },
	peer_cache = { 0x9, 90, L1_REFILL | LLC_ACCESS },
	memory = { 0xe, 300, L1_REFILL | LLC_ACCESS | LLC_MISS };

struct worker {
	const char *name;
	void (*count)(struct worker *worker);
	long *field;
	pthread_t thread;
	int cpu;
	pid_t tid;
	uint64_t physical;
	/* A bit for each CPU that has the field's line. */
	uint64_t *holders;
	struct arm_spe_replay_setup setup;
	unsigned long loads, stores, from_peers;
};

struct record {
	uint8_t bytes[64];
	size_t size;
};

/* Mapped shared, so that it also serves processes. */
static struct model {
	uint64_t holders[MOST_WORKERS];
	pthread_barrier_t start;
} *model;

static int device, padded, processes, context, stop, workers, cpus;
static long rounds;

static const struct outcome *look_up(struct worker *worker, bool is_store)
{
	uint64_t own = 1ULL << worker->cpu;
	uint64_t before = is_store ? __atomic_exchange_n(worker->holders, own, __ATOMIC_SEQ_CST) :
				     __atomic_fetch_or(worker->holders, own, __ATOMIC_SEQ_CST);

	if (!before)
		return &memory;

	return (is_store ? before == own : before & own) ? &own_cache : &peer_cache;
}

static bool has_term(const struct worker *worker, int term)
{
	return worker->setup.config[0] >> term & 1;
}

static bool passes_filters(const struct worker *worker, bool is_store, uint64_t events,
			   uint64_t latency)
{
	const __u64 *config = worker->setup.config;

	if ((config[0] >> BRANCH_FILTER & 7) &&
	    !has_term(worker, is_store ? STORE_FILTER : LOAD_FILTER))
		return false;

	return (worker->setup.flags & ARM_SPE_REPLAY_USER) && (events & config[1]) == config[1] &&
	       latency >= config[2] && !(events & config[3]);
}

/* Bits 5 and 4 of a header give the size of its payload. */
static void put(struct record *record, enum header header, uint64_t payload)
{
	size_t size = header == END ? 0 : 1 << (header >> 4 & 3);

	record->bytes[record->size++] = header;
	memcpy(record->bytes + record->size, &payload, size);
	record->size += size;
}

static uint64_t read_counter(void)
{
	uint64_t now;

	asm volatile("isb\n\tmrs %0, cntvct_el0" : "=r" (now));
	return now;
}

static void describe(struct worker *worker, uint64_t pc, bool is_store)
{
	const struct outcome *outcome = look_up(worker, is_store);
	uint64_t events = RETIRED | L1_ACCESS | TLB_ACCESS | outcome->events;
	const uint64_t non_secure = 1ULL << 63;
	struct arm_spe_replay_record request = { };
	struct record record = { };

	if (!passes_filters(worker, is_store, events, outcome->latency))
		return;

	put(&record, PC, pc | non_secure);
	if (context && (worker->setup.flags & ARM_SPE_REPLAY_CONTEXT))
		put(&record, CONTEXT, worker->tid);
	put(&record, LOAD_OR_STORE, is_store);
	put(&record, EVENTS, events);
	put(&record, ISSUE_LATENCY, 2);
	put(&record, TOTAL_LATENCY, outcome->latency);
	put(&record, VIRTUAL, (uintptr_t)worker->field);
	put(&record, TRANSLATION_LATENCY, 1);
	if (has_term(worker, PA_ENABLE) && worker->physical)
		put(&record, PHYSICAL, worker->physical | non_secure);
	if (!is_store)
		put(&record, SOURCE, outcome->source);
	put(&record, has_term(worker, TS_ENABLE) ? TIMESTAMP : END, read_counter());

	request.data = (uintptr_t)record.bytes;
	request.size = record.size;
	if (!ioctl(device, ARM_SPE_REPLAY_IOC_WRITE, &request)) {
		worker->stores += is_store;
		worker->loads += !is_store;
		worker->from_peers += !is_store && outcome == &peer_cache;
	} else if (errno != ENODATA) {
		err(1, "cannot write a record");
	}
}

static __always_inline void increment(struct worker *worker)
{
	uint64_t pc;
	long value;

	asm volatile("adr %0, 1f\n1:\tldr %1, %2"
		     : "=&r" (pc), "=r" (value) : "m" (*worker->field));
	describe(worker, pc, false);
	asm volatile("adr %0, 1f\n1:\tstr %2, %1"
		     : "=&r" (pc), "=m" (*worker->field) : "r" (value + 1));
	describe(worker, pc, true);
}

static void count_request(struct worker *worker)
{
	increment(worker);
}

static void count_reply(struct worker *worker)
{
	increment(worker);
}

static void count_error(struct worker *worker)
{
	increment(worker);
}

static void count_retry(struct worker *worker)
{
	increment(worker);
}

/* 0 without CAP_SYS_ADMIN. */
static uint64_t physical_address(void *pointer)
{
	int pagemap = open("/proc/self/pagemap", O_RDONLY);
	uintptr_t address = (uintptr_t)pointer;
	size_t size = getpagesize();
	uint64_t entry;

	if (pread(pagemap, &entry, sizeof(entry), address / size * sizeof(entry)) != sizeof(entry))
		err(1, "pagemap");
	close(pagemap);

	return entry & FRAME_MASK ? (entry & FRAME_MASK) * size + address % size : 0;
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(worker->cpu, &only);
	if (sched_setaffinity(0, sizeof(only), &only))
		err(1, "cannot move to CPU %d", worker->cpu);
	worker->tid = gettid();
	/* Only a write gives the field its final page. */
	__atomic_store_n(worker->field, 0, __ATOMIC_SEQ_CST);
	worker->physical = physical_address(worker->field);

	pthread_barrier_wait(&model->start);
	/* If nobody profiles, the setup stays zero, and no access passes the filters. */
	if (ioctl(device, ARM_SPE_REPLAY_IOC_SETUP, &worker->setup) && errno != ENODATA)
		err(1, "cannot read the event's filters");
	for (long i = 0; i < rounds; i++) {
		worker->count(worker);
		if (workers > cpus)
			sched_yield();
		/* QEMU runs one CPU at a time, and turns to the next at this hint. */
		asm volatile("yield");
	}

	dprintf(STDOUT_FILENO, "%s %d %d %d %p %#lx %lu %lu %lu\n", worker->name, getpid(),
		worker->tid, worker->cpu, worker->field, worker->physical, worker->loads,
		worker->stores, worker->from_peers);
	return NULL;
}

/* Of no file, if @name is NULL. */
static void *map_shared(const char *name, size_t size)
{
	int file = name ? memfd_create(name, 0) : -1;
	void *start;

	if (name && (file < 0 || ftruncate(file, size)))
		err(1, "cannot make the segment");
	start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | (name ? 0 : MAP_ANONYMOUS),
		     file, 0);
	if (start == MAP_FAILED)
		err(1, "mmap");

	return start;
}

static void parse(int argc, char **argv)
{
	const struct option options[] = {
		{ "padded", no_argument, &padded, 1 },
		{ "processes", no_argument, &processes, 1 },
		{ "context", no_argument, &context, 1 },
		{ "stop", no_argument, &stop, 1 },
		{ }
	};
	int last;

	do {
		last = getopt_long(argc, argv, "", options, NULL);
	} while (!last);

	if (last < 0 && argc - optind == 2) {
		workers = atoi(argv[optind]);
		rounds = atol(argv[optind + 1]);
	}
	if (workers < 1 || workers > MOST_WORKERS || rounds < 1)
		errx(2, "usage: falseshare [--padded] [--processes] [--context] [--stop] %s",
		     "1-4 ROUNDS");
}

static void run(struct worker *all)
{
	pthread_barrierattr_t between_processes;
	int status;

	pthread_barrierattr_init(&between_processes);
	pthread_barrierattr_setpshared(&between_processes, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(&model->start, &between_processes, workers + 1);

	for (int i = 0; i < workers; i++) {
		all[i].cpu = i % cpus;
		all[i].holders = &model->holders[padded ? i : 0];
		status = processes ? fork() : -pthread_create(&all[i].thread, NULL, work, &all[i]);
		if (status < 0)
			errx(1, "cannot start a worker");
		if (processes && !status) {
			work(&all[i]);
			exit(0);
		}
	}
	if (stop)
		raise(SIGSTOP);
	pthread_barrier_wait(&model->start);

	for (int i = 0; i < workers; i++) {
		if (processes ? wait(&status) < 0 || status : pthread_join(all[i].thread, NULL))
			errx(1, "a worker failed");
	}
}

int main(int argc, char **argv)
{
	struct padded_statistics *apart = &padded_statistics;
	struct statistics *together = &statistics;

	parse(argc, argv);
	cpus = sysconf(_SC_NPROCESSORS_ONLN);
	device = open("/dev/arm_spe_replay", O_RDWR);
	if (device < 0)
		err(1, "/dev/arm_spe_replay");

	model = map_shared(NULL, sizeof(*model));
	if (processes && padded)
		apart = map_shared("statistics", sizeof(*apart));
	else if (processes)
		together = map_shared("statistics", sizeof(*together));

	run((struct worker[MOST_WORKERS]) {
		{ "requests", count_request, padded ? &apart->requests : &together->requests },
		{ "replies", count_reply, padded ? &apart->replies : &together->replies },
		{ "errors", count_error, padded ? &apart->errors : &together->errors },
		{ "retries", count_retry, padded ? &apart->retries : &together->retries },
	});

	return 0;
}
