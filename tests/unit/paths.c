/* Paths as text, the decisions made about them, and the mounts that follow. */
#include "base/escape.h"
#include "fs.h"
#include "policy/fs/implied.h"
#include "tests/unit/check.h"

#define ROUNDS 3000

static void joins_and_splits(void)
{
	const char *const cases[][3] = {
		{ "/a", "b//c/./", "/a/b/c" },
		{ "/a", "/b", "/b" },
		{ "/", "", "/" },
		{ "/a", "../b", "/a/../b" },
		{ "/a/.", "./.b/c./.", "/a/.b/c." },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		auto_free char *joined = path_join(cases[i][0], cases[i][1]);

		CHECK_TEXT(joined, cases[i][2]);
	}
	CHECK_TEXT(path_below("/a", "/a/b"), "b");
	CHECK_TEXT(path_below("/a", "/a"), "");
	CHECK_TEXT(path_below("/a", "/ab"), NULL);
	CHECK_TEXT(path_below("/", "/a"), "a");
	CHECK(path_compare("/a/z", "/a-b") < 0 && path_compare("/a", "/a/b") < 0);
}

static void foreign_text_is_inert(void)
{
	const char *const cases[][2] = {
		{ "caf\xc3\xa9", "caf\xc3\xa9" },      { "\x1b[2J\n", "\\x1b[2J\\x0a" },
		{ "\xc2\x9b", "\\xc2\\x9b" },          { "\xc0\xaf", "\\xc0\\xaf" },
		{ "\xe2\x80\x8f", "\\xe2\\x80\\x8f" }, { "\xe2\x82", "\\xe2\\x82" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		auto_buf struct buf out = { 0 };

		escape_text(&out, cases[i][0], strlen(cases[i][0]));
		CHECK_TEXT(buf_str(&out), cases[i][1]);
	}

	auto_free char *word = shell_quote("it's $HOME");
	CHECK_TEXT(word, "'it'\\''s $HOME'");
}

static char *random_path(void)
{
	static const char *const names[] = { "/a", "/ab", "/a-", "/b" };
	struct buf path = { 0 };

	for (uint32_t depth = 1 + random_below(4); depth; depth--)
		buf_puts(&path, names[random_below(depth > 2 ? 2 : ARRAY_LEN(names))]);
	return buf_take(&path);
}

static struct path_rule rules[12];

static void random_policy(struct policy *policy)
{
	static const enum path_kind kinds[] = { PATH_PRIVATE, PATH_READ,     PATH_WRITE,
		                                PATH_WRITE,   PATH_HIDE,     PATH_PROTECT,
		                                PATH_UNHIDE,  PATH_UNPROTECT };

	for (size_t i = 0; i < ARRAY_LEN(rules); i++) {
		rules[i] = (struct path_rule){
			kinds[random_below(ARRAY_LEN(kinds))], random_path(),
			.from = { "test", 0, random_below(2) ? LAYER_FLAG : LAYER_DEFAULT }
		};
		vec_push(&policy->view.places,
		         (struct resolved_rule){ &rules[i], rules[i].path, strlen(rules[i].path),
		                                 S_IFDIR, .order = i });
	}
	view_arrange(&policy->view, "/home");
}

/* What the kernel would make of the plan: the last mount that covers the path. */
static enum access access_by_mounts(const struct fs_plan *plan, const char *path)
{
	enum access access = ACCESS_ABSENT;

	vec_each(mount, &plan->mounts)
		if (path_below(mount->path, path))
			access = mount->op == MOUNT_HIDE ? ACCESS_HIDDEN
			         : mount->writable       ? ACCESS_WRITE
			                                 : ACCESS_READ;
	return access;
}

static void check_path(const struct policy *policy, const struct fs_plan *plan, const char *path)
{
	struct path_decision decision = view_decide(&policy->view, path);

	CHECK(access_by_mounts(plan, path) == decision.access);
	for (const struct path_rule *rule = rules; rule < rules + ARRAY_LEN(rules); rule++) {
		bool binding = decision.host && rule->from.layer == LAYER_FLAG &&
		               path_below(rule->path, path);

		CHECK(!binding || rule->kind != PATH_HIDE || decision.access == ACCESS_HIDDEN);
		CHECK(!binding || rule->kind != PATH_PROTECT || decision.access != ACCESS_WRITE);
	}
}

static bool same_decision(struct path_decision a, struct path_decision b)
{
	return a.access == b.access && a.base == b.base && a.by == b.by && a.hide == b.hide &&
	       a.protect == b.protect;
}

static void check_places(const struct view *view)
{
	vec_each(place, &view->places) {
		auto_free char *parent = path_parent(place->path);

		CHECK(same_decision(view_decide_at(view, place), view_decide(view, place->path)));
		CHECK(same_decision(view_decide_above(view, place), view_decide(view, parent)));
	}
}

static void mounts_agree_with_verdicts_and_restrictions_win(void)
{
	static struct policy policies[ROUNDS];
	static struct fs_plan plans[ROUNDS];

	for (int round = 0; round < ROUNDS && !checks_failed; round++) {
		random_policy(&policies[round]);
		check_places(&policies[round].view);
		CHECK(fs_plan(&policies[round], &policies[round].view, &plans[round],
		              &(struct error){ 0 }));
		for (int i = 0; i < 40; i++) {
			auto_free char *path = random_path();

			check_path(&policies[round], &plans[round], path);
		}
	}
}

static void a_rule_that_cannot_be_added_leaves_the_view_alone(void)
{
	static const struct path_rule usr = { .kind = PATH_READ,
		                              .path = "/usr",
		                              .from = { "grant", 1, LAYER_FLAG } };
	static const struct path_rule bad[] = {
		{ .kind = PATH_READ,
		  .path = "/usr/no such file",
		  .from = { "grant", 2, LAYER_FLAG } },
		{ .kind = PATH_WRITE, .path = "/dev/null", .from = { "grant", 2, LAYER_FLAG } },
		{ .kind = PATH_HIDE, .path = "/proc/version", .from = { "grant", 2, LAYER_FLAG } },
	};
	static const char *const reasons[] = { "No such file", "is a device",
		                               "/proc is shown whole" };
	static const struct policy policy = { .workspace = "/nowhere" };
	static struct view view;
	static struct error errors[ARRAY_LEN(bad)];

	CHECK(view_add(&view, &policy, &usr, &errors[0]));
	for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
		CHECK(!view_add(&view, &policy, &bad[i], &errors[i]));
		CHECK(errors[i].from.line == 2 && strstr(errors[i].text, reasons[i]));
		CHECK(view.places.len == 1 && view_decide(&view, "/usr/bin").access == ACCESS_READ);
	}
}

