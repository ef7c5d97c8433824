/*
 * The program that seccomp_enforce() loads answers as libseccomp's own programs do. sbx rewrites
 * those as a search over ranges (confine/ranges.h), and patches them into one (confine/seccomp.c).
 */
#include "confine/seccomp.h"

#include <sys/syscall.h>

#include "confine/ranges.h"
#include "tests/unit/check.h"

#define X32_BIT 0x40000000
#define ALL_OPTIONS (2 * SECCOMP_HEAR_LISTEN - 1)
/* listen() is heard only with namespaces, so it is tried with their options alone. */
#define WITH_LISTEN                                                                                \
	(SECCOMP_HEAR_LISTEN | SECCOMP_REPORTED | SECCOMP_NESTING | SECCOMP_NO_GROUP_SIGNALS)
#define ARGUMENT_SAMPLES 300

/* In order of precedence. A filter applies if all of `with` and none of `without` are set. */
static struct reference {
	const char *name;
	unsigned with, without;
	const int *also_allowed;
	size_t also_count;
	struct sock_filter steps[BPF_MAXINSNS];
} references[] = {
	{ .name = "reported_filter", .with = SECCOMP_REPORTED },
	{ .name = "listen_filter", .with = SECCOMP_REPORTED | SECCOMP_HEAR_LISTEN },
	{ .name = "arguments_filter" },
	{ .name = "nesting_calls_filter", .with = SECCOMP_NESTING },
	{ .name = "namespaces_filter", .without = SECCOMP_NESTING },
	{ .name = "calls_filter", .without = SECCOMP_NESTING },
	{ .name = "group_signals_filter", .with = SECCOMP_NO_GROUP_SIGNALS },
	{ .name = "on_host_filter", .with = SECCOMP_ON_HOST },
	{ .name = "truncate_filter", .with = SECCOMP_NO_TRUNCATE },
	{ .name = "unix_datagrams_filter", .with = SECCOMP_NO_UNIX_DATAGRAMS },
	{ .name = "unix_filter", .with = SECCOMP_NO_UNIX },
	{ .name = "internet_filter", .with = SECCOMP_NO_INTERNET },
	{ .name = "one_group_filter", .with = SECCOMP_ONE_GROUP },
	{ .name = "broker_filter", .with = SECCOMP_BROKERED },
};

static struct sock_filter finals[ALL_OPTIONS + 1][BPF_MAXINSNS], *next_final;
/* The values that the filters compare arguments with. */
static uint32_t constants[BPF_MAXINSNS], constant_count;
static bool read_argument;

static void keep(scmp_filter_ctx filter, const char *name, const int *numbers, size_t count)
{
	size_t len, index = 0;
	const struct sock_filter *steps = compile(filter, name, &len);

	while (index < ARRAY_LEN(references) && !streq(references[index].name, name))
		index++;
	must(index < ARRAY_LEN(references) ? 0 : -ENOENT, name);
	memcpy(references[index].steps, steps, len * sizeof(*steps));
	references[index].also_allowed = numbers;
	references[index].also_count = count;
	for (size_t i = 0; i < len && !count; i++)
		if (BPF_CLASS(steps[i].code) == BPF_JMP)
			constants[constant_count++] = steps[i].k;
}

/* The generator runs here, and hands over libseccomp's programs in place of printing them. */
int generate(void);
#define main generate
#define print_ranges keep
#define print_filter(filter, name) keep(filter, name, NULL, 0)
#include "confine/sandbox.gen.c" /* NOLINT(bugprone-suspicious-include) */
#undef main

/* The linker sends syscall() here, so the program is kept and not loaded. */
long wrapped_syscall(long number, long mode, long flags,
                     const struct sock_fprog *program) __asm__("__wrap_syscall");

long wrapped_syscall(long number, UNUSED long mode, UNUSED long flags,
                     const struct sock_fprog *program)
{
	must(number == SYS_seccomp ? 0 : -ENOSYS, "syscall");
	memcpy(next_final, program->filter, program->len * sizeof(*next_final));
	return 0;
}

static uint32_t interpret(const struct sock_filter *step, const struct seccomp_data *call)
{
	for (uint32_t value = 0;; step++) {
		switch (step->code) {
		case BPF_RET | BPF_K:
			return step->k;
		case BPF_LD | BPF_W | BPF_ABS:
			memcpy(&value, (const char *)call + step->k, sizeof(value));
			read_argument |= step->k >= offsetof(struct seccomp_data, args);
			break;
		case BPF_ALU | BPF_AND | BPF_K:
			value &= step->k;
			break;
		case BPF_JMP | BPF_JA:
			step += step->k;
			break;
		case BPF_JMP | BPF_JEQ | BPF_K:
			step += value == step->k ? step->jt : step->jf;
			break;
		case BPF_JMP | BPF_JGT | BPF_K:
			step += value > step->k ? step->jt : step->jf;
			break;
		case BPF_JMP | BPF_JGE | BPF_K:
			step += value >= step->k ? step->jt : step->jf;
			break;
		default:
			must(-ENOTSUP, "an unknown instruction");
		}
	}
}

static uint32_t reference_action(const struct reference *reference, const struct seccomp_data *call)
{
	for (size_t i = 0; i < reference->also_count; i++)
		if (call->arch == target() && call->nr == reference->also_allowed[i])
			return SCMP_ACT_ALLOW;
	return interpret(reference->steps, call);
}

/* Under each set of options, the first filter that does not allow the call decides. */
static void compare(const struct seccomp_data *call)
{
	uint32_t actions[ARRAY_LEN(references)];

	for (size_t i = 0; i < ARRAY_LEN(references); i++)
		actions[i] = reference_action(&references[i], call);
	for (unsigned options = 0; options <= ALL_OPTIONS && !checks_failed; options++) {
		if (options & SECCOMP_HEAR_LISTEN && options & ~(unsigned)WITH_LISTEN)
			continue;

		uint32_t expected = SCMP_ACT_ALLOW, actual = interpret(finals[options], call);

		for (size_t i = 0; i < ARRAY_LEN(references) && expected == SCMP_ACT_ALLOW; i++)
			if (!(references[i].with & ~options) && !(references[i].without & options))
				expected = actions[i];
		if (actual != expected)
			printf("# call %#x with options %#x gives %#x, not %#x\n", call->nr,
			       options, actual, expected);
		CHECK(actual == expected);
	}
}

static void compare_number(uint32_t arch, uint32_t number)
{
	struct seccomp_data call = { .nr = (int)number, .arch = arch };

	read_argument = false;
	compare(&call);
	for (int sample = 0; read_argument && sample < ARGUMENT_SAMPLES; sample++) {
		for (size_t i = 0; i < ARRAY_LEN(call.args); i++)
			call.args[i] = (uint64_t)(random_below(8) == 0) << 32 |
			               constants[random_below(constant_count)];
		compare(&call);
	}
}

static void the_final_program_answers_as_libseccomp_does(void)
{
	CHECK(generate() == 0);
	for (unsigned options = 0; options <= ALL_OPTIONS; options++) {
		next_final = finals[options];
		seccomp_enforce(options, NULL);
	}
	for (uint32_t number = 0; number <= NUMBERS; number++) {
		compare_number(target(), number);
		compare_number(target(), number | X32_BIT);
		compare_number(SCMP_ARCH_X86, number);
	}
	compare_number(target(), X32_BIT - 1);
	compare_number(target(), UINT32_MAX);
}

int main(void)
{
	RUN(the_final_program_answers_as_libseccomp_does);
	return checks_failed != 0;
}
