// SPDX-License-Identifier: GPL-2.0
/*
 * Many ways to reach a field. A line that ends in "=> TEXT" must have an access for which the sort
 * key typeoff says TEXT, "=> none" allows no struct at all, and "=> not NAME" not that field.
 *
 * When it runs, each kind of struct comes from an arena of its own, so that an address tells the
 * true type and offset. It prints the arenas, and the structs that lie inside others.
 */
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif
#define COUNT 40

struct link { struct link *before, *after; };
struct point { int x, y; long weight; };
struct node { struct node *next; struct point *where; long payload[6]; };
struct task { char state; long ticks; struct link link; short nice; };
struct shelf { long count; struct point items[5]; long total; };
struct packet { int length; int words[]; };
struct head { long kind; };
struct body { struct head head; long size, room; };
struct tree { struct tree *left, *right; long key; };
struct lists { struct link *heads[4]; long counts[4]; };
typedef struct { long hits, misses; } tally_t;
struct odd { unsigned ready:1, mode:3; union { long whole; char letter; } as; };

struct point origin;
struct shelf shelves[7];
long table[4096];
__thread tally_t tally;
struct node *current;
volatile long sink;

APART struct node *chase(struct node *at, long steps)
{
	while (steps--)
		at = at->next; // => struct node +0 (next)
	return at;
}

APART long through_members(struct node *at)
{
	return sink = at->next->next->where->weight; // => struct point +0x8 (weight)
}

APART long indexed(struct task *tasks, long i)
{
	return sink = tasks[i].ticks; // => struct task +0x8 (ticks)
}

APART long walked(struct task *tasks, long count)
{
	long sum = 0;

	for (long i = 0; i < count; i++)
		sum = sum * 3 + tasks[i].nice; // => struct task +0x20 (nice)
	return sum;
}

APART long inner_array(struct shelf *shelf, long i)
{
	return sink = shelf->items[i].y; // => struct shelf +0xc (items[].y)
}

APART long flexible(struct packet *packet, long i)
{
	return sink = packet->words[i]; // => struct packet +0x4 (words[])
}

APART long globals(long i)
{
	origin.y = i; // => struct point +0x4 (y)
	shelves[i].total = i; // => struct shelf +0x58 (total)
	sink = table[i]; // => long[] +0 (no field)
	return sink = current->payload[2]; // => struct node +0x20 (payload)
}

APART void of_thread(void)
{
	tally.misses++; // => tally_t +0x8 (misses)
}

APART struct node *second_of(struct node *at)
{
	return at->next;
}

APART long returned(struct node *at)
{
	return sink = second_of(second_of(at))->payload[1]; // => struct node +0x18 (payload)
}

APART void fill(struct point *point)
{
	point->weight = sink;
}

APART long on_stack(void)
{
	struct point local;

	fill(&local);
	sink = local.weight; // => struct point +0x8 (weight)
	return 0;
}

APART long on_aligned_stack(void)
{
	struct point local __attribute__((aligned(128)));

	fill(&local);
	sink = local.weight; // => struct point +0x8 (weight)
	return 0;
}

APART long contained(struct link *list)
{
	long sum = 0;

	for (struct link *at = list->after; at != list; at = at->after) {
		struct task *task = (struct task *)((char *)at - offsetof(struct task, link));

		sum += task->ticks; // => struct task +0x8 (ticks)
	}
	return sum;
}

APART long cast_down(struct head *head)
{
	return sink = ((struct body *)head)->room; // => none
}

APART long untyped(void *anything)
{
	return sink = ((long *)anything)[3]; // => none
}

APART long descend(struct tree *at, long key)
{
	long last = 0;

	while (at) {
		last = *(volatile long *)&at->key; // => struct tree +0x10 (key)
		at = key < last ? at->left : at->right;
	}
	return last;
}

APART long switched(struct node *at, int which)
{
	struct point *where = at->where;

	switch (which) {
	case 0: return at->payload[0] + 1;
	case 1: return where->x * 3;
	case 2: return sink = at->next->payload[5] * 5; // => struct node +0x38 (payload)
	case 3: return where->y - 7;
	case 4: return at->payload[4] ^ 9;
	case 5: return where->weight << 2;
	}
	return 0;
}

APART long odd_ones(struct odd *odd)
{
	return sink = odd->mode; // => struct odd +0 (ready|mode)
}

APART long in_union(struct odd *odd)
{
	return sink = odd->as.whole; // => struct odd +0x8 (as.whole)
}

APART long before_an_array(struct lists *lists, long i)
{
	return sink = lists->counts[i - 1]; // => not heads
}

APART long of_either(int which, struct tree *tree, struct task *task)
{
	return sink = ((long *)(which ? (void *)tree : (void *)task))[1]; // => none
}

APART void two_arrays(struct point *points, struct link *links, long count)
{
	for (long i = 1; i < count; i++)
		points[i].weight = (long)links[i - 1].after + sink;
}

static void *arena(const char *type, size_t size)
{
	void *start = mmap(NULL, size * COUNT, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);

	printf("arena;%s;%zu;%zu;%zu\n", type, (size_t)start, size, size * COUNT);
	return start;
}

#define ARENA(type) ((type *)arena(#type, sizeof(type)))
#define PART(outer, member, inner) \
	printf("part;%s;%s;%zu\n", #outer, #inner, offsetof(outer, member))

int main(void)
{
	struct node *nodes = ARENA(struct node);
	struct point *points = ARENA(struct point);
	struct task *tasks = ARENA(struct task);
	struct link *links = ARENA(struct link);
	struct body *bodies = ARENA(struct body);
	struct tree *trees = ARENA(struct tree);
	struct odd *odds = ARENA(struct odd);

	PART(struct task, link, struct link);
	PART(struct body, head, struct head);
	for (long i = 0; i < COUNT; i++) {
		nodes[i].next = &nodes[(i * 7 + 1) % COUNT];
		nodes[i].where = &points[i];
		tasks[i].link.after = &tasks[(i + 1) % COUNT].link;
		trees[i].key = i * 37 % 11;
		trees[i].left = 2 * i + 1 < COUNT ? &trees[2 * i + 1] : NULL;
		trees[i].right = 2 * i + 2 < COUNT ? &trees[2 * i + 2] : NULL;
	}
	current = nodes;
	for (long i = 0; i < 6; i++) {
		sink = through_members(chase(nodes, i)) + indexed(tasks, i) + walked(tasks, COUNT);
		sink = globals(i) + returned(nodes) + on_stack() + contained(&tasks->link);
		sink = cast_down(&bodies[i].head) + untyped(&nodes[i]) + descend(trees, i);
		sink = switched(&nodes[i], i) + odd_ones(&odds[i]);
		two_arrays(points, links, COUNT);
	}
	return 0;
}
