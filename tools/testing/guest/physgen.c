// SPDX-License-Identifier: GPL-2.0
/*
 * physgen [KIND [WRITES]]: print "kind virtual physical" for the word that the
 * physgen module keeps in each kind of kernel memory, or in one. With WRITES,
 * the kernel first writes to it that many times.
 */
#include <ctype.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include <linux/physgen.h>

static const char * const names[PHYSGEN_KINDS] = {
	[PHYSGEN_IMAGE]		= "image",
	[PHYSGEN_MODULE]	= "module",
	[PHYSGEN_KMALLOC]	= "kmalloc",
	[PHYSGEN_VMALLOC]	= "vmalloc",
	[PHYSGEN_HUGE_VMAP]	= "huge-vmap",
};

static void bad_arguments(void)
{
	fprintf(stderr, "usage: physgen [image|module|kmalloc|vmalloc|huge-vmap [WRITES]]\n");
	exit(2);
}

static unsigned int parse_writes(const char *text)
{
	char *end;
	unsigned long long writes = strtoull(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || writes > PHYSGEN_MAX_COUNT)
		errx(2, "\"%s\" is not a number from 0 to %u", text, PHYSGEN_MAX_COUNT);

	return writes;
}

int main(int argc, char **argv)
{
	struct physgen_word word = { };
	int fd, found = 0;

	if (argc > 3)
		bad_arguments();
	if (argc == 3)
		word.writes = parse_writes(argv[2]);

	fd = open("/dev/physgen", O_RDWR);
	if (fd < 0)
		err(1, "/dev/physgen");

	for (word.kind = 0; word.kind < PHYSGEN_KINDS; word.kind++) {
		if (argc > 1 && strcmp(argv[1], names[word.kind]))
			continue;
		if (ioctl(fd, PHYSGEN_IOC_WORD, &word))
			err(1, "%s", names[word.kind]);
		printf("%s %#llx %#llx\n", names[word.kind], word.virt, word.phys);
		found++;
	}
	if (!found)
		bad_arguments();

	return 0;
}
