/*
 * Copying one settings file. Runs outside. The file is the user's own, but a folder of dotfiles may
 * be the workspace: what a sandbox could have written or linked there grants nothing.
 */
#include "policy/toolconfig/copy.h"

#include <glob.h>
#include <sys/mman.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "policy/toolconfig/tree/copy.h"

#define REASON "your settings, less credentials"
#define NAMED_MAX 256

typedef VEC(struct copy_job) copy_jobs;

/* What the filter's check knows of the file that is being copied. */
struct context {
	struct policy *policy;
	const struct copy_job *job;
	copy_jobs *queue; /* gets the files that it includes */
	size_t named;     /* how many paths have been looked at */
};

struct copier copier_open(struct policy *policy, struct error *error)
{
	return (struct copier){ .policy = policy,
		                .error = error,
		                .untrusted = untrusted_trees(policy) };
}

void copier_close(struct copier *copier)
{
	if (copier->text)
		munmap(copier->text, SETTINGS_SIZE_MAX + 2);
	free(copier->untrusted.trees.at);
	strmap_free(&copier->seen, free);
}

struct path_rule *add_settings_file(struct policy *policy, const char *path, const char *content,
                                    const char *reason)
{
	struct path_rule *rule = policy_add_path(policy, PATH_FILE, path, reason);

	rule->content = content;
	rule->optional = rule->writable = true;
	return rule;
}

/* The first ${NAME} that has no default and is not set inside, or NULL. */
static char *missing_variable(const struct policy *policy, const char *value)
{
	for (const char *at = value; (at = strstr(at, "${"));) {
		at += strlen("${");

		size_t len = strcspn(at, "}:-?");
		auto_free char *name = xstrndup(at, len);
		if (at[len] == '}' && !policy_get_env(policy, name))
			return xasprintf(
				"its variable is not set inside; to pass it, add: --env %s", name);
	}
	return NULL;
}

char *path_in(const char *word, const char *folder)
{
	static const char *const homes[] = { "~/", "$HOME/", "${HOME}/", "${user.home}/",
		                             "${env.HOME}/" };

	for (size_t i = 0; i < ARRAY_LEN(homes); i++)
		if (skip_prefix(word, homes[i]))
			return path_join(home_dir(), word + strlen(homes[i]));
	word = skip_prefix(word, "file://") ?: word;
	if (*word == '/')
		return path_join("/", word);
	return folder && *word && !strstr(word, "://") ? path_join(folder, word) : NULL;
}

static char *bring(struct context *context, const char *path, enum named_use use, bool *wanted)
{
	if (++context->named > NAMED_MAX)
		return xasprintf("its file names more than %d others", NAMED_MAX);
	/* What a sandbox may have written can name only what is shown anyway. */
	return named_objection(context->policy, path,
	                       use == NAMED_NEEDED && context->job->foreign ? NAMED_READ : use,
	                       wanted);
}

/* An included file may be a pattern. A relative one lies beside the copy inside. */
static char *include_files(struct context *context, const char *word)
{
	const struct copy_job *job = context->job;
	auto_free char *folder = path_parent(job->source);
	auto_free char *inside = path_parent(job->path);
	auto_free char *absolute = path_in(word, NULL);
	auto_free char *pattern = path_in(word, folder);
	char *reason = NULL;
	glob_t found = { 0 };

	if (!pattern || (strchr(pattern, '*') && named_is_granted(context->policy, pattern, false)))
		return NULL;
	glob(pattern, GLOB_NOCHECK | GLOB_NOESCAPE, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc && !reason; i++) {
		const char *path = found.gl_pathv[i];
		const char *below = absolute ? NULL : path_below(folder, path);
		bool wanted = false;

		reason = bring(context, path, NAMED_NEEDED, &wanted);
		if (wanted)
			vec_push(context->queue,
			         (struct copy_job){ .tool = job->tool,
			                            .source = xstrdup(path),
			                            .path = path_join(inside, below ?: path) });
	}
	globfree(&found);
	return reason;
}

static char *check_word(struct context *context, const char *word, enum named_use use)
{
	/* As in -L/opt/lib, and in --config=/opt/file. */
	const char *option = *word == '-' && word[1] && word[2] == '/' ? word + 2 : NULL;
	const char *equals = *word == '/' || strstr(word, "://") ? NULL : strrchr(word, '=');
	auto_free char *path = path_in(option ?: equals ? equals + 1 : word, NULL);
	bool wanted = false;
	char *reason = path ? bring(context, path, use, &wanted) : NULL;

	if (wanted)
		policy_add_path(context->policy, PATH_READ, path, "named by your settings")
			->optional = true;
	return reason;
}

