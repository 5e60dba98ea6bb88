// SPDX-License-Identifier: GPL-2.0
/*
 * burst_stepper OUT BURSTS STEPS PAUSE_US COMMAND...: run a command, and BURSTS
 * times let it go on for a pause and then single-step its first thread. With a
 * pause of 0, stepping starts where the command stops itself with SIGSTOP.
 *
 * OUT.steps gets a struct step for each instruction, and OUT.maps the mappings.
 * The command is killed after the last burst.
 */
#define _GNU_SOURCE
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

/* All of it is from before the instruction runs. */
struct step {
	/* It is 0 if the step before is not of the instruction before. */
	uint64_t follows;
	uint64_t thread_pointer;
	/* These are in perf's order. */
	uint64_t registers[33];
	uint8_t code[16];
	uint8_t stack[512];
};

static pid_t child;
static int memory;

static void write_step(FILE *out, int follows)
{
	struct step step = { follows };
	struct user_regs_struct r;
	struct iovec where = { &r, sizeof(r) };
	uint64_t pc, sp;

	if (ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &where))
		err(1, "registers");
#ifdef __x86_64__
	memcpy(step.registers, (uint64_t[]){
		r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp, r.rsp, r.rip, r.eflags,
		r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15 }, 18 * 8);
	step.thread_pointer = r.fs_base;
	pc = r.rip;
	sp = r.rsp;
#else
	memcpy(step.registers, &r, sizeof(step.registers));
	pc = r.pc;
	sp = r.sp;
#endif
	/* The vdso's data cannot be read, and neither can what is past a stack's end. */
	if (pread(memory, step.code, sizeof(step.code), pc) > 0 &&
	    pread(memory, step.stack, sizeof(step.stack), sp) > 0)
		fwrite(&step, sizeof(step), 1, out);
}

static FILE *create(const char *start, const char *suffix)
{
	char path[4096];
	FILE *file;

	snprintf(path, sizeof(path), "%s.%s", start, suffix);
	file = fopen(path, "w");
	if (!file)
		err(1, "%s", path);
	return file;
}

static void copy_maps(const char *start)
{
	FILE *maps, *out = create(start, "maps");
	char line[4096];

	snprintf(line, sizeof(line), "/proc/%d/maps", child);
	maps = fopen(line, "r");
	while (maps && fgets(line, sizeof(line), maps))
		fputs(line, out);
	fclose(out);
	fclose(maps);
}

/* Returns the signal that stopped it, or 0 once it has ended. */
static int wait_for_stop(void)
{
	int status;

	return waitpid(child, &status, 0) > 0 && WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
}

static int run_for(long microseconds)
{
	int signal = 0;

	ptrace(PTRACE_CONT, child, 0, 0);
	if (microseconds) {
		usleep(microseconds);
		tgkill(child, child, SIGSTOP);
	}
	while ((signal = wait_for_stop()) && signal != SIGSTOP)
		ptrace(PTRACE_CONT, child, 0, signal == SIGTRAP ? 0 : signal);
	return signal;
}

int main(int argc, char **argv)
{
	char path[64];
	FILE *out;

	if (argc < 6)
		errx(2, "usage: burst_stepper OUT BURSTS STEPS PAUSE_US COMMAND...");
	child = fork();
	if (!child) {
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		execvp(argv[5], argv + 5);
		err(1, "%s", argv[5]);
	}
	wait_for_stop();
	out = create(argv[1], "steps");
	snprintf(path, sizeof(path), "/proc/%d/mem", child);
	for (int burst = atoi(argv[2]); burst > 0 && run_for(atol(argv[4])); burst--) {
		memory = open(path, O_RDONLY);
		copy_maps(argv[1]);
		for (int i = 0; i < atoi(argv[3]); i++) {
			ptrace(PTRACE_SINGLESTEP, child, 0, 0);
			if (wait_for_stop() != SIGTRAP)
				break;
			write_step(out, i > 0);
		}
		close(memory);
	}
	kill(child, SIGKILL);
	return fclose(out);
}
