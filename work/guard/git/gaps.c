/*
 * Git settings and hooks that work outside and not inside. Git passes over most of them in silence:
 * a hook whose link dangles, an include that is not there, a filter that fails. Runs in the
 * monitor; distrusts the repository's config and git's trace.
 */
#include "work/guard/git/gaps.h"

#include "base/dirs.h"
#include "base/err.h"
#include "base/escape.h"
#include "base/fd.h"
#include "git/credentials.h"
#include "git/hooks.h"
#include "git/keys.h"
#include "policy/git/needs.h"
#include "policy/git/rules.h"
#include "policy/git/settings.h"
#include "work/hook.h"

/* A repository's config may have any number, and each costs a search of the files or the trace. */
#define SETTINGS_MAX 1000

/* What git must have done for a gap to matter. A field that is NULL allows anything. */
struct trigger {
	enum trace_kind kind;
	const char *commands, *text;
	bool here; /* in the workspace */
};

struct report {
	const struct policy *policy;
	const struct trace *trace; /* NULL if there is none */
};

/* `git tag` is as often asked for a list. */
static bool only_lists_tags(const struct trace_event *event)
{
	return streq(event->command, "tag") &&
	       git_key_matches(event->text, "*?tag *?tag?-[dlnv] *?tag?-[dlnv]?* *?tag?--[cdlpv]* "
	                                    "*?tag?--sort* *?tag?--merged* *?tag?--format*");
}

static bool happened(const struct report *report, struct trigger trigger)
{
	if (!report->trace)
		return true;
	vec_each(event, &report->trace->events)
		if (event->kind == trigger.kind && !(trigger.here && event->elsewhere) &&
		    (!trigger.commands || (git_key_matches(event->command, trigger.commands) &&
		                           !only_lists_tags(event))) &&
		    (!trigger.text || strcasestr(event->text, trigger.text)))
			return true;
	return false;
}

/* `what` is the start of a sentence, which goes on "because PATH is ...". */
static void tell_missing(const struct report *report, const char *what, const char *path)
{
	auto_free char *real = path_real(path);
	auto_free char *word = shell_quote(path);
	auto_free char *name = path_for_user(path);
	struct path_decision decision = view_decide(&report->policy->view, real);

	if (decision.hide)
		say("%s, because '%s' is hidden; for the rule, run: sbx why read %s", what, name,
		    word);
	else
		say("%s, because '%s' is not there; to show it, add: --read %s", what, name, word);
}

/* Under a grant of the home, git reads the user's own ~/.gitconfig and not sbx's copy. */
static bool reads_own_global(const struct policy *policy)
{
	auto_free char *global = path_join(home_real(), ".gitconfig");

	return !policy->git_settings->global_moved && view_decide(&policy->view, global).host;
}

/* Whether git inside reads the setting from one of sbx's copies, which have no credentials. */
static bool is_copied(const struct policy *policy, const struct git_setting *setting)
{
	if (setting->scope == GIT_REPOSITORY) {
		/* `sbx worktree` folds the repository's includes into its private config. */
		const struct resolved_rule *base =
			view_decide(&policy->view, policy->repo.git_dir).base;

		return (setting->included || setting->depth > 0) && base &&
		       base->rule->kind == PATH_MAPPED;
	}
	return setting->copied && !(setting->scope == GIT_GLOBAL && reads_own_global(policy));
}

/* What to grant if git reads the user's own ~/.gitconfig, and that links to what is not shown. */
static char *missing_global(const struct policy *policy)
{
	auto_free char *global = path_join(home_real(), ".gitconfig");

	return reads_own_global(policy) ? missing_file(policy, global) : NULL;
}

/* Whether the setting is the one of its key that git obeys. */
static bool counts(const struct policy *policy, const struct git_setting *setting)
{
	return git_settings_find(policy->git_settings, setting->key) == setting;
}

/* The key `name` of the filter that `key` belongs to. The caller frees it. */
static char *filter_key(const char *key, const char *name)
{
	return xasprintf("%.*s.%s", (int)(strrchr(key, '.') - key), key, name);
}

static const struct git_setting *find_in_filter(const struct policy *policy, const char *key,
                                                const char *name)
{
	auto_free char *sibling = filter_key(key, name);

	return git_settings_find(policy->git_settings, sibling);
}

/* If such a filter fails, git goes on with the content as it is. */
static bool is_optional_filter(const struct policy *policy, const struct git_setting *setting)
{
	if (!git_key_is(setting->key, GIT_KEY_FILTER))
		return false;

	const struct git_setting *required = find_in_filter(policy, setting->key, "required");
	return !required || !git_config_is_true(required->value);
}