/* A private folder needs a mount point, which sbx never creates in a folder of the host's. */
static void a_rule_that_cannot_be_planned_returns_its_origin(void)
{
	static const struct path_rule added[] = {
		{ .kind = PATH_READ, .path = "/usr", .from = { "grant", 1, LAYER_FLAG } },
		{ .kind = PATH_PRIVATE,
		  .path = "/usr/no such folder",
		  .from = { "grant", 2, LAYER_FLAG } },
	};
	static const struct policy policy = { .workspace = "/nowhere" };
	static struct view view;
	static struct fs_plan good, bad;
	static struct error error;

	CHECK(view_add(&view, &policy, &added[0], &error));
	CHECK(fs_plan(&policy, &view, &good, &error) && good.mounts.len == 1);
	CHECK(view_add(&view, &policy, &added[1], &error));
	CHECK(!fs_plan(&policy, &view, &bad, &error));
	CHECK(error.from.line == 2 && strstr(error.text, "create it first"));
}

static void a_request_for_a_missing_workspace_returns(void)
{
	static struct error error;
	static struct policy good, bad;

	CHECK(find_workspace(&good, "/usr", &error) && streq(good.workspace, "/usr"));
	CHECK(!find_workspace(&bad, "/usr/no such folder", &error) &&
	      strstr(error.text, "--workspace: cannot use"));
}

static void what_has_been_seen_changes_no_resolution(void)
{
	static const char *const names[] = { "/proc",    "/self", "/fd", "/status",
		                             "/no such", "/..",   "/.",  "/" };
	struct strmap seen = { 0 };

	for (int round = 0; round < ROUNDS && !checks_failed; round++) {
		auto_buf struct buf path = { 0 };

		buf_puts(&path, random_below(2) ? "/proc/self" : "/proc");
		for (uint32_t depth = random_below(4); depth; depth--)
			buf_puts(&path, names[random_below(ARRAY_LEN(names))]);

		auto_resolved struct resolved fresh = path_resolve_among(NULL, path.data);
		auto_resolved struct resolved quick = path_resolve_among(&seen, path.data);
		CHECK_TEXT(quick.real, fresh.real);
		CHECK(quick.mode == fresh.mode && quick.error == fresh.error &&
		      quick.links.len == fresh.links.len);
	}
	strmap_free(&seen, free);
}

int main(void)
{
	RUN(joins_and_splits);
	RUN(a_rule_that_cannot_be_planned_returns_its_origin);
	RUN(a_request_for_a_missing_workspace_returns);
	RUN(what_has_been_seen_changes_no_resolution);
	RUN(foreign_text_is_inert);
	RUN(mounts_agree_with_verdicts_and_restrictions_win);
	RUN(a_rule_that_cannot_be_added_leaves_the_view_alone);
	return checks_failed != 0;
}
