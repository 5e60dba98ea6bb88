// SPDX-License-Identifier: GPL-2.0
/*
 * Preloaded into the tool, this asks the model in modelled_machine.py about each
 * perf_event_open(). The model answers with an error, or with a software event to open instead.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

/* The question, and with `result` set to an errno or to 0, the answer. */
struct call {
	int64_t result, pid, cpu, leader, flags;
	char attr[256];
};

static int connect_to_model(void)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int model = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	strncpy(address.sun_path, getenv("DRIVER_MODEL"), sizeof(address.sun_path) - 1);
	if (connect(model, (struct sockaddr *)&address, sizeof(address)))
		abort();
	return model;
}

static void exchange(int model, void *message, size_t size)
{
	if (send(model, message, size, 0) < 0 ||
	    TEMP_FAILURE_RETRY(recv(model, message, size, 0)) != (ssize_t)size)
		abort();
}

/* The events that are open when a workload starts are those that must share the counters. */
__attribute__((constructor)) static void announce_program(void)
{
	int model = connect_to_model();
	char word = 0;

	exchange(model, &word, 1);
	close(model);
}

long syscall(long number, ...)
{
	long (*next)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	struct call call = { 0 };
	struct perf_event_attr *attr;
	int64_t fd = -1;
	long words[6];
	va_list list;
	int model;

	va_start(list, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(list, long);
	va_end(list);
	if (number != SYS_perf_event_open)
		return next(number, words[0], words[1], words[2], words[3], words[4], words[5]);

	attr = (struct perf_event_attr *)words[0];
	memcpy(call.attr, attr, attr->size);
	call.pid = (int)words[1];
	call.cpu = (int)words[2];
	call.leader = (int)words[3];
	call.flags = words[4];
	model = connect_to_model();
	exchange(model, &call, sizeof(call));
	if (!call.result) {
		fd = next(number, call.attr, call.pid, call.cpu, call.leader, call.flags);
		call.result = errno;
		exchange(model, &fd, sizeof(fd));
	}
	close(model);
	errno = call.result;
	return fd;
}

/* Reading the kernel's symbols would take most of a short recording's time. */
int open(const char *path, int flags, ...)
{
	int (*next)(const char *, int, ...) = dlsym(RTLD_NEXT, "open");
	va_list list;
	mode_t mode;

	va_start(list, flags);
	mode = va_arg(list, mode_t);
	va_end(list);
	return next(strcmp(path, "/proc/kallsyms") ? path : "/dev/null", flags, mode);
}

/* A software event has no room for a trace, so SPE's stand-in gets one that stays empty. */
void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *(*next)(void *, size_t, int, int, int, off_t) = dlsym(RTLD_NEXT, "mmap");
	void *area = next(address, size, protection, flags, fd, offset);

	if (area == MAP_FAILED && errno == EOPNOTSUPP && offset)
		return next(address, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return area;
}
