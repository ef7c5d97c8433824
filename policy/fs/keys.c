/* The [fs] section. Pure. */
#include "policy/fs/keys.h"

#include "base/digest.h"
#include "base/text/base64.h"
#include "policy.h"
#include "policy/fs/snapshots.h"

static const char *const workspace_modes[] = { "write", "review", "read", "none", NULL };

static bool set_workspace(struct policy *policy, const struct setting *setting, struct error *error)
{
	int choice = setting_choice(setting, workspace_modes, error);

	if (choice < 0)
		return false;
	policy->fs.workspace = choice;
	policy->fs.workspace_from = setting->from;
	return true;
}

static bool workspace_tightens(const struct policy *policy, const struct setting *setting,
                               struct error *error)
{
	int mode = setting_choice(setting, workspace_modes, error);

	/* A review holds back the write grants too, which the stricter modes would set free. */
	return policy->fs.workspace == WORKSPACE_REVIEW ? mode == WORKSPACE_REVIEW
	                                                : mode >= (int)policy->fs.workspace;
}

static bool add_rule(struct policy *policy, const struct setting *setting,
                     UNUSED struct error *error)
{
	struct path_rule rule = {
		.kind = setting->key->variant,
		.path = setting->value,
		.glob = setting->glob,
		.from = setting->from,
		.optional = setting->optional,
	};

	vec_push(&policy->fs.rules, rule);
	return true;
}

static bool add_yielding(struct policy *policy, const struct setting *setting, struct error *error)
{
	add_rule(policy, setting, error);
	policy->fs.rules.at[policy->fs.rules.len - 1].yields = true;
	return true;
}

static bool add_guard(struct policy *policy, const struct setting *setting, struct error *error)
{
	add_rule(policy, setting, error);
	policy->fs.rules.at[policy->fs.rules.len - 1].guarded = true;
	return true;
}

static bool add_linked(struct policy *policy, const struct setting *setting, struct error *error)
{
	add_rule(policy, setting, error);
	policy->fs.rules.at[policy->fs.rules.len - 1].if_linked = true;
	return true;
}

static bool add_mask(struct policy *policy, const struct setting *setting, struct error *error)
{
	add_rule(policy, setting, error);
	policy->fs.rules.at[policy->fs.rules.len - 1].masked = true;
	return true;
}

static bool add_screen(struct policy *policy, const struct setting *setting, struct error *error)
{
	add_rule(policy, setting, error);
	policy->fs.rules.at[policy->fs.rules.len - 1].screens = true;
	return true;
}

static bool add_skipped_folder(struct policy *policy, const struct setting *setting,
                               struct error *error)
{
	add_rule(policy, setting, error);
	policy->fs.rules.at[policy->fs.rules.len - 1].takes_folder = true;
	return true;
}

/* It adds to the screen before it, so that an index is read only once. */
static bool add_entry(struct policy *policy, const struct setting *setting, struct error *error)
{
	struct path_rule *screen =
		policy->fs.rules.len ? &policy->fs.rules.at[policy->fs.rules.len - 1] : NULL;
	const char *space = strrchr(setting->value, ' ');

	if (!screen || !screen->screens || screen->entry_mark ||
	    screen->from.layer != setting->from.layer)
		return setting_fail(error, setting, "this line must follow an overlay-screen line");
	if (!space)
		return setting_fail(error, setting, "'%.200s' is not valid; write TEXT PATTERN",
		                    setting->value);
	screen->entry_mark = xstrndup(setting->value, (size_t)(space - setting->value));
	screen->entry_contents = space + 1;
	return true;
}

static bool add_cleaner(struct policy *policy, const struct setting *setting, struct error *error)
{
	struct path_rule *overlay =
		policy->fs.rules.len ? &policy->fs.rules.at[policy->fs.rules.len - 1] : NULL;

	if (!overlay || overlay->kind != PATH_OVERLAY || overlay->cleaner ||
	    overlay->from.layer != setting->from.layer)
		return setting_fail(error, setting, "this line must follow an overlay line");
	overlay->cleaner = setting->value;
	return true;
}

