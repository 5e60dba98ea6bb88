// SPDX-License-Identifier: GPL-2.0
/*
 * stepper PROGRAM: run it one instruction at a time, from where it stops itself
 * with SIGSTOP to its exit, and write down its true call stack at each.
 *
 * The truth comes from watching calls, returns and signals, and uses no unwind
 * table. PROGRAM.maps gets its mappings, PROGRAM.vdso its vdso, and
 * PROGRAM.steps three lists for each step, each after its length in words: the
 * registers in perf's order, the last byte of each caller's call, and the stack.
 */
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEEPEST 256

struct state {
	uint64_t pc, sp;
	/* Where a function that has just been called will return to. */
	uint64_t link;
	uint64_t registers[33];
	size_t register_count;
};

static pid_t child;
static int memory;
static uint64_t returns[DEEPEST], callers[DEEPEST];
static size_t depth;

static uint64_t word_at(uint64_t address)
{
	uint64_t word = 0;

	return pread(memory, &word, 8, address) > 0 ? word : 0;
}

static struct state state_now(void)
{
	struct user_regs_struct r;
	struct iovec where = { &r, sizeof(r) };

	if (ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &where))
		err(1, "registers");
#ifdef __x86_64__
	return (struct state){ r.rip, r.rsp, word_at(r.rsp), {
		r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp, r.rsp, r.rip,
		r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15 }, 17 };
#else
	struct state now = { r.pc, r.sp, r.regs[30], {}, 33 };

	memcpy(now.registers, &r, sizeof(now.registers));
	return now;
#endif
}

static int was_call(const struct state *before, const struct state *after)
{
#ifdef __x86_64__
	return after->sp == before->sp - 8 && after->link - before->pc - 1 < 15 &&
	       after->pc != after->link;
#else
	uint32_t code = word_at(before->pc);

	return (code & 0xfc000000) == 0x94000000 || (code & 0xfffffc1f) == 0xd63f0000;
#endif
}

static void push(uint64_t address, int follows_call)
{
	if (depth == DEEPEST)
		errx(1, "the stack is too deep");
	returns[depth] = address;
	callers[depth++] = address - follows_call;
}

static FILE *create(const char *program, const char *suffix)
{
	char path[4096];
	FILE *file;

	snprintf(path, sizeof(path), "%s.%s", program, suffix);
	file = fopen(path, "w");
	if (!file)
		err(1, "%s", path);
	return file;
}

static void put_list(FILE *out, const void *words, uint64_t count)
{
	fwrite(&count, 8, 1, out);
	fwrite(words, 8, count, out);
}

static size_t copy_memory(void *into, size_t room, uint64_t start, uint64_t end)
{
	if (end - start > room || pread(memory, into, end - start, start) < 0)
		err(1, "memory");
	return end - start;
}

static void describe(const char *program)
{
	static char line[4096], vdso[1 << 16];
	FILE *maps, *out = create(program, "maps");
	uint64_t start, end;

	snprintf(line, sizeof(line), "/proc/%d/maps", child);
	maps = fopen(line, "r");
	while (maps && fgets(line, sizeof(line), maps)) {
		fputs(line, out);
		if (strstr(line, "[vdso]") && sscanf(line, "%lx-%lx", &start, &end) == 2)
			fwrite(vdso, 1, copy_memory(vdso, sizeof(vdso), start, end),
			       create(program, "vdso"));
	}
}

/* Returns the signal that stopped it, or 0 once it has exited. */
static int resume(int request, long signal)
{
	int status;

	if (ptrace(request, child, 0, signal) || waitpid(child, &status, 0) < 0)
		err(1, "ptrace");
	if (!WIFSTOPPED(status) && status)
		errx(1, "the program failed");
	return WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
}

int main(int argc, char **argv)
{
	static uint64_t stack[8000];
	struct state before, now;
	char path[64];
	uint64_t top;
	int signal;
	FILE *out;

	child = fork();
	if (!child) {
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		execle(argv[1], argv[1], NULL, NULL);
		err(1, "%s", argv[1]);
	}
	waitpid(child, NULL, 0);
	snprintf(path, sizeof(path), "/proc/%d/mem", child);
	memory = open(path, O_RDONLY);
	top = state_now().sp + 16;
	resume(PTRACE_CONT, 0);
	describe(argv[1]);
	out = create(argv[1], "steps");

	for (now = state_now(); (signal = resume(PTRACE_SINGLESTEP, 0));) {
		before = now;
		now = state_now();
		if (signal != SIGTRAP) {
			push(now.pc, 0);
			resume(PTRACE_SINGLESTEP, signal);
			now = state_now();
			push(now.link, 0);
		} else if (was_call(&before, &now)) {
			push(now.link, 1);
		} else if (depth && now.pc == returns[depth - 1] && now.pc != before.pc &&
			   now.sp >= before.sp) {
			depth--;
		}
		if (!depth)
			continue;
		put_list(out, now.registers, now.register_count);
		put_list(out, callers, depth);
		put_list(out, stack, copy_memory(stack, sizeof(stack), now.sp, top) / 8);
	}
	return 0;
}
