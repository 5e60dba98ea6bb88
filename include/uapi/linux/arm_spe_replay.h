/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * /dev/arm_spe_replay, through which a process plays the part of Arm's
 * Statistical Profiling Extension. It is a test aid and changes with the
 * tests: this is no stable ABI.
 */
#ifndef _UAPI_LINUX_ARM_SPE_REPLAY_H
#define _UAPI_LINUX_ARM_SPE_REPLAY_H

#include <linux/ioctl.h>
#include <linux/types.h>

/* The architecture's limit on both a record's size and a buffer's alignment. */
#define ARM_SPE_REPLAY_MAX_RECORD	2048

/**
 * struct arm_spe_replay_pmu - add a PMU, which stays until the module is unloaded
 * @cpus:		in: a bit for each of its CPUs, which no other PMU may have
 * @min_interval:	in: a multiple of 256, up to 4096
 * @alignment:		in: of where output resumes; a power of two
 * @record_size:	in: of the longest record; a power of two, and at least @alignment
 * @index:		out: the PMU is named arm_spe_<index>
 */
struct arm_spe_replay_pmu {
	__u64	cpus;
	__u32	min_interval;
	__u32	alignment;
	__u32	record_size;
	__u32	index;
};

#define ARM_SPE_REPLAY_USER		(1U << 0)
#define ARM_SPE_REPLAY_KERNEL		(1U << 1)
/* The event's owner may see context packets. */
#define ARM_SPE_REPLAY_CONTEXT		(1U << 2)

/**
 * struct arm_spe_replay_setup - what the hardware of the caller's CPU would be told
 * @config:		out: the attr's config, config1, config2 and config3
 * @interval:		out: the period, as the interval register can hold it
 * @index:		out: of the PMU
 * @flags:		out: ARM_SPE_REPLAY_USER, _KERNEL and _CONTEXT
 *
 * The driver does not look into records, so filtering is up to the caller.
 * The call fails with ENODATA if the CPU is not being profiled.
 */
struct arm_spe_replay_setup {
	__u64	config[4];
	__u64	interval;
	__u32	index;
	__u32	flags;
};

/* A sample was dropped, as the one before it was still under way. */
#define ARM_SPE_REPLAY_COLLISION	(1U << 0)
/* The record was cut short, which stops the profiling. */
#define ARM_SPE_REPLAY_PARTIAL		(1U << 1)

/**
 * struct arm_spe_replay_record - write to the buffer of the caller's CPU
 * @data:		in: the address of the bytes, which are never split
 * @size:		in: at most the PMU's record_size
 * @flags:		in: ARM_SPE_REPLAY_COLLISION and _PARTIAL
 *
 * The call fails with ENODATA, and drops the record, if the CPU is not being
 * profiled. That is also so from when a buffer is full until it is restarted.
 */
struct arm_spe_replay_record {
	__u64	data;
	__u32	size;
	__u32	flags;
};

#define ARM_SPE_REPLAY_IOC_ADD		_IOWR('$', 0x70, struct arm_spe_replay_pmu)
#define ARM_SPE_REPLAY_IOC_SETUP	_IOR('$', 0x71, struct arm_spe_replay_setup)
#define ARM_SPE_REPLAY_IOC_WRITE	_IOW('$', 0x72, struct arm_spe_replay_record)

#endif /* _UAPI_LINUX_ARM_SPE_REPLAY_H */