/* An item is one path, which may have spaces, or else a command line. */
static char *check_item(struct context *context, char *item, enum named_use use)
{
	auto_free char *whole = strchr(item, ' ') ? path_in(item, NULL) : NULL;
	char *reason = NULL;

	if (whole && access(whole, F_OK) == 0)
		return check_word(context, item, use);
	for (char *word; !reason && (word = strsep(&item, " \t"));)
		reason = check_word(context, word, use);
	return reason;
}

/* A format that sbx does not know leaves a value's quotes on, and any comment after it. */
static char *first_word(char *item)
{
	char quote[] = { *item, '\0' };
	bool quoted = *item == '"' || *item == '\'';

	item[quoted + strcspn(item + quoted, quoted ? quote : " \t")] = '\0';
	return item + quoted;
}

static char *check_setting(struct filter *filter, const char *name, const char *value)
{
	struct context *context = filter->data;
	const struct tool_settings *tool = context->job->tool;
	char *reason = tool->format->expands ? missing_variable(context->policy, value) : NULL;
	bool include = key_is_listed(name, tool->include);
	enum named_use use = NAMED_NEEDED;

	if (key_is_listed(name, tool->writes))
		use = NAMED_WRITTEN;
	else if (key_is_listed(name, tool->reads))
		use = NAMED_READ;
	else if (!include && !key_is_listed(name, tool->needs))
		return reason;

	auto_free char *items = xstrdup(value);
	bool raw = tool->format->filter == filter_text;
	for (char *rest = items, *item; !reason && (item = strsep(&rest, "\n"));)
		reason = include ? include_files(context, raw ? first_word(item) : item)
		                 : check_item(context, item, use);
	return reason;
}

