/*
 * Naming the settings that a copy lacks, after a run in which a program read that copy. Each copy
 * starts with an access time of zero, which the first read changes. What a merged copy lacks is
 * named only when that has changed, and a credential in only one repository. Runs in the monitor.
 */
#include <sys/statvfs.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/escape.h"
#include "base/fd.h"
#include "run/backend.h"
#include "run/features.h"
#include "run/features/merged_settings.h"

/* Without mounts the copy is on the host's disk, which may record no access at all. */
static bool was_read(const struct run *run, const char *inside)
{
	auto_free char *real = path_real_nofollow("/", inside);
	const struct resolved_rule *base = view_decide(&run->policy->view, real).base;

	if (!base || base->rule->kind != PATH_FILE)
		return false;

	auto_free char *linked = run->private_dir ? path_join(run->private_dir, real + 1) : NULL;
	auto_close int fd =
		linked ? open(linked, O_PATH | O_CLOEXEC) : backend_open(run, real, O_PATH, 0);
	struct statvfs disk;
	struct stat st;

	return fd >= 0 && fstat(fd, &st) == 0 &&
	       (st.st_atime || (fstatvfs(fd, &disk) == 0 && disk.f_flag & ST_NOATIME));
}

/* A reason may end in a fix of its own. Otherwise a key can be named, or the whole file shown. */
static char *fix_for(const struct settings_copy *copy, const struct dropped_setting *setting)
{
	bool by_key = !strpbrk(setting->name, " ,*?[\\$");
	auto_free char *line = xasprintf("settings %s.keep=%s", copy->tool->name, setting->name);
	auto_free char *word = shell_quote(by_key ? line : copy->source);

	if (strstr(setting->reason, "; "))
		return xstrdup("");
	if (by_key)
		return xasprintf("; to let it in, add: --set %s", word);
	return xasprintf("; to show the file as it is, add: --read %s --unhide %s", word, word);
}

static void name_loss(const struct settings_copy *copy, const struct dropped_setting *setting,
                      size_t others)
{
	auto_free char *source = path_for_user(copy->source);
	auto_free char *fix = fix_for(copy, setting);
	auto_free char *more =
		others ? xasprintf(" (and %zu more, which 'sbx explain' lists)", others) : NULL;

	if (setting->kept)
		note("%s of %s may not work inside, because %s", setting->name, source,
		     setting->reason);
	else
		note("the copy of %s lacks %s%s, because %s%s", source, setting->name, more ?: "",
		     setting->reason, fix);
}

/* The items of a list share a name, and often a reason. */
static bool is_repeat(const struct settings_copy *copy, const struct dropped_setting *setting)
{
	for (const struct dropped_setting *other = copy->dropped.at; other < setting; other++)
		if (streq(other->name, setting->name) && streq(other->reason, setting->reason))
			return true;
	return false;
}

/* Leave an empty file for this loss. False if a run in any repository has left it already. */
static bool mark_named(const struct settings_copy *copy, const struct dropped_setting *setting)
{
	auto_free char *text =
		xasprintf("%s\n%s\n%s", copy->source, setting->name, setting->reason);
	auto_close int dir = own_dir_try(DIR_STATE, "named-1");

	return mknodat(dir, digest_sha256(text, strlen(text)).hex, S_IFREG | 0600, 0) == 0 ||
	       errno != EEXIST;
}

/* Each notable loss gets a line. The rest, mostly credentials, share the last one. */
static void name_losses(const struct settings_copy *copy)
{
	const struct dropped_setting *first = NULL;
	size_t others = 0;

	vec_each(setting, &copy->dropped) {
		if (setting->expected || is_repeat(copy, setting))
			continue;
		if (setting->notable) {
			name_loss(copy, setting, 0);
		} else if (!copy->merged || mark_named(copy, setting)) {
			others += first != NULL;
			first = first ?: setting;
		}
	}
	if (first)
		name_loss(copy, first, others);
}

static void finish(struct run *run)
{
	vec_each(copy, &run->policy->copies)
		if (settings_first_loss(copy) && run->started && !quiet &&
		    (copy->merged ? merge_has_new_losses(copy) : was_read(run, copy->path)))
			name_losses(copy);
}

const struct run_feature lost_settings_feature = { .finish = finish };
