/* Trying each layer in a throwaway process, and naming the likely cause when one is missing. */
#include "run/backend/probe.h"

#include <linux/capability.h>
#include <linux/if.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/err.h"
#include "base/fd.h"
#include "base/inside_sbx.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/userns.h"
#include "confine/landlock.h"
#include "confine/seccomp.h"
#include "fs/mount.h"
#include "net/openssl.h"
#include "run/backend/namespaces.h"

#define NOT_TRIED (-1)

static bool try_mount(const char *type)
{
	auto_close int tree = tree_new(type, NULL, MOUNT_INERT | MOUNT_ATTR_NOEXEC);

	return tree_attach(tree, AT_FDCWD, "/proc/fs");
}

static bool try_loopback(void)
{
	auto_close int fd =
		unshare(CLONE_NEWNET) < 0 ? -1 : socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	return fd >= 0 && ioctl(fd, SIOCSIFFLAGS,
	                        &(struct ifreq){ .ifr_name = "lo", .ifr_flags = IFF_UP }) == 0;
}

static bool try_seccomp(void)
{
	struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);

	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	       syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0,
	               &(struct sock_fprog){ 1, &allow }) == 0;
}

static int outcome(bool worked)
{
	return worked ? 0 : errno;
}

static void try_layers(int *errors)
{
	uid_t uid = geteuid();
	gid_t gid = getegid();
	pid_t child = clone_namespaces();

	errors[PROBE_NAMESPACES] = outcome(child >= 0);
	if (child == 0) {
		errors[PROBE_USER_MAP] = outcome(userns_map_self(uid, gid));
		if (!errors[PROBE_USER_MAP]) {
			errors[PROBE_MOUNTS] = outcome(try_mount("tmpfs"));
			errors[PROBE_PROCFS] = outcome(try_mount("proc"));
			errors[PROBE_LOOPBACK] = outcome(try_loopback());
		}
		_exit(0);
	}
	child_wait(child);

	child = fork();
	if (child == 0) {
		errors[PROBE_SECCOMP] = outcome(try_seccomp());
		_exit(0);
	}
	child_wait(child);
	errors[PROBE_LANDLOCK] = landlock_abi() >= LANDLOCK_ABI_REFER ? 0
	                         : landlock_abi()                     ? EPROTO
	                                                              : errno;
}

static bool file_has(const char *path, const char *text, bool at_start)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	auto_buf struct buf content = { 0 };
	const char *found =
		fd >= 0 && read_all(fd, 1 << 20, &content) ? strstr(buf_str(&content), text) : NULL;

	return found && (!at_start || found == content.data);
}

static bool is_wsl1(void)
{
	struct utsname kernel;

	return uname(&kernel) == 0 && strstr(kernel.release, "-Microsoft");
}

static bool in_container(void)
{
	return access("/.dockerenv", F_OK) == 0 || access("/run/.containerenv", F_OK) == 0 ||
	       access("/run/systemd/container", F_OK) == 0;
}

static bool is_filtered(void)
{
	return file_has("/proc/self/status", "Seccomp:\t2", false);
}

static bool has_apparmor_profile(void)
{
	return file_has("/proc/self/attr/apparmor/current", "(enforce)", false) ||
	       file_has("/proc/self/attr/current", "(enforce)", false);
}

/*
 * Ubuntu's sysctl shows in every container too, so being on proves nothing. It applies only to a
 * user's process that has no profile, and lets the namespace be made before it refuses to use it.
 */
static bool is_restricted_by_apparmor(enum layer_id layer)
{
	return geteuid() && !has_apparmor_profile() &&
	       !(layer == PROBE_NAMESPACES && (is_filtered() || in_container())) &&
	       file_has("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1", true);
}

static bool is_root_without_setfcap(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return geteuid() == 0 && syscall(SYS_capget, &header, held) == 0 &&
	       !(held[0].effective & 1U << CAP_SETFCAP);
}

static bool kernel_predates_landlock(void)
{
	struct utsname kernel;

	return uname(&kernel) == 0 && strverscmp(kernel.release, "5.13") < 0;
}

static void blame(struct finding *finding, const char *cause, const char *fix)
{
	finding->cause = cause;
	vec_push(&finding->fix, fix);
}

