/*
 * Shrinking a filter that looks only at call numbers. libseccomp tests each number by itself, and
 * the time that the kernel takes to load a filter grows with its length. Neighbouring calls mostly
 * share an action, so a search over ranges gives the same answers in a quarter of the steps.
 */
#pragma once

#include "confine/generator.h"

#define NUMBERS 1024
#define ACTIONS_MAX 8
#define STEP(...) print_step((struct sock_filter)BPF_JUMP(__VA_ARGS__))

struct ranges {
	uint32_t first[NUMBERS];
	size_t action[NUMBERS], count;
	uint32_t actions[ACTIONS_MAX];
	size_t action_count;
};

/* Run libseccomp's program for one call. */
static inline uint32_t action_for(const struct sock_filter *step, uint32_t number)
{
	for (uint32_t value = 0; step->code != (BPF_RET | BPF_K); step++) {
		bool loads = step->code == (BPF_LD | BPF_W | BPF_ABS);

		if (loads && step->k <= offsetof(struct seccomp_data, arch))
			value = step->k ? target() : number;
		else if (step->code == (BPF_JMP | BPF_JA))
			step += step->k;
		else if (step->code == (BPF_JMP | BPF_JEQ | BPF_K))
			step += value == step->k ? step->jt : step->jf;
		else if (step->code == (BPF_JMP | BPF_JGT | BPF_K))
			step += value > step->k ? step->jt : step->jf;
		else if (step->code == (BPF_JMP | BPF_JGE | BPF_K))
			step += value >= step->k ? step->jt : step->jf;
		else
			must(-ENOTSUP, "a step that looks at more than the call's number");
	}
	return step->k;
}

static inline void add_number(struct ranges *ranges, uint32_t number, uint32_t action)
{
	size_t index = 0;

	while (index < ranges->action_count && ranges->actions[index] != action)
		index++;
	must(index < ACTIONS_MAX ? 0 : -E2BIG, "actions");
	if (index == ranges->action_count)
		ranges->actions[ranges->action_count++] = action;
	if (ranges->count && ranges->action[ranges->count - 1] == index)
		return;
	ranges->first[ranges->count] = number;
	ranges->action[ranges->count++] = index;
}

/* A search of n ranges takes n - 1 steps, from step `at`. The actions follow the whole search. */
static inline void print_search(const struct ranges *ranges, size_t low, size_t high, size_t at)
{
	size_t middle = (low + high) / 2, to_actions = ranges->count - 2 - at;

	if (high - low < 2)
		return;
	STEP(BPF_JMP | BPF_JGE | BPF_K, ranges->first[middle],
	     high - middle > 1 ? middle - low - 1 : to_actions + ranges->action[middle],
	     middle - low > 1 ? 0 : to_actions + ranges->action[low]);
	print_search(ranges, low, middle, at + 1);
	print_search(ranges, middle, high, at + middle - low);
}

/* Like print_filter(). It also allows `numbers`: calls too new for libseccomp to name. */
static inline void print_ranges(scmp_filter_ctx filter, const char *name, const int *numbers,
                                size_t count)
{
	size_t len;
	const struct sock_filter *steps = compile(filter, name, &len);
	struct ranges ranges = { 0 };

	for (uint32_t number = 0; number < NUMBERS; number++) {
		bool added = false;

		for (size_t i = 0; i < count; i++)
			added = added || numbers[i] == (int)number;
		add_number(&ranges, number, added ? SCMP_ACT_ALLOW : action_for(steps, number));
	}
	must(ranges.count + ACTIONS_MAX < UINT8_MAX ? 0 : -E2BIG, "ranges");

	printf("static const struct sock_filter %s[] = {\n", name);
	STEP(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch), 0, 0);
	STEP(BPF_JMP | BPF_JEQ | BPF_K, target(), 1, 0);
	STEP(BPF_RET | BPF_K, SCMP_ACT_KILL_PROCESS, 0, 0);
	STEP(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0, 0);
	print_search(&ranges, 0, ranges.count, 0);
	for (size_t i = 0; i < ranges.action_count; i++)
		STEP(BPF_RET | BPF_K, ranges.actions[i], 0, 0);
	printf("};\n");
}
