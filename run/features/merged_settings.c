/*
 * Bringing the host's changes into the settings that a state holds. Runs in the monitor. A state's
 * file is the sandbox's work, and may hold a key that was typed inside, so a confined child
 * parses it. That child can only print the merged text; the monitor writes the files.
 */
#include "run/features/merged_settings.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/escape.h"
#include "base/fd.h"
#include "base/spawn.h"
#include "fs/store.h"
#include "net/confine_service.h"
#include "policy/toolconfig/tree/copy.h"
#include "policy/toolconfig/tree/merge_record.h"
#include "run/features.h"
#include "state/lock.h"

/* How much larger than the host's copy a state's file may be. */
#define GROWTH_MAX (16 << 20)

/* The child's exit status. */
enum verdict {
	UNCHANGED,
	MERGED,    /* it has printed the new text */
	TAKE_HOST, /* the state has nothing of its own */
	UNREADABLE,
	FAILED
};

struct merge {
	const struct policy *policy;
	const struct settings_copy *copy;
	const char *base; /* the host's copy at the last merge, or NULL */
	int dir;          /* that has the file */
	const char *name;
};

static strings with_new_losses; /* the paths of those copies */

static strings firm_arguments;

const strings *merge_firm_arguments(void)
{
	return &firm_arguments;
}

bool merge_has_new_losses(const struct settings_copy *copy)
{
	return strings_contain(&with_new_losses, copy->path);
}

/* Keep what cannot be parsed under another name. Left in place, it would undo every firm setting.
 */
static bool move_aside(const struct merge *merge)
{
	auto_free char *aside = unique_name(merge->name, ".broken");
	auto_free char *shown = path_for_user(merge->copy->path);

	if (!rename_new(merge->dir, merge->name, merge->dir, aside))
		return false;
	say("the sandbox's %s could not be read, and starts again from yours; inside, the old one "
	    "is beside it as %s",
	    shown, aside);
	return true;
}

static char *firm_keys(const struct tool_settings *tool)
{
	struct buf keys = { 0 };

	buf_puts(&keys, tool->firm ?: "");
	vec_each(line, &tool->forced)
		buf_printf(&keys, " %.*s", (int)strcspn(*line, " +="), *line);
	return buf_take(&keys);
}

/* The program may be running in another sandbox, so its file is left alone if it can be. */
static bool is_unchanged(const struct settings_format *format, json_t *state, json_t *merged,
                         const struct buf *printed)
{
	auto_buf struct buf before = { 0 };

	if (!json_equal(state, merged))
		return false;
	/* The order of the keys counts too. */
	format->print(state, &before);
	return streq(buf_str(&before), buf_str(printed));
}

/* A file with entries by workspace may have other worktrees' too, which only a merge keeps. */
static bool names_path(const char *text, const char *path)
{
	auto_buf struct buf quoted = { 0 };

	tree_print_string(path, strlen(path), &quoted);
	return strstr(text, quoted.data);
}

/* Runs in the child, whose memory goes with it. */
static enum verdict print_merged(const struct merge *merge, int output)
{
	const struct tool_settings *tool = merge->copy->tool;
	const char *host = merge->copy->text;
	int fd = open_beneath(merge->dir, merge->name, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
	const char *text =
		fd < 0 && errno == ENOENT ? "" : tree_read_text(fd, strlen(host) + GROWTH_MAX);

	if (!text)
		return UNREADABLE;
	if (streq(text, host))
		return UNCHANGED;
	/* An empty file may be what a mount has left, and says nothing of the user's wishes. */
	if (!*text)
		return TAKE_HOST;

	struct tree_merge trees = { .scope = tree_scope_of(merge->policy, tool),
		                    .firm = firm_keys(tool) };
	if (merge->base && streq(text, merge->base) && !names_path(host, trees.scope.main_worktree))
		return TAKE_HOST;
	json_object_seed(0); /* it opens /dev/urandom */
	confine_parser("sbx-settings", output);

	trees.state = tool->format->parse(text, NULL);
	if (!trees.state)
		return UNREADABLE;
	trees.host = tool->format->parse(host, NULL);
	trees.base = !merge->base               ? NULL
	             : streq(merge->base, host) ? trees.host
	                                        : tool->format->parse(merge->base, NULL);

	json_t *merged = tree_merge(&trees);
	struct buf printed = { 0 };
	tool->format->print(merged, &printed);
	if (is_unchanged(tool->format, trees.state, merged, &printed))
		return UNCHANGED;
	/* With its NUL, since an empty file cannot be mapped. */
	return write_all(output, buf_str(&printed), printed.len + 1) ? MERGED : FAILED;
}

/* The text is unmapped again, so that init does not inherit it. */
static bool save_merged(const struct merge *merge, int output)
{
	struct cursor text = map_whole_file(output);

	if (!text.left)
		return false;

	bool saved = replace_file_durably(merge->dir, merge->name, text.at, text.left - 1, 0600);
	munmap((void *)text.at, text.left);
	return saved;
}

/* False sets errno. */
static bool merge_file(const struct merge *merge)
{
	auto_close int output = memfd_create("merged", MFD_CLOEXEC);
	const char *host = merge->copy->text;
	int status = -1;

	/* Not _exit(), whose sanitized form makes calls that the child's filter refuses. */
	if (output >= 0 && fork_and_wait(&status))
		syscall(SYS_exit_group, print_merged(merge, output));
	if (status < 0)
		return false;

	int verdict = WIFEXITED(status) ? WEXITSTATUS(status) : FAILED;
	if (verdict == MERGED)
		return save_merged(merge, output);
	if (verdict == TAKE_HOST || verdict == UNREADABLE)
		return (verdict == TAKE_HOST || move_aside(merge)) &&
		       replace_file(merge->dir, merge->name, host, strlen(host), 0600);
	errno = ECANCELED;
	return verdict == UNCHANGED;
}

static struct digest stamp_of(const struct merge *merge)
{
	struct stat st = { 0 };

