/*
 * The shell that runs when no command is given. The user's start-up files never come in. Instead
 * it gets a file with the aliases, functions and settings that they define. In the monitor.
 */
#include <sys/mman.h>

#include "base/err.h"
#include "base/fd.h"
#include "base/spawn.h"
#include "fs/mount.h"
#include "policy/shell/definitions.h"
#include "run/features.h"
#include "run/features/shell/listing.h"

#define STARTUP_SIZE_MAX (32 << 20)

static struct buf startup;

static bool is_active(const struct policy *policy)
{
	return policy->shell.program && policy->shell.file;
}

static bool rules(struct policy *policy, UNUSED struct error *error)
{
	if (is_active(policy))
		policy_add_path(policy, PATH_FILE, policy->shell.file, "your shell")->bytes =
			&startup;
	return true;
}

static bool is_shown(const char *path, const void *context)
{
	const struct policy *policy = context;
	auto_free char *file = xstrndup(path, strcspn(path, "\n"));
	auto_resolved struct resolved found = path_resolve(file);
	struct path_decision decision = view_decide(&policy->view, found.real);

	return S_ISREG(found.mode) && decision.host && decision.access >= ACCESS_READ;
}

static bool is_set(const char *name, const void *context)
{
	return env_is_set(&((const struct policy *)context)->env, name);
}

/* In a child, since the listing holds credentials and init inherits the monitor's memory. */
static bool write_definitions(const struct policy *policy, int out)
{
	struct definition_rules how = { .shell = &policy->shell,
		                        .token_prefixes = policy->env.token_prefixes,
		                        .is_shown = is_shown,
		                        .is_set = is_set,
		                        .context = policy };
	auto_buf struct buf listing = { 0 }, code = { 0 }, left_out = { 0 };
	const char *problem = shell_list(policy, &listing);

	if (!problem && !definitions_choose(&listing, &how, &code, &left_out))
		problem = "its list of definitions is malformed";
	if (problem)
		note("your shell starts without your settings: %s; in those files, skip what needs "
		     "a "
		     "terminal if $SBX is set",
		     problem);
	if (left_out.len)
		note("left out of your shell, since each seems to hold a credential: %s",
		     left_out.data);
	return write_all(out, code.data, code.len);
}

static void planned(struct run *run)
{
	const struct policy *policy = run->policy;

	if (!is_active(policy))
		return;
	if (!policy->shell.plain && policy->shell.list.len) {
		auto_close int file = memfd_create("definitions", MFD_CLOEXEC);
		int status = -1;

		if (file >= 0 && fork_and_wait(&status))
			_exit(!write_definitions(policy, file));
		if (status != 0 || lseek(file, 0, SEEK_SET) < 0 ||
		    !read_all(file, STARTUP_SIZE_MAX, &startup))
			die("cannot read your shell's settings; to start without them, add --set "
			    "shell.own=no");
	}
	vec_each(line, &policy->shell.after)
		buf_printf(&startup, "%s\n", *line);
}

static void ready(struct run *run)
{
	if (is_active(run->policy) && !run->private_dir &&
	    !mount_fill(&run->sandbox, late_file_number(run->policy, &startup), &startup))
		die_errno("cannot write the shell's start-up file");
}

const struct run_feature shell_feature = { .rules = rules, .planned = planned, .ready = ready };
