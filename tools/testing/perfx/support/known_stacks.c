// SPDX-License-Identifier: GPL-2.0
/*
 * known_stacks MILLIONS STEP...: each step spends that many millions of
 * instructions, more or less, in spin(), which middle() and outer() call.
 */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((__noinline__))
/* This keeps the call before it from becoming a jump. */
#define STAY() asm("" : : : "memory")

static long turns;

APART void spin(void)
{
	for (long i = turns; i; i--)
		asm("");
}

APART void middle(void)
{
	spin();
	STAY();
}

APART void outer(void)
{
	/* No recording may hold this. */
	char secret[] = "the password is on the stack";

	asm("" : : "r"(secret) : "memory");
	middle();
	STAY();
}

APART void descend(int levels)
{
	char room[200];

	memset(room, levels, sizeof(room));
	if (levels > 1)
		descend(levels - 1);
	else
		outer();
	asm("" : : "r"(room) : "memory");
}

/* Most pages of its frame are never touched. */
APART void with_a_hole(void)
{
	char room[40000];

	asm("" : : "r"(room) : "memory");
	outer();
	STAY();
}

APART void in_context(void)
{
	outer();
	STAY();
}

APART void switch_context(void)
{
	static char stack[1 << 16];
	static ucontext_t own, other;

	getcontext(&other);
	other.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	other.uc_link = &own;
	makecontext(&other, in_context, 0);
	swapcontext(&own, &other);
}

APART void on_signal(int number)
{
	outer();
	STAY();
}

APART void *in_thread(void *unused)
{
	outer();
	return unused;
}

/* Made-up code with a frame pointer and no table, as a JIT's is, calls its argument. */
APART void through_jit(void)
{
#ifdef __x86_64__
	static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
#else
	static const unsigned int code[] = { 0xa9be7bfd, 0x910003fd, 0xd63f0000, 0xa8c27bfd,
					     0xd65f03c0 };
#endif
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	((void (*)(void (*)(void)))page)(outer);
	STAY();
}

APART void *after_main(void *main_thread)
{
	pthread_join(*(pthread_t *)main_thread, NULL);
	return in_thread(NULL);
}

int main(int argc, char **argv)
{
	static pthread_t thread, self;

	turns = atol(argv[1]) * 500000;
	signal(SIGUSR1, on_signal);
	for (int i = 2; i < argc; i++) {
		if (!strcmp(argv[i], "plain")) {
			outer();
		} else if (!strcmp(argv[i], "signal")) {
			raise(SIGUSR1);
		} else if (!strcmp(argv[i], "thread")) {
			pthread_create(&thread, NULL, in_thread, NULL);
			pthread_join(thread, NULL);
		} else if (!strcmp(argv[i], "fork")) {
			if (!fork()) {
				outer();
				_exit(0);
			}
			wait(NULL);
		} else if (!strcmp(argv[i], "jit")) {
			through_jit();
		} else if (!strcmp(argv[i], "context")) {
			switch_context();
		} else if (!strcmp(argv[i], "hole")) {
			for (;;)
				with_a_hole();
		} else if (!strcmp(argv[i], "orphan")) {
			self = pthread_self();
			pthread_create(&thread, NULL, after_main, &self);
			pthread_exit(NULL);
		} else if (!strcmp(argv[i], "forever")) {
			for (;;)
				outer();
		} else {
			descend(atoi(argv[i]));
		}
	}
	return 0;
}