/* Name only the limits that are 0: setting another could lower it. */
static void diagnose_limits(struct finding *finding)
{
	static const char *const kinds[] = { "user", "mnt", "pid", "net", "ipc", "uts", "cgroup" };
	struct buf command = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
		auto_free char *path = xasprintf("/proc/sys/user/max_%s_namespaces", kinds[i]);

		if (file_has(path, "0\n", true))
			buf_printf(&command, "%s user.max_%s_namespaces=16384",
			           command.len ? "" : "sudo sysctl", kinds[i]);
	}
	if (command.len)
		blame(finding, "a sysctl limits namespaces to 0", buf_take(&command));
	else
		blame(finding,
		      "a limit such as user.max_user_namespaces is used up, here or in an outer "
		      "sandbox",
		      "end some programs that hold namespaces, or raise that limit");
}

static void diagnose_namespaces(struct finding *finding, enum layer_id layer, const int *errors)
{
	if (finding->error == ENOSPC) {
		diagnose_limits(finding);
	} else if (finding->error == EAGAIN || finding->error == ENOMEM) {
		blame(finding, "there is no room for another process",
		      "raise 'ulimit -u', or free some memory");
	} else if (layer == PROBE_PROCFS && !errors[PROBE_MOUNTS]) {
		blame(finding, "parts of /proc are masked, as in a container",
		      "start the container with --security-opt systempaths=unconfined");
	} else if (inside_sbx()) {
		blame(finding, "this is inside a sandbox of sbx's",
		      "none is needed: a run here inherits that sandbox");
	} else if (layer == PROBE_NAMESPACES && geteuid() &&
	           file_has("/proc/sys/kernel/unprivileged_userns_clone", "0", true)) {
		blame(finding, "a sysctl turns off unprivileged user namespaces",
		      "sudo sysctl kernel.unprivileged_userns_clone=1");
	} else if (layer == PROBE_USER_MAP && is_root_without_setfcap()) {
		blame(finding,
		      "root needs CAP_SETFCAP to map itself into a namespace, and lacks it",
		      "run sbx as an ordinary user, or start the container with --cap-add SETFCAP");
	} else if (is_restricted_by_apparmor(layer) && in_container()) {
		blame(finding, "the host's AppArmor restricts unprivileged user namespaces",
		      "on the host, give the container an AppArmor profile with the userns rule");
	} else if (is_restricted_by_apparmor(layer)) {
		blame(finding,
		      "AppArmor restricts unprivileged user namespaces, as on Ubuntu 24.04",
		      "sbx doctor --apparmor | sudo tee /etc/apparmor.d/sbx && sudo "
		      "apparmor_parser -r /etc/apparmor.d/sbx");
		finding->needs_apparmor_profile = true;
	} else if (in_container() || is_filtered()) {
		blame(finding, "a container's or a service's security profile refuses it",
		      "start the container with --security-opt seccomp=unconfined --security-opt "
		      "apparmor=unconfined --security-opt systempaths=unconfined");
	} else {
		blame(finding,
		      "the kernel was built without it, or a chroot or a security module refuses "
		      "it",
		      "use a distribution's kernel, outside any chroot; 'sudo dmesg' names a "
		      "security module");
	}
}

/* lsm= replaces the whole list, so a fix that named only Landlock would turn the others off. */
static const char *enabling_landlock(void)
{
	auto_close int fd = open("/sys/kernel/security/lsm", O_RDONLY | O_CLOEXEC);
	auto_buf struct buf active = { 0 };

	if (fd < 0 || !read_all(fd, 4096, &active) || !active.len)
		return "on the kernel's command line, set lsm= to landlock and the modules that "
		       "the "
		       "host's /sys/kernel/security/lsm lists, and reboot";
	return xasprintf("put this on the kernel's command line, and reboot: lsm=landlock,%.*s",
	                 (int)strcspn(active.data, "\n"), active.data);
}