static void require_filter(const struct policy *policy, struct env_policy *env, const char *key)
{
	static const char *const directions[] = { "clean", "smudge" };
	auto_free char *required = filter_key(key, "required");

	git_set_option(env, required, "true");
	/*
	 * A required filter must have both directions, where one that is left out changes nothing.
	 */
	for (size_t i = 0; i < ARRAY_LEN(directions); i++) {
		auto_free char *direction = filter_key(key, directions[i]);

		if (!find_in_filter(policy, key, directions[i]) &&
		    !find_in_filter(policy, key, "process"))
			git_set_option(env, direction, "cat");
	}
}

/* Whether the file that holds the setting is one that git inside reads, or a copy of it. */
static bool comes_in(const struct policy *policy, const struct git_setting *setting)
{
	if (is_copied(policy, setting))
		return !git_is_credential(setting->key, setting->value);

	auto_free char *missing = missing_file(policy, setting->file);
	return !missing;
}

static bool filter_would_fail(const struct policy *policy, const struct git_setting *setting)
{
	auto_free char *word = NULL;
	auto_free char *missing = missing_for_command(policy, setting->value, &word);

	return missing || !comes_in(policy, setting);
}

/* The folder of the hooks that git runs, itself or through the wrappers of `sbx hook install`. */
static char *hooks_folder(const struct policy *policy)
{
	const struct repo *repo = &policy->repo;
	const char *named = NULL;

	vec_each(setting, &policy->git_settings->all)
		if (setting->applies && setting->value && streq(setting->key, "core.hookspath") &&
		    !has_suffix(setting->value, "/" HOOK_WRAPPERS))
			named = setting->value;
	if (named)
		return git_config_path(named, repo->top ? repo->top : policy->workspace);
	return repo->common_dir ? path_join(repo->common_dir, "hooks") : NULL;
}

static bool has_hooks(const struct policy *policy)
{
	auto_free char *folder = hooks_folder(policy);
	auto_dir DIR *dir = folder ? opendir(folder) : NULL;

	for (struct dirent *entry; (entry = next_entry(dir));)
		if (!has_suffix(entry->d_name, ".sample"))
			return true;
	return false;
}

static void report_hooks(const struct report *report)
{
	const struct policy *policy = report->policy;
	auto_free char *folder = hooks_folder(policy);

	for (const struct git_hook *hook = git_hooks; folder && hook->name; hook++) {
		auto_free char *path = path_join(folder, hook->name);

		if (access(path, X_OK) < 0 ||
		    !happened(report, (struct trigger){ .commands = hook->commands, .here = true }))
			continue;

		auto_free char *missing = missing_for_program(policy, path);
		auto_free char *whole = missing ? missing_file(policy, folder) : NULL;
		auto_free char *what = xasprintf("git's %s hook cannot run inside", hook->name);
		/*
		 * Hooks often call their neighbours, so a folder that is missing is granted whole.
		 */
		if (missing)
			tell_missing(report, what, whole ? whole : missing);
	}
}

static void report_include(const struct report *report, const struct git_setting *setting)
{
	/* The branch may have changed during the run. */
	bool later = !setting->applies && skip_prefix(setting->key, "includeif.onbranch:");
	auto_free char *missing =
		setting->applies || later ? missing_file(report->policy, setting->included) : NULL;

	if (!missing || !happened(report, (struct trigger){
						  .commands = later ? "switch checkout" : NULL,
						  .here = setting->scope == GIT_REPOSITORY,
					  }))
		return;

	auto_free char *name = path_for_user(setting->included);
	auto_free char *what = xasprintf("git inside lacks the settings included from '%s'", name);
	tell_missing(report, what, missing);
}

static void report_file(const struct report *report, const struct git_setting *setting)
{
	const struct policy *policy = report->policy;
	auto_free char *path = git_config_path(setting->value, policy->workspace);
	auto_free char *missing = path ? missing_file(policy, path) : NULL;
	auto_free char *what = xasprintf("git's %s has no effect inside", setting->key);

	if (missing &&
	    happened(report, (struct trigger){ .commands = git_commands_using(setting->key),
	                                       .here = setting->scope == GIT_REPOSITORY }))
		tell_missing(report, what, missing);
}

static void report_command(const struct report *report, const struct git_setting *setting,
                           const char *command)
{
	auto_free char *word = NULL;
	auto_free char *missing = missing_for_command(report->policy, command, &word);
	auto_free char *what = xasprintf("git's %.200s cannot run inside", setting->key);

	if (missing && happened(report, (struct trigger){ .kind = TRACE_CHILD, .text = word }))
		tell_missing(report, what, missing);
	else if (!missing && report->trace && is_optional_filter(report->policy, setting) &&
	         happened(report, (struct trigger){ .kind = TRACE_ERROR, .text = command }))
		say("git's %.200s failed inside, and git may have gone on with unfiltered content; "
		    "check what it staged or checked out",
		    setting->key);
}