/* How tools name a project's environment: its path's SHA-256 in base64url, cut to 8 characters. */
static char *short_hash(const char *path)
{
	struct digest digest = digest_sha256(path, strlen(path));
	struct buf text = { 0 };
	uint8_t bytes[6];

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (uint8_t)strtoul((char[]){ digest.hex[2 * i], digest.hex[2 * i + 1], 0 },
		                            NULL, 16);
	base64_encode(&text, bytes, sizeof(bytes));
	for (char *c = text.data; (c = strpbrk(c, "+/"));)
		*c = *c == '+' ? '-' : '_';
	return buf_take(&text);
}

/* A project may be any folder from the current one up to the workspace, so each gets a rule. */
static bool add_overlay(struct policy *policy, const struct setting *setting, struct error *error)
{
	const char *mark = setting->glob ? strstr(setting->glob, HASH_MARK) : NULL;

	if (strstr(setting->value, HASH_MARK) && !setting->literal)
		return setting_fail(error, setting,
		                    HASH_MARK " must be in a glob, as in *-" HASH_MARK);
	if (!mark || !policy->workspace)
		return add_rule(policy, setting, error);

	char *dir = xstrdup(path_below(policy->workspace, policy->cwd) ? policy->cwd
	                                                               : policy->workspace);
	for (bool last = false; !last;) {
		auto_free char *project = dir;
		auto_free char *hash = short_hash(project);

		add_rule(policy, setting, error);
		policy->fs.rules.at[policy->fs.rules.len - 1].glob =
			xasprintf("%.*s%s%s", (int)(mark - setting->glob), setting->glob, hash,
		                  mark + strlen(HASH_MARK));
		last = streq(project, policy->workspace);
		dir = last ? NULL : path_parent(project);
	}
	return true;
}

static bool add_copied_folder(struct policy *policy, const struct setting *setting,
                              UNUSED struct error *error)
{
	vec_push(&policy->fs.copied_folders, setting->value);
	return true;
}

static bool add_uncopied_folder(struct policy *policy, const struct setting *setting,
                                UNUSED struct error *error)
{
	vec_push(&policy->fs.uncopied_folders, setting->value);
	return true;
}

static bool add_draft(struct policy *policy, const struct setting *setting, struct error *error)
{
	const char *mark = strstr(setting->value, DRAFT_MARK);

	if (!mark || strstr(mark + 1, DRAFT_MARK) || strchr(setting->value, '/'))
		return setting_fail(
			error, setting,
			"'%.200s' is not valid; write a name with one {} for the hidden "
			"file's, as in {}.bak",
			setting->value);
	vec_push(&policy->fs.drafts, setting->value);
	return true;
}

static bool add_scratch(struct policy *policy, const struct setting *setting, struct error *error)
{
	const char *pattern = skip_prefix(setting->value, "~/");

	if (!pattern || !*pattern || has_suffix(pattern, "/"))
		return setting_fail(error, setting,
		                    "'%.200s' is not valid; write ~/NAME, with no slash at the end",
		                    setting->value);
	vec_push(&policy->fs.scratch, pattern);
	return true;
}

/* Only checked here: policy/later.c reads these lines when the run ends. */
static bool check_report(UNUSED struct policy *policy, const struct setting *setting,
                         struct error *error)
{
	const char *names = strstr(setting->value, ": ");

	if (!names || names == setting->value || strchr(names, ',') || strstr(names, " /"))
		return setting_fail(error, setting,
		                    "'%.200s' is not valid; write KIND: NAME..., as in 'build "
		                    "rules: Makefile justfile'",
		                    setting->value);
	return true;
}

static bool add_packages(struct policy *policy, const struct setting *setting, struct error *error)
{
	return setting_add_words(setting, &policy->fs.packages, error);
}

