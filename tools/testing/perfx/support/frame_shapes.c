// SPDX-License-Identifier: GPL-2.0
/* One call of each shape of frame that an unwinder meets, for stepper.c. */
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((__noinline__))

long sink;

APART long leaf(long n)
{
	asm("" : "+r"(n));
	return n * 3;
}

APART long saves_registers(long a, long b, long c)
{
	return leaf(a) * b + leaf(b) * c + leaf(c) * a;
}

APART long two_returns(long n)
{
	if (n & 1)
		return n;
	return leaf(n) + leaf(n + 1);
}

APART long tail_call(long n)
{
	return two_returns(n + 1);
}

APART void use(char *bytes)
{
	asm("" : : "r"(bytes) : "memory");
}

APART long variable_size(long n)
{
	use(alloca(n));
	return leaf(n) + 1;
}

/* GCC describes this frame with expressions. */
APART long realigned(long n)
{
	_Alignas(128) char line[128];

	use(line);
	use(alloca(n));
	return variable_size(n) + 1;
}

APART int compare(const void *a, const void *b)
{
	return leaf(*(const int *)a) - leaf(*(const int *)b);
}

/* It has no unwind table, and uses the frame pointer's register for data. */
long by_hand(long n);
#ifdef __x86_64__
asm(".text; .globl by_hand; .type by_hand, @function; by_hand:\n"
	"push %rbp; push %rbx; sub $24, %rsp; mov $5, %ebp; call leaf; add %rbp, %rax\n"
	"add $24, %rsp; pop %rbx; pop %rbp; ret; .size by_hand, . - by_hand");
#else
asm(".text; .globl by_hand; .type by_hand, %function; by_hand:\n"
	"sub sp, sp, #48; stp x30, x29, [sp, #16]; mov x29, #5; bl leaf; add x0, x0, x29\n"
	"ldp x30, x29, [sp, #16]; add sp, sp, #48; ret; .size by_hand, . - by_hand");
#endif

APART void on_signal(int number)
{
	sink += saves_registers(number, 2, 3);
}

APART _Noreturn void finish(void)
{
	_exit(leaf(0));
}

/* Only a table or a frame pointer can describe it, as it never returns. */
APART _Noreturn void shapes(long n, pid_t self)
{
	int numbers[] = { 2, 1 };
	struct timespec now;

	sink += saves_registers(n, n + 1, n + 2) + tail_call(n) + tail_call(n + 1);
	sink += realigned(n * 40) + by_hand(n);
	/* The loader binds this one now, through the PLT's header. */
	qsort(numbers, 2, sizeof(numbers[0]), compare);
	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	kill(self, SIGUSR1);
	finish();
}

int main(int argc, char **argv)
{
	const pid_t self = getpid();
	struct timespec now;

	signal(SIGUSR1, on_signal);
	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	kill(self, SIGSTOP);
	shapes(argc, self);
}
