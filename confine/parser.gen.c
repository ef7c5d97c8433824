/*
 * The filter of a child that already has its input in memory: it can allocate, write to a
 * descriptor that it holds, and exit. Runs at build time.
 */
#include "confine/service.h"

int main(void)
{
	scmp_filter_ctx filter = new_filter(SCMP_ACT_ERRNO(ENOSYS));

	add_calls(filter, SCMP_ACT_ALLOW,
	          "write close brk mmap mremap munmap madvise futex exit exit_group");
	print_filter(filter, "parser_filter");
	return 0;
}