static void diagnose_landlock(struct finding *finding)
{
	static const char upgrade[] = "upgrade to Linux 5.19 or later (Ubuntu 22.04: sudo apt "
				      "install linux-generic-hwe-22.04)";
	static const char unfilter[] =
		"let its seccomp profile allow the three landlock_ calls, as "
		"Docker 23 and later do";

	if (kernel_predates_landlock()) {
		blame(finding, "the kernel is older than Landlock", upgrade);
	} else if (finding->error == EPROTO) {
		blame(finding,
		      "Landlock ABI 1 forbids renaming between folders, which breaks ordinary "
		      "builds",
		      upgrade);
	} else if (finding->error == EOPNOTSUPP) {
		blame(finding, "Landlock is built in, but not among the enabled security modules",
		      enabling_landlock());
	} else if (finding->error != ENOSYS) {
		blame(finding, "a container or an outer sandbox refuses Landlock's calls",
		      unfilter);
	} else if (is_filtered()) {
		/* A filter answers calls that it does not know just as such a kernel does. */
		blame(finding,
		      "a container hides Landlock, or the kernel was built without "
		      "CONFIG_SECURITY_LANDLOCK",
		      unfilter);
		vec_push(&finding->fix, "or, if the host lacks it too, use a kernel built with it");
	} else {
		blame(finding, "the kernel was built without CONFIG_SECURITY_LANDLOCK",
		      "use a kernel built with it, as the large distributions' own are");
	}
}

static void diagnose(struct finding *finding, enum layer_id layer, const int *errors)
{
	if (is_wsl1())
		blame(finding, "WSL1 is not a Linux kernel",
		      "in Windows: wsl --set-version DISTRIBUTION 2");
	else if (layer < PROBE_LANDLOCK)
		diagnose_namespaces(finding, layer, errors);
	else if (layer == PROBE_SECCOMP)
		blame(finding,
		      "the kernel lacks CONFIG_SECCOMP_FILTER, or an outer sandbox refuses it",
		      "use a distribution's kernel");
	else
		diagnose_landlock(finding);
}

void probe_host(struct finding findings[PROBES])
{
	static const char *const names[PROBES] = { "namespaces", "user-map", "mounts", "procfs",
		                                   "loopback",   "landlock", "seccomp" };
	int *errors = shared_alloc(PROBES * sizeof(int));

	for (int i = 0; i < PROBES; i++)
		errors[i] = NOT_TRIED;
	try_layers(errors);
	for (int i = 0; i < PROBES; i++) {
		findings[i] =
			(struct finding){ names[i], errors[i] == 0, errors[i] > 0 ? errors[i] : 0 };
		if (findings[i].error)
			diagnose(&findings[i], i, errors);
		if (findings[i].error && i < PROBE_LANDLOCK && !errors[PROBE_LANDLOCK] &&
		    !errors[PROBE_SECCOMP])
			vec_push(&findings[i].fix, "or use the weaker sandbox that needs no "
			                           "namespaces: --isolation landlock");
	}
	shared_free(errors);
}

struct finding probe_openssl(void)
{
	const char *problem = openssl_try_load();
	struct finding finding = { .name = "openssl", .works = !problem };

	if (problem) {
		finding.error = ELIBACC;
		blame(&finding,
		      xasprintf("%s, so URL rules, secrets and the agents' profiles fail", problem),
		      OPENSSL_FIX);
	}
	return finding;
}

char *apparmor_profile(void)
{
	auto_free char *path = path_real("/proc/self/exe");

	if (strpbrk(path, "\"\\\n*?[]{}^@"))
		die("AppArmor cannot name the path '%s'; install sbx somewhere plainer", path);
	return xasprintf("abi <abi/4.0>,\ninclude <tunables/global>\n\n"
	                 "profile sbx \"%s\" flags=(unconfined) {\n  userns,\n\n"
	                 "  include if exists <local/sbx>\n}\n",
	                 path);
}

void probe_explain(enum layer_id first_layer)
{
	struct finding findings[PROBES];

	probe_host(findings);
	for (const struct finding *finding = findings + first_layer; finding < findings + PROBES;
	     finding++) {
		if (!finding->error)
			continue;
		say("missing layer: %s; likely cause: %s", finding->name, finding->cause);
		vec_each(line, &finding->fix)
			say("fix: %s", *line);
		return;
	}
}

void die_unsupported(const char *what, enum layer_id first_layer)
{
	say("%s: %s", what, strerror(errno));
	probe_explain(first_layer);
	_exit(EXIT_REFUSED);
}