/* The file's text without a byte-order mark, or NULL. */
static char *read_text(struct copier *copier, const char *real, const char *name)
{
	auto_close int fd = open_beneath(AT_FDCWD, real, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);

	if (!copier->text)
		copier->text = mmap(NULL, SETTINGS_SIZE_MAX + 2, PROT_READ | PROT_WRITE,
		                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (copier->text == MAP_FAILED)
		die_errno("cannot make room for '%s'", name);

	ssize_t len = pread(fd, copier->text, SETTINGS_SIZE_MAX + 1, 0);
	if (len < 0)
		return NULL;
	copier->text[len] = '\0';
	/* Lines that end in a lone CR would read as one. */
	for (char *at = strchr(copier->text, '\n') ? NULL : copier->text;
	     at && (at = strchr(at, '\r'));)
		*at = '\n';
	if (len > SETTINGS_SIZE_MAX)
		note("'%s' is larger than 1 MiB, so its settings do not apply inside", name);
	else if (strlen(copier->text) < (size_t)len)
		note("'%s' is not UTF-8 text, so its settings do not apply inside", name);
	else
		return copier->text + (skip_prefix(copier->text, "\xef\xbb\xbf") ? 3 : 0);
	return NULL;
}

static bool has_copy(const struct policy *policy, const char *path)
{
	vec_each(copy, &policy->copies)
		if (streq(copy->path, path))
			return true;
	return false;
}

/* Whether the user has asked for this very file, which then needs no copy. */
static bool is_shown_itself(const struct policy *policy, const struct copy_job *job)
{
	vec_each(rule, &policy->fs.rules)
		if (rule->from.layer != LAYER_DEFAULT &&
		    (rule->kind == PATH_READ || rule->kind == PATH_WRITE) &&
		    streq(rule->path, job->path))
			return streq(job->source, job->path) &&
			       !named_hidden_by(policy, job->source);
	return false;
}

/*
 * Whether the file may be read. A default hides many a settings file, which is why it is copied;
 * but a link must not lead to a credential store, nor out of a folder that a sandbox can write.
 */
static bool may_copy(struct copier *copier, const struct copy_job *job,
                     const struct resolved *found)
{
	const struct link *link = writable_link(&copier->untrusted, found);
	const struct path_rule *hide =
		found->links.len ? named_hidden_by(copier->policy, found->real) : NULL;

	if (link && !writable_has(&copier->untrusted, found->real)) {
		note("'%s' is not copied, since a sandbox could have made the symlink '%s'",
		     job->source, link->path);
		return false;
	}
	return !hide || streq(path_name(hide->path), path_name(job->source));
}

/* Under a grant of a folder above it, the host's file is hidden, and the copy takes its place. */
static void omit_source(struct policy *policy, const struct copy_job *job, const char *real)
{
	if (!path_below(policy->workspace, real) || path_below(policy->workspace, home_real()))
		policy_add_path(policy, PATH_HIDE, job->source, "your settings hold a credential")
			->yields = true;
}

static char *variable_naming(const struct policy *policy, const struct copy_job *job)
{
	auto_free char *variable = job->line ? settings_file_variable(job->line) : NULL;
	const char *value = variable ? policy_get_env(policy, variable) : NULL;

	return value && streq(value, job->path) ? xstrdup(variable) : NULL;
}

static void copy_by_tree(struct copier *copier, const struct copy_job *job, const char *real,
                         bool steered)
{
	struct policy *policy = copier->policy;
	struct settings_copy *copy = tree_copy(copier, job, real);

	/* A rule that hid the source would hide the state's own file at that path. */
	if (real && (!copy || copy->output.at[0]) &&
	    !(job->merged && streq(job->source, job->path)))
		omit_source(policy, job, real);
	if (!copy)
		return;
	copy->steered = steered;
	if (job->merged)
		return;
	copy->variable = variable_naming(policy, job);

	struct path_rule *rule = add_settings_file(policy, job->path, copy->text, REASON);
	rule->original = real ? xstrdup(real) : NULL;
	rule->steered = steered;
}

/* A file that the user hides counts as missing, so that an earlier merge of it is undone. */
static bool is_hidden_by_user(const struct policy *policy, const char *path)
{
	vec_each(rule, &policy->fs.rules)
		if (rule->kind == PATH_HIDE && rule->from.layer != LAYER_DEFAULT && !rule->glob &&
		    path_below(rule->path, path))
			return true;
	return false;
}

static void copy_one(struct copier *copier, struct copy_job job, copy_jobs *queue)
{
	struct policy *policy = copier->policy;
	const struct tool_settings *tool = job.tool;
	auto_resolved struct resolved found = path_resolve_among(&copier->seen, job.source);
	bool by_tree = job.merged || !tool->format->filter;

	if (has_copy(policy, job.path) || is_shown_itself(policy, &job))
		return;
	if (!S_ISREG(found.mode) || !may_copy(copier, &job, &found) ||
	    (by_tree && is_hidden_by_user(policy, job.source))) {
		if (by_tree)
			copy_by_tree(copier, &job, NULL, false);
		return;
	}

	bool steered =
		writable_link(&copier->untrusted, &found) || (job.foreign && found.links.len);
	job.foreign = job.foreign || steered || writable_has(&copier->untrusted, found.real);
	if (by_tree) {
		copy_by_tree(copier, &job, found.real, steered);
		return;
	}

	struct context context = { .policy = policy, .job = &job, .queue = queue };
	struct filter filter = { .keep = tool->keep ?: "*",
		                 .drop = tool->drop,
		                 .report = tool->report,
		                 .whole = tool->whole,
		                 .token_prefixes = policy->env.token_prefixes,
		                 .check = check_setting,
		                 .data = &context };
	auto_buf struct buf content = { 0 };
	char *text = read_text(copier, found.real, job.source);
	bool valid = text && filter_run(tool->format->filter, text, &filter, &content);

	if (text && !valid)
		note("'%s' is malformed, so its settings do not apply inside", job.source);
	if (filter.withheld || (text && !valid))
		omit_source(policy, &job, found.real);
	/* In a folder that is shown anyway, only a file with a credential needs a copy. */
	if (!valid || (!filter.withheld && !found.links.len && streq(job.source, job.path) &&
	               named_is_granted(policy, job.path, false))) {
		filter_free(&filter);
		return;
	}

	struct settings_copy *copy = vec_push(
		&policy->copies,
		(struct settings_copy){ .tool = tool, .source = job.source, .path = job.path });
	copy->dropped = filter.dropped;
	copy->variable = variable_naming(policy, &job);
	/* An empty copy still shows whether it was read, and so whether a loss is worth naming. */
	if (content.len || settings_first_loss(copy) || !*text) {
		struct path_rule *rule =
			add_settings_file(policy, job.path, buf_take(&content), REASON);

		rule->original = xstrdup(found.real);
		rule->steered = steered;
	}
	filter.dropped = (dropped_settings){ 0 };
	filter_free(&filter);
}

void copy_settings(struct copier *copier, struct copy_job job)
{
	copy_jobs queue = { 0 };

	vec_push(&queue, job);
	for (size_t i = 0; i < queue.len && !copier->error->text; i++) {
		if (copier->policy->copies.len == SETTINGS_COPIES_MAX) {
			note("'%s' is not copied, since sbx copies at most %d settings files",
			     queue.at[i].source, SETTINGS_COPIES_MAX);
			break;
		}
		copy_one(copier, queue.at[i], &queue);
	}
	free(queue.at);
}
