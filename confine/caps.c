/* Capabilities. Runs in init. */
#include "confine/caps.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/err.h"

void caps_drop(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
	int cap = 0;

	/* With the bounding set empty, exec gives root nothing back. EINVAL marks the last one. */
	while (prctl(PR_CAPBSET_DROP, cap, 0, 0, 0) == 0)
		cap++;
	if (errno != EINVAL || cap <= CAP_SYS_ADMIN || syscall(SYS_capset, &header, none) < 0)
		die_errno("cannot drop capabilities");
}