static bool add_package_cache(struct policy *policy, const struct setting *setting,
                              struct error *error)
{
	return setting_add_words(setting, &policy->fs.package_caches, error);
}

static bool add_hook_manager(struct policy *policy, const struct setting *setting,
                             struct error *error)
{
	return setting_add_words(setting, &policy->fs.hook_managers, error);
}

static bool add_followed(struct policy *policy, const struct setting *setting,
                         UNUSED struct error *error)
{
	vec_push(&policy->fs.followed, (struct path_rule){ .kind = PATH_READ,
	                                                   .path = setting->value,
	                                                   .glob = setting->glob,
	                                                   .from = setting->from });
	return true;
}

static bool require_name(const struct setting *setting, struct error *error)
{
	return !strchr(setting->value, '/') ||
	       setting_fail(error, setting, "'%.200s' is not valid; give names without a folder",
	                    setting->value);
}

static bool add_untracked(struct policy *policy, const struct setting *setting, struct error *error)
{
	if (!policy->fs.untracked)
		policy->fs.untracked_from = setting->from;
	return require_name(setting, error) &&
	       setting_add_words(setting, &policy->fs.untracked, error);
}

static bool add_untracked_exception(struct policy *policy, const struct setting *setting,
                                    struct error *error)
{
	return require_name(setting, error) &&
	       setting_add_words(setting, &policy->fs.untracked_except, error);
}

static bool add_beside(struct policy *policy, const struct setting *setting, struct error *error)
{
	return require_name(setting, error) &&
	       setting_add_words(setting, &policy->fs.beside, error);
}

static bool add_installed(strings *paths, const struct setting *setting, struct error *error)
{
	if (strchr("/~.", *setting->value))
		return setting_fail(
			error, setting,
			"'%.200s' is not valid; write a path from the top of an installation",
			setting->value);
	vec_push(paths, setting->value);
	return true;
}

static bool add_install_mark(struct policy *policy, const struct setting *setting,
                             struct error *error)
{
	return add_installed(&policy->fs.install_marks, setting, error);
}

static bool add_beside_file(struct policy *policy, const struct setting *setting,
                            struct error *error)
{
	return add_installed(&policy->fs.beside_files, setting, error);
}

static bool add_interpreter(struct policy *policy, const struct setting *setting,
                            UNUSED struct error *error)
{
	vec_push(&policy->fs.interpreters, setting->value);
	return true;
}

static bool add_launcher(struct policy *policy, const struct setting *setting, struct error *error)
{
	return require_name(setting, error) &&
	       setting_add_words(setting, &policy->fs.launchers, error);
}

static bool add_includer(struct policy *policy, const struct setting *setting,
                         UNUSED struct error *error)
{
	vec_push(&policy->fs.includers, setting->value);
	return true;
}

static bool add_pid_folder(struct policy *policy, const struct setting *setting,
                           UNUSED struct error *error)
{
	vec_push(&policy->fs.pid_folders, setting->value);
	return true;
}

/* Only checked here: `sbx clean` reads these lines. */
static bool check_rescue(UNUSED struct policy *policy, const struct setting *setting,
                         struct error *error)
{
	const char *value = setting->value;

	if (!strchr(value, '/') || strchr("/~", *value) || strstr(value, "..") ||
	    has_suffix(value, "/"))
		return setting_fail(
			error, setting,
			"'%.200s' is not valid; write FOLDER/GLOB, from the top of a cache", value);
	return true;
}

/* As for rescue, only `sbx clean` reads the line. */
static bool check_expendable(UNUSED struct policy *policy, const struct setting *setting,
                             struct error *error)
{
	return (skip_prefix(setting->value, "~/") && !strstr(setting->value, "..")) ||
	       setting_fail(error, setting,
	                    "'%s' is not a path in a state, such as ~/.tool/downloads",
	                    setting->value);
}

