/* What the filter generators share. They run at build time and print C. */
#pragma once

#include <linux/filter.h>
#include <seccomp.h>

#include "base/common.h"

static inline void must(int result, const char *what)
{
	if (result < 0) {
		fprintf(stderr, "cannot compile the seccomp filter: %s: %s\n", what,
		        strerror(-result));
		exit(1);
	}
}

/* A filter laid out as a tree, which the kernel loads four times faster than a list. */
static inline scmp_filter_ctx new_filter(uint32_t default_action)
{
	scmp_filter_ctx filter = seccomp_init(default_action);

	must(filter ? 0 : -ENOMEM, "seccomp_init");
	must(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2), "optimize");
	must(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS), "badarch");
	return filter;
}

/* Give `action` to each of the calls in `names`, between spaces, that this architecture has. */
static inline void add_calls(scmp_filter_ctx filter, uint32_t action, const char *names)
{
	char *copy = strdup(names);

	for (char *rest = copy, *name; (name = strsep(&rest, " "));) {
		int call = seccomp_syscall_resolve_name(name);

		must(call == __NR_SCMP_ERROR ? -ENOSYS : 0, name);
		if (call >= 0)
			must(seccomp_rule_add(filter, action, call, 0), name);
	}
	free(copy);
}

/* Compare an int argument, whose upper 32 bits the kernel ignores. */
#define INT_ARG_IS(index, value) SCMP_CMP(index, SCMP_CMP_MASKED_EQ, 0xffffffff, (uint32_t)(value))

/* Print the filter as `static const struct sock_filter NAME[]`, and release it. */
static inline void print_filter(scmp_filter_ctx filter, const char *name)
{
	FILE *compiled = tmpfile();
	struct sock_filter step;

	must(compiled ? seccomp_export_bpf(filter, fileno(compiled)) : -errno, name);
	must(fseek(compiled, 0, SEEK_SET), name);
	printf("static const struct sock_filter %s[] = {\n", name);
	while (fread(&step, sizeof(step), 1, compiled) == 1)
		printf("\t{ 0x%x, %u, %u, 0x%x },\n", step.code, step.jt, step.jf, step.k);
	printf("};\n");
	fclose(compiled);
	seccomp_release(filter);
}
