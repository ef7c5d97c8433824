/*
 * What the filter generators share. They run at build time, on the build machine, and print C for
 * TARGET. libseccomp translates a call from the one to the other by its name. Every other constant
 * comes from the build machine's headers, so only architectures that agree on them are known here.
 */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <seccomp.h>

#include "base/common.h"

#if !defined(__x86_64__) && !defined(__aarch64__)
#error "sbx builds on x86-64 and aarch64 only"
#endif

/* These are the exceptions: the two give them different values. */
#undef O_DIRECT
#undef O_DIRECTORY
#undef O_LARGEFILE
#undef O_NOFOLLOW
#undef O_TMPFILE

static inline void must(int result, const char *what)
{
	if (result < 0) {
		fprintf(stderr, "cannot compile the seccomp filter: %s: %s\n", what,
		        strerror(-result));
		exit(1);
	}
}

static inline uint32_t target(void)
{
	uint32_t known = streq(TARGET, "x86_64")    ? SCMP_ARCH_X86_64
	                 : streq(TARGET, "aarch64") ? SCMP_ARCH_AARCH64
	                                            : 0;

	must(known ? 0 : -ENOTSUP, "there are lists of calls for x86_64 and aarch64, not " TARGET);
	return known;
}

/* A filter laid out as a tree, which the kernel loads four times faster than a list. */
static inline scmp_filter_ctx new_filter(uint32_t default_action)
{
	scmp_filter_ctx filter = seccomp_init(default_action);

	must(filter ? 0 : -ENOMEM, "seccomp_init");
	if (target() != seccomp_arch_native()) {
		must(seccomp_arch_add(filter, target()), TARGET);
		must(seccomp_arch_remove(filter, SCMP_ARCH_NATIVE), TARGET);
	}
	must(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2), "optimize");
	must(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS), "badarch");
	return filter;
}

/* Give `action` to each of the calls in `names`, between spaces, that the target has. */
static inline void add_calls(scmp_filter_ctx filter, uint32_t action, const char *names)
{
	char *copy = strdup(names);

	for (char *rest = copy, *name; (name = strsep(&rest, " "));) {
		int call = seccomp_syscall_resolve_name(name);

		must(call == __NR_SCMP_ERROR ? -ENOSYS : 0, name);
		if (seccomp_syscall_resolve_name_arch(target(), name) >= 0)
			must(seccomp_rule_add(filter, action, call, 0), name);
	}
	free(copy);
}

/* Compare an int argument, whose upper 32 bits the kernel ignores. */
#define INT_ARG_IS(index, value) SCMP_CMP(index, SCMP_CMP_MASKED_EQ, 0xffffffff, (uint32_t)(value))

static inline void print_step(struct sock_filter step)
{
	printf("\t{ 0x%x, %u, %u, 0x%x },\n", step.code, step.jt, step.jf, step.k);
}

/* Returns libseccomp's program, which lasts until the next call, and releases the filter. */
static inline const struct sock_filter *compile(scmp_filter_ctx filter, const char *name,
                                                size_t *len)
{
	static struct sock_filter steps[BPF_MAXINSNS];
	FILE *compiled = tmpfile();

	must(compiled ? seccomp_export_bpf(filter, fileno(compiled)) : -errno, name);
	must(fseek(compiled, 0, SEEK_SET), name);
	*len = fread(steps, sizeof(*steps), BPF_MAXINSNS, compiled);
	must(*len && getc(compiled) == EOF ? 0 : -E2BIG, name);
	fclose(compiled);
	seccomp_release(filter);
	return steps;
}

/* Print the filter as `static const struct sock_filter NAME[]`, and release it. */
static inline void print_filter(scmp_filter_ctx filter, const char *name)
{
	size_t len;
	const struct sock_filter *steps = compile(filter, name, &len);

	printf("static const struct sock_filter %s[] = {\n", name);
	for (size_t i = 0; i < len; i++)
		print_step(steps[i]);
	printf("};\n");
}