bool is_default_dotenv(const struct path_rule *rule, const char *path)
{
	return rule->untracked ||
	       (rule->from.layer == LAYER_DEFAULT && skip_prefix(path_name(path), ".env"));
}

#define PATHS (KEY_LIST | KEY_PATH | KEY_OPTIONAL)
#define GLOBS (PATHS | KEY_GLOB)

const struct key fs_keys[] = {
	{ "workspace", "review", "MODE", 0, set_workspace, workspace_tightens,
	  "write, review, read or none", .flag_value = "review",
	  .flag_help = "hold back every change until 'sbx review apply'" },
	{ "read", "read", "PATH", PATHS, add_rule, NULL, "let the command read a path", PATH_READ },
	{ "write", "write", "PATH", PATHS, add_rule, NULL, "let the command change a path",
	  PATH_WRITE },
	{ "hide", "hide", "PATH", GLOBS, add_rule, always_tightens,
	  "keep a path or glob from being opened", PATH_HIDE },
	{ "hide-untracked", NULL, "NAME...", KEY_LIST, add_untracked, always_tightens,
	  "hide files with these names at any depth, unless git stores their content" },
	{ "hide-untracked-except", NULL, "NAME...", KEY_LIST, add_untracked_exception, NULL,
	  "names that those lines leave alone" },
	{ "mask", "mask", "PATH", GLOBS, add_mask, NULL, "show a dotenv file without its secrets",
	  PATH_HIDE },
	{ "protect", "protect", "PATH", GLOBS, add_rule, always_tightens,
	  "keep a path or glob from being changed", PATH_PROTECT },
	{ "protect-linked", NULL, "PATH", GLOBS, add_linked, always_tightens,
	  "protect a path or glob only if a symlink leads to its file", PATH_PROTECT },
	{ "guard", NULL, "PATH", GLOBS, add_guard, always_tightens,
	  "let only vouched content reach the host at a path or glob", PATH_PROTECT },
	{ .name = "guard-folder",
	  .argument = "PATH",
	  .traits = KEY_LIST | KEY_PATH,
	  .apply = add_copied_folder,
	  .help = "a folder that gets a private copy for the guarded names in it" },
	{ .name = "guard-skip",
	  .argument = "PATH",
	  .traits = KEY_LIST | KEY_PATH,
	  .apply = add_uncopied_folder,
	  .help = "a large folder that such a copy leaves real" },
	{ "omit", NULL, "PATH", PATHS, add_yielding, always_tightens,
	  "hide a path, unless a grant names it", PATH_HIDE },
	{ "draft", NULL, "NAME", KEY_LIST | KEY_COMMAS, add_draft, always_tightens,
	  "a name that is hidden beside each hidden file, as in {}.bak" },
	{ "unhide", "unhide", "PATH", GLOBS, add_rule, NULL, "take back a default hide",
	  PATH_UNHIDE },
	{ "unprotect", NULL, "PATH", GLOBS, add_rule, NULL, "take back a default protect or guard",
	  PATH_UNPROTECT },
	{ "cache", NULL, "PATH", PATHS, add_rule, NULL, "a folder kept for this workspace",
	  PATH_CACHE },
	{ "overlay", NULL, "PATH", GLOBS, add_overlay, NULL,
	  "the host's folder, with writes going to this workspace's cache", PATH_OVERLAY },
	{ "overlay-cleaner", NULL, "WORD...", KEY_LIST, add_cleaner, NULL,
	  "a command that removes the overlay's folder, and so runs without it" },
	{ "overlay-skip", NULL, "PATH", GLOBS, add_rule, NULL,
	  "a path or glob of the host's that an overlay leaves out", PATH_SKIP },
	{ "overlay-skip-folder", NULL, "PATH", GLOBS, add_skipped_folder, NULL,
	  "a file whose folder an overlay leaves out", PATH_SKIP },
	{ "overlay-entry", NULL, "TEXT PATTERN", KEY_LIST, add_entry, NULL,
	  "more entries for a screen to leave out, and where their content is" },
	{ "overlay-screen", NULL, "PATH", GLOBS, add_screen, NULL,
	  "where an overlay leaves out the files that hold a login", PATH_SKIP },
	{ "state", NULL, "PATH", PATHS, add_rule, NULL, "a folder kept for this repository",
	  PATH_STATE },
	{ "shared", NULL, "PATH", PATHS, add_rule, NULL,
	  "a file in a state that all repositories share", PATH_SHARED },
	{ "history", "history", "yes|no", 0, agent_set_import, NULL,
	  "copy this project's conversations from outside into the agent's state",
	  .flag_value = "yes" },
	{ "snapshot", "snapshot", "yes|no|auto", 0, snapshot_check_mode, snapshot_mode_tightens,
	  "keep the workspace as it was, for 'sbx undo'", .flag_value = "yes" },
	{ .name = "snapshot-size",
	  .argument = "SIZE",
	  .apply = snapshot_check_size,
	  .help = "the most that a snapshot may hold" },
	{ .name = "snapshot-interval",
	  .argument = "DURATION",
	  .apply = snapshot_check_interval,
	  .help = "the least time between snapshots while the command runs" },
	{ .name = "rebuildable",
	  .argument = "FOLDER",
	  .traits = KEY_LIST | KEY_COMMAS,
	  .apply = snapshot_check_folder,
	  .help = "a folder that snapshots leave out" },
	{ .name = "snapshot-skip",
	  .argument = "PATH",
	  .traits = KEY_LIST | KEY_PATH,
	  .apply = snapshot_check_skip,
	  .help = "a file or folder that snapshots leave out, even if git tracks it" },
	{ .name = "snapshot-keep",
	  .argument = "FOLDER",
	  .traits = KEY_LIST | KEY_COMMAS,
	  .apply = snapshot_check_folder,
	  .help = "take back a rebuildable line" },
	{ "mkdir", NULL, "PATH", PATHS, add_yielding, NULL,
	  "an empty folder for the run, where the host's is not shown", PATH_PRIVATE },
	{ "scratch", NULL, "~/GLOB", KEY_LIST | KEY_COMMAS, add_scratch, NULL,
	  "a path in the private home whose loss is not worth a message" },
	{ "socket", NULL, "PATH", PATHS, add_rule, NULL, "let the command connect to a Unix socket",
	  PATH_SOCKET },
	{ "device", NULL, "PATH", PATHS, add_rule, NULL, "let the command use a device",
	  PATH_DEVICE },
	{ .name = "follow",
	  .argument = "GLOB",
	  .traits = GLOBS,
	  .apply = add_followed,
	  .help = "symlinks that bring in their targets" },
	{ .name = "beside",
	  .argument = "NAME...",
	  .traits = KEY_LIST,
	  .apply = add_beside,
	  .help = "what comes in from beside a program's bin folder" },
	{ .name = "beside-file",
	  .argument = "PATH",
	  .traits = KEY_LIST | KEY_COMMAS,
	  .apply = add_beside_file,
	  .help = "a single file that comes in from there, without its folder" },
	{ .name = "install-mark",
	  .argument = "PATH",
	  .traits = KEY_LIST | KEY_COMMAS,
	  .apply = add_install_mark,
	  .help = "what shows that all beside a bin folder was installed with it" },
	{ .name = "interpreter",
	  .argument = "PATH",
	  .traits = PATHS,
	  .apply = add_interpreter,
	  .help = "a link to a program, named after a failure if it dangles inside" },
	{ .name = "launcher",
	  .argument = "NAME...",
	  .traits = KEY_LIST,
	  .apply = add_launcher,
	  .help = "programs that look for such a link, before which it is named" },
	{ .name = "own-includes",
	  .argument = "PATH",
	  .traits = PATHS,
	  .apply = add_includer,
	  .help = "a file whose Include lines name files that must seem yours" },
	{ .name = "report",
	  .argument = "KIND: NAME...",
	  .traits = KEY_LIST,
	  .apply = check_report,
	  .help = "files that run outside, which are named if they change" },
	{ .name = "packages",
	  .argument = "NAME...",
	  .traits = KEY_LIST,
	  .apply = add_packages,
	  .help = "folders of installed packages, which are named if they change" },
	{ .name = "package-cache",
	  .argument = "GLOB...",
	  .traits = KEY_LIST,
	  .apply = add_package_cache,
	  .help = "names in a reported folder whose changes do not count" },
	{ .name = "hook-manager",
	  .argument = "NAME...",
	  .traits = KEY_LIST,
	  .apply = add_hook_manager,
	  .help = "programs that install git's hooks, whose failure sbx explains" },
	{ .name = "pid-folder",
	  .argument = "PATH",
	  .traits = KEY_LIST | KEY_PATH,
	  .apply = add_pid_folder,
	  .help = "a folder where servers outside keep their pid files" },
	{ .name = "expendable",
	  .argument = "STATE/PATH",
	  .traits = KEY_LIST,
	  .apply = check_expendable,
	  .help = "a download in a state, which clean removes once the repository is gone" },
	{ .name = "rescue",
	  .argument = "FOLDER/GLOB",
	  .traits = KEY_LIST,
	  .apply = check_rescue,
	  .help = "files in a cache that 'sbx clean' keeps" },
	{ 0 },
};