	fstatat(merge->dir, merge->name, &st, AT_SYMLINK_NOFOLLOW);

	auto_free char *stamp = file_stamp(&st);
	return digest_sha256(stamp, strlen(stamp));
}

static struct digest digest_of_losses(const struct settings_copy *copy)
{
	auto_buf struct buf names = { 0 };

	vec_each(setting, &copy->dropped)
		buf_printf(&names, "%s\n%s\n", setting->name, setting->reason);
	return digest_sha256(buf_str(&names), names.len);
}

/* Returns 0, or an error number. */
static int merge_and_record(const struct merge *merge, const char *path,
                            struct merge_record *record)
{
	if (!merge_file(merge))
		return errno ?: EIO;
	/* Without a cache key the stamp is not used, and the record need not change. */
	if (*record->cache_key.hex)
		record->stamp = stamp_of(merge);
	return !path || merge_record_write(path, record) ? 0 : errno ?: EIO;
}

static bool is_same_output(struct cursor a, struct cursor b)
{
	return a.left == b.left && memcmp(a.at, b.at, a.left) == 0;
}

/* Open or make a folder of a state. What a sandbox has put in its way gets another name. */
static int claim_folder(int top, const char *path)
{
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
	auto_free char *above = xstrndup(path, slash ? (size_t)(slash - path) : 0);
	auto_close int parent = slash ? claim_folder(top, above) : force_open_folder(top, "");
	int dir = force_open_folder(parent, name);

	if (dir >= 0)
		return dir;

	auto_free char *aside = unique_name(name, ".broken");
	if (errno == ELOOP || errno == ENOTDIR)
		rename_new(parent, name, parent, aside);
	return mkdirs_beneath(parent, name, 0700);
}

/* The host's firm and forced settings alone; nothing if it has no firm one. */
static void print_firm(const struct merge *merge, struct buf *out)
{
	const struct tool_settings *tool = merge->copy->tool;
	struct tree_scope scope = tree_scope_of(merge->policy, tool);

	scope.keep = tool->firm;

	json_auto_t *host = tool->format->parse(merge->copy->text, &scope);
	json_auto_t *emptied = json_object();
	/* They are what comes back to a state from which all has been removed. */
	json_auto_t *firm = tree_merge(&(struct tree_merge){
		.scope = scope, .firm = tool->firm, .base = host, .host = host, .state = emptied });

	if (!json_object_size(firm))
		return;
	vec_each(line, &tool->forced)
		tree_force(firm, *line);
	tool->format->print(firm, out);
}

/*
 * Write the firm settings to a file of their own as well. One bad value that was added inside can
 * make a program reject the merged file whole.
 */
static void write_firm(const struct merge *merge, const struct resolved_rule *state)
{
	auto_buf struct buf text = { 0 };

	print_firm(merge, &text);
	if (!text.len)
		return;

	auto_free char *name = xasprintf("sbx-firm-%s", merge->name);
	auto_free char *folder = path_parent(merge->copy->path);
	auto_free char *stored = path_join(state->source, path_below(state->rule->path, folder));
	if (!replace_file(merge->dir, name, text.data, text.len, 0600))
		die("cannot write '%s/%s': %s; mend that, or remove it", stored, name,
		    strerror(errno));
	vec_push(&firm_arguments,
	         xasprintf("%s=%s/%s", merge->copy->tool->firm_option,
	                   sandbox_can(merge->policy, CAN_MOUNT) ? folder : stored, name));
}

static void merge_into(const struct policy *policy, const struct settings_copy *copy,
                       const struct resolved_rule *state)
{
	auto_free char *folder = path_parent(copy->path);
	auto_free char *owner = path_parent(state->source);
	auto_free char *record_path = merge_record_path(policy, copy);
	const char *below = path_below(state->rule->path, folder);
	auto_close int lock = open_beneath(AT_FDCWD, owner, O_RDONLY | O_DIRECTORY, 0);
	auto_close int top = force_open_folder(AT_FDCWD, state->source);
	auto_close int inner = *below ? claim_folder(top, below) : -1;
	struct merge merge = { .policy = policy,
		               .copy = copy,
		               .dir = *below ? inner : top,
		               .name = path_name(copy->path) };
	int error = merge.dir < 0 ? errno : 0;
	struct merge_record last, next = { .cache_key = copy->cache_key,
		                           .losses = digest_of_losses(copy),
		                           .output = copy->output };

	/* Runs that start together take turns. Where there are no locks, the same result is likely.
	 */
	lock_take(lock, LOCK_EX);
	if (!error && copy->tool->firm_option)
		write_firm(&merge, state);
	merge.base = merge_record_read(policy, copy, &last) ? last.text : NULL;
	if (!streq(last.losses.hex, next.losses.hex))
		vec_push(&with_new_losses, copy->path);
	else if (streq(last.cache_key.hex, next.cache_key.hex) &&
	         streq(last.stamp.hex, stamp_of(&merge).hex))
		return;

	bool recorded = merge.base && !*next.cache_key.hex && !merge_has_new_losses(copy) &&
	                is_same_output(last.output, next.output);
	error = error ?: merge_and_record(&merge, recorded ? NULL : record_path, &next);
	if (error)
		die("cannot bring your settings into '%s/%s': %s; mend that, or remove that file "
		    "or its folder",
		    state->source, path_below(state->rule->path, copy->path), strerror(error));
}

/* A hook that cannot be started blocks nothing, and its program carries on. */
static void require_script(const struct policy *policy, const struct settings_copy *copy,
                           const struct required_script *script)
{
	auto_free char *real = path_real(script->path);
	struct path_decision decision = view_decide(&policy->view, real);
	bool unset = script->variable && !policy_get_env(policy, script->variable);

	if (decision.host && decision.access >= ACCESS_READ && !unset)
		return;

	auto_free char *source = path_for_user(copy->source);
	auto_free char *word = shell_quote(real);
	auto_free char *line = xasprintf("settings %s.drop=%s", copy->tool->name, script->setting);
	auto_free char *without = shell_quote(line);
	say("%s of %s runs %s, which is not there inside", script->setting, source, word);
	if (unset)
		say("its path needs a variable; to pass that, add: --env %s", script->variable);
	else if (!decision.hide)
		say("to show it, add: --read %s", word);
	else if (decision.hide->rule->from.layer == LAYER_DEFAULT && !decision.hide->rule->sealed)
		say("to show it, add: --read %s --unhide %s", word, word);
	else
		say("for the rule that hides it, run: sbx why read %s", word);
	die("or, to run without that setting, add: --set %s", without);
}

/* As for any copy: none gets around a "hide" of the user's, or through a sandbox's symlink. */
static bool may_merge(const struct policy *policy, const struct settings_copy *copy)
{
	auto_free char *real = path_real(copy->source);
	struct path_decision decision = view_decide(&policy->view, real);
	const struct path_rule *hide = decision.hide ? decision.hide->rule : NULL;

	if (copy->steered)
		return !hide && decision.host;
	return !hide || (hide->from.layer == LAYER_DEFAULT && !hide->sealed);
}

static void planned(struct run *run)
{
	const struct policy *policy = run->policy;

	vec_each(copy, &policy->copies) {
		vec_each(script, &copy->scripts)
			require_script(policy, copy, script);

		const struct path_rule *state = copy->merged && may_merge(policy, copy)
		                                        ? state_rule_above(policy, copy->path)
		                                        : NULL;
		for (size_t i = 0; state && i < policy->view.places.len; i++) {
			const struct resolved_rule *place = &policy->view.places.at[i];

			if (place->rule->kind == PATH_STATE &&
			    streq(place->rule->path, state->path)) {
				merge_into(policy, copy, place);
				break;
			}
		}
	}
}

const struct run_feature merged_settings_feature = { .planned = planned };
