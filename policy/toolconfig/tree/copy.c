/*
 * Making a copy from a tree. Runs outside. The file is parsed in a short-lived child, so that no
 * credential reaches the heap that init inherits; only the filtered text and the findings come
 * back.
 */
#include "policy/toolconfig/tree/copy.h"

#include <sys/mman.h>
#include <time.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "base/file_time.h"
#include "base/spawn.h"
#include "policy/net/provider_values.h"
#include "policy/toolconfig/scripts.h"
#include "policy/toolconfig/servers.h"
#include "policy/toolconfig/tree/merge_record.h"

/* A smaller file is filtered at each start. A newer one could change again and keep its times. */
#define CACHED_SIZE_MIN (128 << 10)
#define CACHED_AGE_MIN_S 2

enum {
	EXIT_UNREADABLE = 1,
	EXIT_MALFORMED,
	EXIT_UNWRITTEN
};

struct tree_scope tree_scope_of(const struct policy *policy, const struct tool_settings *tool)
{
	const char *owner = policy_owner(policy);

	return (struct tree_scope){ .keep = tool->keep ?: "*",
		                    .workspace = policy->workspace,
		                    .cwd = policy->cwd,
		                    .main_worktree = streq(path_name(owner), ".git")
		                                             ? path_parent(owner)
		                                             : policy->workspace };
}

