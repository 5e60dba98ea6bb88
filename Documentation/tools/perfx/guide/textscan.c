// SPDX-License-Identifier: GPL-2.0
/*
 * textscan [PASSES]: the example of false-sharing.rst. One thread counts the words of a text, and
 * another its numbers. Each keeps its count up to date, so that progress could be shown meanwhile.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

struct progress {
	atomic_long words;
#ifdef PADDED
	_Alignas(128)
#endif
	atomic_long numbers;
};

static struct progress progress;
static char text[1 << 20];
static long passes = 300;

static int is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static void *count_words(void *unused)
{
	for (long pass = 0; pass < passes; pass++)
		for (const char *at = text; *at; at++)
			if (at[0] != ' ' && at[1] == ' ')
				progress.words++;
	return unused;
}

static void *count_numbers(void *unused)
{
	for (long pass = 0; pass < passes; pass++)
		for (const char *at = text; *at; at++)
			if (is_digit(at[0]) && !is_digit(at[1]))
				progress.numbers++;
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t words, numbers;

	if (argc > 1)
		passes = atol(argv[1]);
	for (size_t size = 0; size + 64 < sizeof(text);)
		size += sprintf(text + size, "GET /item/%zu 200 %zu ms ", size % 90 + 10, size % 7);
	if (pthread_create(&words, NULL, count_words, NULL) ||
	    pthread_create(&numbers, NULL, count_numbers, NULL))
		return 1;
	pthread_join(words, NULL);
	pthread_join(numbers, NULL);
	printf("%ld words, %ld numbers\n", progress.words, progress.numbers);
	return 0;
}
