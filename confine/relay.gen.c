/*
 * The filter of a child that checks a stream on its way between descriptors that it holds. No call
 * takes a path, an address or a process. Runs at build time.
 */
#include "confine/service.h"

int main(void)
{
	scmp_filter_ctx filter = new_filter(SCMP_ACT_ERRNO(ENOSYS));

	add_calls(filter, SCMP_ACT_ALLOW,
	          "read write splice poll ppoll close restart_syscall "
	          "brk mmap mremap munmap madvise futex exit exit_group");
	print_filter(filter, "relay_filter");
	return 0;
}