char *tree_read_text(int fd, size_t limit)
{
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return NULL;
	errno = S_ISREG(st.st_mode) ? EFBIG : EINVAL;
	if (!S_ISREG(st.st_mode) || (uint64_t)st.st_size > limit)
		return NULL;

	char *text = mmap(NULL, (size_t)st.st_size + 1, PROT_READ | PROT_WRITE,
	                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	ssize_t len = text == MAP_FAILED ? -1 : pread(fd, text, (size_t)st.st_size, 0);
	if (len < 0)
		return NULL;
	errno = EILSEQ;
	return strlen(text) < (size_t)len ? NULL
	                                  : text + (skip_prefix(text, "\xef\xbb\xbf") ? 3 : 0);
}

/* Write the findings, a NUL, the text and another NUL. Returns the child's exit status. */
static int filter_file(const struct tree_filter *filter, int source, int output)
{
	const struct settings_format *format = filter->tool->format;
	const char *text = source < 0 ? "" : tree_read_text(source, TREE_SIZE_MAX);
	json_t *root = text ? format->parse(text, &filter->scope) : NULL;
	auto_buf struct buf out = { 0 };

	if (!root)
		return text ? EXIT_MALFORMED : EXIT_UNREADABLE;
	tree_filter_run(filter, root, &out);
	tree_extend_to_worktree(&filter->scope, root);
	vec_each(line, &filter->tool->forced) {
		auto_free char *key = xstrndup(*line, strcspn(*line, " ="));

		/* Such a line is the fix that sbx prints for a key that the copy lacks. */
		if (!filter_names_outright(filter->scope.keep, key))
			tree_force(root, *line);
	}
	buf_putc(&out, '\0');
	format->print(root, &out);
	return write_all(output, out.data, out.len + 1) ? 0 : EXIT_UNWRITTEN;
}

/* What filter_file() wrote; no bytes after a note or an error. */
static struct cursor filter_in_child(const struct tree_filter *filter, int source, const char *name,
                                     struct error *error)
{
	auto_close int output = memfd_create("settings", MFD_CLOEXEC);
	int status = -1;

	if (output >= 0 && fork_and_wait(&status))
		_exit(filter_file(filter, source, output));

	struct cursor bytes = status ? (struct cursor){ 0 } : map_whole_file(output);
	if (status == W_EXITCODE(EXIT_MALFORMED, 0))
		note("'%s' is malformed, so it is not copied", name);
	else if (status == W_EXITCODE(EXIT_UNREADABLE, 0))
		note("'%s' is not UTF-8 text of at most 64 MiB, so it is not copied", name);
	else if (!bytes.left)
		origin_fail(error, NULL,
		            "cannot copy '%s': the process that reads it failed; check the free "
		            "memory, "
		            "and 'ulimit -f'",
		            name);
	return bytes;
}

/* A digest of all that the filter's output depends on; empty if that is not to be reused. */
static struct digest cache_key(const struct tree_filter *filter, int source)
{
	const struct policy *policy = filter->policy;
	auto_buf struct buf inputs = { 0 };
	struct stat st;

	if (source < 0 || fstat(source, &st) < 0 || st.st_size < CACHED_SIZE_MIN ||
	    st.st_ctime + CACHED_AGE_MIN_S > time(NULL))
		return (struct digest){ 0 };

	auto_free char *stamp = file_stamp(&st);
	auto_free char *self = path_real("/proc/self/exe");
	buf_printf(&inputs, "%s %jd %d %d\n%s\n%s\n", stamp, (intmax_t)changed_at(self),
	           filter->foreign, policy->net.mode, policy->workspace, policy->cwd);
	vec_each(line, &policy->settings)
		if (line->section_name || line->section->keys == env_keys)
			buf_printf(&inputs, "%s %s %s\n", line->section_name ?: "", line->key->name,
			           line->value);
	/* The key's own digest is added, so that the key is not copied to the heap. */
	vec_each(secret, &policy->net.secrets) {
		const char *value =
			(secret->source == SECRET_ENV ? getenv(secret->argument) : NULL) ?: "";

		buf_puts(&inputs, digest_sha256(value, strlen(value)).hex);
	}
	return digest_sha256(inputs.data, inputs.len);
}

static char *unset_variable(const struct policy *policy, const char *name)
{
	if (secret_named(&policy->net.secrets, name) || !getenv(name) ||
	    policy_get_env(policy, name) || streq(name, "HOME"))
		return NULL;
	return xasprintf("its variable is not set inside; to pass it, add: --env %s", name);
}

static void act_on(struct script_finder *scripts, struct settings_copy *copy,
                   const struct finding *finding)
{
	struct policy *policy = scripts->copier->policy;
	bool expected = finding->kind == FOUND_EXPECTED_LOSS;
	bool reported = finding->kind == FOUND_REPORTED_LOSS;
	bool lost = expected || reported || finding->kind == FOUND_LOSS;
	char *problem = NULL;

	if (lost)
		problem = xstrdup(finding->value);
	else if (finding->kind == FOUND_COMMAND)
		problem = scripts_show(scripts, copy, finding->name, finding->value);
	else if (finding->kind == FOUND_PATH)
		problem = scripts_show_path(scripts, finding->value);
	else if (finding->kind == FOUND_REFERENCE)
		problem = unset_variable(policy, finding->value);
	else if (finding->kind == FOUND_SERVER)
		problem = server_allow(policy, finding->value, scripts->foreign);
	else
		problem = server_add_secret(policy, copy, finding);
	if (problem)
		vec_push(&copy->dropped, (struct dropped_setting){ .name = xstrdup(finding->name),
		                                                   .reason = problem,
		                                                   .expected = expected,
		                                                   .notable = reported || !lost,
		                                                   .kept = !lost });
}

/* The output of the last merge, if nothing that it depends on has changed; else no bytes. */
static struct cursor cached_output(const struct policy *policy, const struct settings_copy *copy)
{
	struct merge_record record;

	if (*copy->cache_key.hex && merge_record_read(policy, copy, &record) &&
	    streq(record.cache_key.hex, copy->cache_key.hex))
		return record.output;
	return (struct cursor){ 0 };
}

static bool was_merged(const struct policy *policy, const struct settings_copy *copy)
{
	auto_free char *record = merge_record_path(policy, copy);

	return record && access(record, F_OK) == 0;
}

struct settings_copy *tree_copy(struct copier *copier, const struct copy_job *job, const char *real)
{
	struct policy *policy = copier->policy;
	struct settings_copy made = {
		.tool = job->tool, .source = job->source, .path = job->path, .merged = job->merged
	};
	struct tree_filter filter = { .policy = policy,
		                      .tool = job->tool,
		                      .scope = tree_scope_of(policy, job->tool),
		                      .foreign = job->foreign };
	auto_close int source =
		real ? open_beneath(AT_FDCWD, real, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0) : -1;

	/* Without a file, there may still be settings to force, or earlier ones to take out. */
	if (real ? source < 0 : !job->tool->forced.len && !was_merged(policy, &made))
		return NULL;
	if (!job->foreign)
		filter.provider = provider_settings_at(policy, job->source);
	if (job->merged)
		made.cache_key = cache_key(&filter, source);
	made.output = cached_output(policy, &made);
	if (!made.output.left)
		made.output = filter_in_child(&filter, source, job->source, copier->error);
	if (copier->error->text)
		return NULL;

	/* The settings of the last merge still apply, and need their scripts and servers. */
	struct merge_record last;
	if (!made.output.left && job->merged && merge_record_read(policy, &made, &last)) {
		made.output = last.output;
		made.cache_key = (struct digest){ 0 };
	}
	if (!made.output.left)
		return NULL;

	struct settings_copy *copy = vec_push(&policy->copies, made);
	struct script_finder scripts = { .copier = copier, .foreign = job->foreign };
	const char *at = (const char *)copy->output.at;
	for (struct finding finding; finding_next(&at, &finding);)
		act_on(&scripts, copy, &finding);
	strmap_free(&scripts.seen, NULL);
	copy->text = at + 1;
	return copy;
}
