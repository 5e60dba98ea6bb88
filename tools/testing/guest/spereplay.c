// SPDX-License-Identifier: GPL-2.0
/*
 * Drives the test PMUs that stand in for Arm SPE.
 *
 * add:  makes a PMU for the given CPUs, or for all, and prints its name.
 * show: prints what the event that profiles this process has asked for.
 * play: writes a file's records, or its bytes in chunks, as this CPU's own, and
 *       prints how many were written and dropped. Every Nth can collide, or be
 *       cut in half.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <linux/arm_spe_replay.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MIN_INTERVAL, ALIGNMENT, RECORD_SIZE, CHUNK, COLLIDE, PARTIAL, SETTINGS };

static const struct option options[] = {
	{ "min-interval", required_argument, NULL, MIN_INTERVAL },
	{ "alignment", required_argument, NULL, ALIGNMENT },
	{ "record-size", required_argument, NULL, RECORD_SIZE },
	{ "chunk", required_argument, NULL, CHUNK },
	{ "collide", required_argument, NULL, COLLIDE },
	{ "partial", required_argument, NULL, PARTIAL },
	{ }
};

static unsigned int settings[SETTINGS] = {
	[MIN_INTERVAL] = 1024, [ALIGNMENT] = 64, [RECORD_SIZE] = 128
};

static void explain(void)
{
	errx(2, "usage:\n"
	     "  spereplay add [--min-interval N] [--alignment N] [--record-size N] [CPU]...\n"
	     "  spereplay show\n"
	     "  spereplay play [--chunk BYTES] [--collide N] [--partial N] FILE");
}

static unsigned int parse(const char *text, unsigned int most)
{
	char *end;
	unsigned long value = strtoul(text, &end, 0);

	if (end == text || *end || value > most)
		errx(2, "\"%s\" is no number from 0 to %u", text, most);

	return value;
}

static void add_pmu(int device, char **cpus)
{
	struct arm_spe_replay_pmu pmu = {
		.cpus = *cpus ? 0 : UINT64_MAX >> (64 - sysconf(_SC_NPROCESSORS_CONF)),
		.min_interval = settings[MIN_INTERVAL],
		.alignment = settings[ALIGNMENT],
		.record_size = settings[RECORD_SIZE],
	};

	for (; *cpus; cpus++)
		pmu.cpus |= 1ULL << parse(*cpus, 63);

	if (!ioctl(device, ARM_SPE_REPLAY_IOC_ADD, &pmu))
		printf("arm_spe_%u\n", pmu.index);
	else if (errno == EBUSY)
		errx(1, "one of these CPUs has a PMU already; reload arm_spe_replay.ko");
	else if (errno == EINVAL)
		errx(1, "no SPE has these CPUs, interval or sizes; see <linux/arm_spe_replay.h>");
	else
		err(1, "cannot add a PMU");
}

static void show(int device)
{
	struct arm_spe_replay_setup setup;

	if (ioctl(device, ARM_SPE_REPLAY_IOC_SETUP, &setup))
		errx(1, "this process is not being profiled; run it under `perfx record`");

	printf("arm_spe_%u interval=%llu config=%#llx config1=%#llx config2=%llu config3=%#llx",
	       setup.index, setup.interval, setup.config[0], setup.config[1], setup.config[2],
	       setup.config[3]);
	printf("%s%s\n", setup.flags & ARM_SPE_REPLAY_USER ? " user" : "",
	       setup.flags & ARM_SPE_REPLAY_KERNEL ? " kernel" : "");
}

/* A record ends with an END or a timestamp packet. It can exceed @size. */
static size_t record_size(const uint8_t *bytes, size_t size)
{
	const uint8_t end = 0x01, timestamp = 0x71, extension = 0x20, first_with_payload = 0x40;
	size_t at = 0;

	while (at < size) {
		uint8_t header = bytes[at++];

		if ((header & ~3) == extension && at < size)
			header = bytes[at++];
		if (header >= first_with_payload)
			at += 1 << (header >> 4 & 3);
		if (header == end || header == timestamp)
			break;
	}

	return at;
}

static bool is_due(int setting, unsigned long count)
{
	return settings[setting] && count % settings[setting] == 0;
}

static void play(int device, const char *path)
{
	unsigned long written = 0, dropped = 0;
	int file = open(path, O_RDONLY);
	const uint8_t *bytes;
	struct stat status;

	if (file < 0 || fstat(file, &status))
		err(1, "%s", path);
	bytes = mmap(NULL, status.st_size ?: 1, PROT_READ, MAP_PRIVATE, file, 0);
	if (bytes == MAP_FAILED)
		err(1, "cannot map %s", path);

	for (size_t size, left = status.st_size; left; left -= size, bytes += size) {
		struct arm_spe_replay_record record = { .data = (uintptr_t)bytes };

		size = settings[CHUNK] ?: record_size(bytes, left);
		size = size < left ? size : left;
		record.size = size;
		if (is_due(COLLIDE, written + dropped + 1))
			record.flags |= ARM_SPE_REPLAY_COLLISION;
		if (is_due(PARTIAL, written + dropped + 1)) {
			record.flags |= ARM_SPE_REPLAY_PARTIAL;
			record.size /= 2;
		}

		if (!ioctl(device, ARM_SPE_REPLAY_IOC_WRITE, &record))
			written++;
		else if (errno == ENODATA)
			dropped++;
		else if (errno == EMSGSIZE)
			errx(1, "%zu bytes at offset %zu exceed the PMU's --record-size",
			     size, status.st_size - left);
		else
			err(1, "cannot write a record");
	}
	printf("%lu written, %lu dropped\n", written, dropped);
}

int main(int argc, char **argv)
{
	int device, setting;

	while ((setting = getopt_long(argc, argv, "", options, NULL)) >= 0) {
		if (setting >= SETTINGS)
			explain();
		settings[setting] = parse(optarg, UINT32_MAX);
	}
	argc -= optind;
	argv += optind;

	device = open("/dev/arm_spe_replay", O_RDWR);
	if (device < 0)
		err(1, "/dev/arm_spe_replay");

	if (argc >= 1 && !strcmp(argv[0], "add"))
		add_pmu(device, argv + 1);
	else if (argc == 1 && !strcmp(argv[0], "show"))
		show(device);
	else if (argc == 2 && !strcmp(argv[0], "play"))
		play(device, argv[1]);
	else
		explain();

	return 0;
}