/* Where a login is missing git fails, and says so. These it does without. */
static void report_credential(const struct report *report, const struct git_setting *setting)
{
	const char *key = setting->key;
	bool ssh = streq(key, "core.sshcommand");
	struct trigger asked = { .commands = "config", .text = key };
	struct trigger used = { .kind = TRACE_CHILD, .text = "ssh " };

	/* For --push, ssh runs outside with the user's setting. */
	if (ssh && report->policy->push.push_url.ssh)
		return;
	if (git_has_login(key) || !report->trace || !happened(report, ssh ? used : asked))
		return;
	say("git's %.200s is not as it is outside, because it holds or reaches a credential", key);
}

/* A copy leaves the setting out, so git goes on unsigned. From any other file it makes git fail. */
static void report_signing(const struct report *report, const struct git_setting *setting)
{
	const struct policy *policy = report->policy;
	bool left_out = setting->scope != GIT_REPOSITORY && is_copied(policy, setting);
	bool push = streq(setting->key, "push.gpgsign");

	if ((push ? !left_out : policy->sign != NULL) ||
	    !happened(report, (struct trigger){ .commands = git_commands_using(setting->key),
	                                        .here = setting->scope == GIT_REPOSITORY }))
		return;
	if (push)
		say("git signed no push inside, although your config sets %s; to sign one, push "
		    "from "
		    "outside",
		    setting->key);
	else
		say("git %s inside, although your config sets %s; to sign with your key, which "
		    "stays "
		    "outside, add: --sign",
		    left_out ? "signed nothing" : "has no signing key", setting->key);
}

static void report_setting(const struct report *report, const struct git_setting *setting)
{
	const struct policy *policy = report->policy;
	const char *command = git_command_of(setting->key, setting->value);

	if (setting->included) {
		report_include(report, setting);
		return;
	}
	if (!counts(policy, setting))
		return;
	if (git_settings_omit_signing(policy->git_settings, setting)) {
		report_signing(report, setting);
	} else if (git_is_credential(setting->key, setting->value)) {
		if (is_copied(policy, setting))
			report_credential(report, setting);
	} else if (command) {
		report_command(report, setting, command);
	} else if (git_key_is(setting->key, GIT_KEY_FILE)) {
		report_file(report, setting);
	}
}

/* A cheap test, made at every start, that lets through all that report_setting() may name. */
static bool may_be_gap(const struct policy *policy, const struct git_setting *setting)
{
	const char *command = git_command_of(setting->key, setting->value);

	if (setting->included)
		return !is_copied(policy, setting);
	if (!setting->applies)
		return false;
	if (command)
		return strchr(command, '/') || !git_key_is(setting->key, GIT_KEY_FILTER) ||
		       is_optional_filter(policy, setting);
	if (!setting->copied && setting->depth == 0)
		return git_key_is(setting->key, GIT_KEY_SIGNING | GIT_KEY_FILE);
	return git_key_is(setting->key, GIT_KEY_SIGNING | GIT_KEY_FILE) ||
	       (!skip_prefix(setting->key, "credential.") &&
	        git_is_credential(setting->key, setting->value));
}

bool git_gaps_prepare(const struct policy *policy, struct env_policy *env)
{
	auto_free char *global = missing_global(policy);
	bool possible = global != NULL;
	size_t filters = 0;

	vec_each(setting, &policy->git_settings->all) {
		possible = possible || may_be_gap(policy, setting);
		if (!setting->value || !git_key_is(setting->key, GIT_KEY_FILTER) ||
		    ++filters > SETTINGS_MAX)
			continue;
		if (is_optional_filter(policy, setting) && counts(policy, setting) &&
		    filter_would_fail(policy, setting))
			require_filter(policy, env, setting->key);
	}
	return possible || policy->git_settings->damaged.len || has_hooks(policy);
}

void git_gaps_report(const struct policy *policy, const struct trace *trace)
{
	struct report report = { .policy = policy, .trace = trace };
	size_t count = 0;

	if (!happened(&report, (struct trigger){ .kind = TRACE_COMMAND }))
		return;
	vec_each(name, &policy->git_settings->damaged)
		say("git inside lacks some of your settings, because '%s' cannot be read to the "
		    "end; "
		    "outside, 'git config --list' shows where",
		    *name);

	auto_free char *global = missing_global(policy);
	if (global)
		tell_missing(&report, "git inside lacks your ~/.gitconfig", global);
	report_hooks(&report);
	vec_each(setting, &policy->git_settings->all)
		if (count < SETTINGS_MAX && may_be_gap(policy, setting)) {
			count++;
			report_setting(&report, setting);
		}
}