static const struct {
	const char *name;
	unsigned traits;
} kinds[] = {
	[PATH_PRIVATE] = { "private", KIND_EMPTY },
	[PATH_LEAD] = { "empty", KIND_EMPTY },
	[PATH_PROC] = { "private", 0 },
	[PATH_TERMINALS] = { "private", 0 },
	[PATH_READ] = { "read", KIND_HOST },
	[PATH_WRITE] = { "write", KIND_HOST },
	[PATH_SOCKET] = { "socket", KIND_HOST },
	[PATH_DEVICE] = { "device", KIND_HOST },
	[PATH_CACHE] = { "cache", KIND_STORE | KIND_ELSEWHERE },
	[PATH_STATE] = { "state", KIND_STORE | KIND_ELSEWHERE },
	[PATH_SHARED] = { "shared", KIND_STORE | KIND_ELSEWHERE },
	[PATH_MAPPED] = { "mapped", KIND_ELSEWHERE },
	[PATH_FILE] = { "generated", 0 },
	[PATH_HIDE] = { "hide", KIND_RESTRICTION },
	[PATH_PROTECT] = { "protect", KIND_RESTRICTION },
	[PATH_UNHIDE] = { "unhide", KIND_RESTRICTION | KIND_TAKES_BACK },
	[PATH_UNPROTECT] = { "unprotect", KIND_RESTRICTION | KIND_TAKES_BACK },
	[PATH_OVERLAY] = { "overlay", KIND_HOST },
	[PATH_SKIP] = { "skip", KIND_ELSEWHERE },
};
_Static_assert(ARRAY_LEN(kinds) == PATH_KINDS, "each kind needs a row");

bool path_kind_is(enum path_kind kind, enum path_trait trait)
{
	return kinds[kind].traits & trait;
}

const char *path_kind_name(enum path_kind kind)
{
	return kinds[kind].name;
}

struct path_rule *policy_add_path(struct policy *policy, enum path_kind kind, const char *path,
                                  const char *reason)
{
	struct path_rule rule = { .kind = kind, .path = xstrdup(path), .from.file = reason };

	return vec_push(&policy->fs.rules, rule);
}

struct path_rule *policy_add_below(struct policy *policy, enum path_kind kind, const char *dir,
                                   const char *name, const char *reason)
{
	auto_free char *path = path_join(dir, name);

	return policy_add_path(policy, kind, path, reason);
}

void policy_add_file(struct policy *policy, const char *path, const char *content,
                     const char *reason)
{
	policy_add_path(policy, PATH_FILE, path, reason)->content = content;
}
