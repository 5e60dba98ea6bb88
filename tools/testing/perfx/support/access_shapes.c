// SPDX-License-Identifier: GPL-2.0
/*
 * access_shapes SHAPE: print where some data is, and use it until stdin ends.
 * Each line is a name, an address and a size. `stepped` instead stops itself,
 * and then runs through much of the C library.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <regex.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define NODES (1 << 16)

struct node {
	struct node *next;
	long rest[7];
};

static __thread long own_count;
static struct {
	long read, written;
} pair __attribute__((aligned(64)));
static void *volatile sink;

static void tell(const char *name, const void *address, size_t size)
{
	printf("%s %p %zu\n", name, address, size);
	fflush(stdout);
}

static int goes_on(void)
{
	return !poll(&(struct pollfd){ 0, POLLIN }, 1, 0);
}

static int by_text(const void *one, const void *other)
{
	return strcmp(one, other);
}

APART static void *chase(struct node *at, long steps)
{
	while (steps--)
		at = at->next;
	return at;
}

static struct node *make_list(long count)
{
	struct node *nodes = calloc(count, sizeof(*nodes));

	for (long i = 0; i < count; i++)
		nodes[i].next = &nodes[(i * 25173 + 13849) % count];
	return nodes;
}

/* The first label and the first case never run, and fall into those that do. */
APART static long interpret(const char *program, struct node *node)
{
	static const void *const labels[] = { &&unused, &&add, &&choose, &&end };
	long sum = 0;

	goto *labels[(int)*program++];
unused:
	pair.written++;
add:
	sum += node->rest[0];
	goto *labels[(int)*program++];
choose:
	switch (*program++) {
	case 0:
		node = (struct node *)&sink;
		__attribute__((fallthrough));
	case 1:
		node = node->next;
		break;
	case 2:
		sum *= 3;
		break;
	case 3:
		sum ^= 5;
		break;
	case 4:
		sum -= 7;
		break;
	case 5:
		sum >>= 1;
	}
	goto *labels[(int)*program++];
end:
	return sum;
}

static void stepped(void)
{
	struct node *list = make_list(64);
	const char *volatile program = "\1\1\2\1\1\2\1\1\3";
	char texts[12][40];
	regex_t pattern;

	raise(SIGSTOP);
	sink = chase(list, 100);
	for (int i = 0; i < 10; i++)
		own_count += interpret(program + i % 2, list);
	for (int i = 0; i < 12; i++)
		snprintf(texts[i], 40, "%x %.3f", i * 40503 % 97, strtod("1.25", NULL) * i);
	qsort(texts, 12, 40, by_text);
	regcomp(&pattern, "([a-f0-9]+) [1-5]\\.", REG_EXTENDED);
	for (int i = 0; i < 12; i++)
		own_count += regexec(&pattern, texts[i], 0, NULL, 0);
}

APART static void *count_alone(void *unused)
{
	tell("thread-local", &own_count, 8);
	while (goes_on())
		for (int i = 0; i < 100000; i++)
			__atomic_fetch_add(&own_count, 1, __ATOMIC_RELAXED);
	return unused;
}

/* The code adds 1 to the int at its argument, atomically. */
static void count_in_fresh_code(void)
{
#ifdef __x86_64__
	static const uint8_t code[] = { 0x90, 0xf0, 0xff, 0x07, 0x90, 0xc3 };
#else
	static const uint32_t code[] = { 0x52800021, 0xb821001f, 0xd503201f, 0xd65f03c0 };
#endif
	char *place = mmap(NULL, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	static int count;

	memcpy(place + 64, code, sizeof(code));
	__builtin___clear_cache(place, place + 4096);
	tell("count", &count, 4);
	while (goes_on())
		for (unsigned int i = 0; i < 100000; i++) {
			((void (*)(int *))(place + 64))(&count);
			/* An emulator's clock could keep in step with a loop of one length. */
			for (unsigned int rest = i * 2654435761U >> 30; rest; rest--)
				asm volatile("");
		}
}

APART static void count_in_shared_page(void)
{
	long *count = mmap(NULL, 4096, 3, MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	uint64_t entry = 0, size = getpagesize();

	if (pread(open("/proc/self/pagemap", 0), &entry, 8, (uintptr_t)count / size * 8) == 8)
		tell("physical", (char *)((entry << 9 >> 9) * size) + 24, 8);
	while (goes_on())
		for (int i = 0; i < 100000; i++)
			__atomic_fetch_add(count + 3, 1, __ATOMIC_RELAXED);
}

static void run_on(int nth)
{
	cpu_set_t allowed, one;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	CPU_ZERO(&one);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed) && !nth--)
			CPU_SET(cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
}

APART static void *only_write(void *unused)
{
	run_on(1);
	while (goes_on())
		for (unsigned long i = 0, x = 1; i < 100000; i++)
			*(volatile long *)&pair.written = x = x * x + i;
	return unused;
}

APART static void only_read(void)
{
	run_on(0);
	while (goes_on())
		for (int i = 0; i < 100000; i++)
			(void)*(volatile long *)&pair.read;
}

int main(int argc, char **argv)
{
	const char *shape = argc > 1 ? argv[1] : "";
	pthread_t other;

	if (!strcmp(shape, "stepped")) {
		stepped();
	} else if (!strcmp(shape, "chase")) {
		struct node *list = make_list(NODES);

		tell("list", list, NODES * sizeof(*list));
		while (goes_on())
			sink = chase(list, NODES + argc);
	} else if (!strcmp(shape, "thread-local")) {
		pthread_create(&other, NULL, count_alone, NULL);
		pthread_join(other, NULL);
	} else if (!strcmp(shape, "jit")) {
		count_in_fresh_code();
	} else if (!strcmp(shape, "shared")) {
		count_in_shared_page();
	} else if (!strcmp(shape, "writer")) {
		tell("written", &pair.written, 8);
		pthread_create(&other, NULL, only_write, NULL);
		only_read();
	}
	return 0;
}
