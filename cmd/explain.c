/* sbx explain: the resolved policy. Creates nothing and runs nothing. */
#include "policy/explain.h"
#include "base/dirs.h"
#include "base/err.h"
#include "base/json.h"
#include "base/text/units.h"
#include "cmd/cmd.h"
#include "net/monitor/provider.h"
#include "policy/fs/snapshots.h"
#include "policy/profile/habits.h"
#include "run/backend.h"
#include "run/features.h"
#include "run/sign/sign.h"

static const char *text_of(const json_t *object, const char *name)
{
	const char *text = json_string_value(json_object_get(object, name));

	return text ? text : "";
}

static void print_paths(const json_t *paths)
{
	const json_t *entry;
	size_t index;

	print_line("%s", "");
	print_line("Files, each line covering what is beneath it:");
	json_array_foreach(paths, index, entry)
	{
		auto_free char *path = path_for_user(text_of(entry, "path"));
		auto_free char *source = path_for_user(text_of(entry, "source"));
		bool guarded = json_is_true(json_object_get(entry, "guarded"));

		print_line("  %-9s %-44s %s%s%s%s", guarded ? "guard" : text_of(entry, "rule"),
		           path, text_of(entry, "from"), *source ? ", kept in " : "", source,
		           json_is_true(json_object_get(entry, "exists")) ? "" : ", absent");
	}
}

static void print_lost_overlays(const json_t *list)
{
	const char *reason = "";

	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *entry = json_array_get(list, i);
		auto_free char *path = path_for_user(text_of(entry, "path"));

		if (!streq(reason, text_of(entry, "reason"))) {
			print_line("%s", "");
			print_line("No overlay, since %s:", reason = text_of(entry, "reason"));
		}
		print_line("  %-44s %s", path,
		           streq(text_of(entry, "instead"), "read")
		                   ? "the host's, read-only"
		                   : "the sandbox's own, without the host's files");
	}
}

/* A guard's glob also covers names that have yet to appear, so no resolved path stands for it. */
static bool is_resolved_rule(const json_t *setting)
{
	const char *name = text_of(setting, "key");

	if (!streq(text_of(setting, "section"), "fs") ||
	    (streq(name, "guard") && strpbrk(text_of(setting, "value"), "*?[")))
		return false;
	for (const struct key *key = fs_keys; key->name; key++)
		if (streq(key->name, name))
			return key->variant != 0;
	return false;
}

/* The path rules have been shown already, as resolved. */
static void print_settings(const json_t *list)
{
	const char *section = "";
	const json_t *entry;
	size_t index;

	print_line("%s", "");
	print_line("Other settings, in the order in which they apply:");
	json_array_foreach(list, index, entry)
	{
		auto_free char *line =
			xasprintf("%s = %s", text_of(entry, "key"), text_of(entry, "value"));

		if (is_resolved_rule(entry))
			continue;
		if (!streq(section, text_of(entry, "section")))
			print_line("  [%s]", section = text_of(entry, "section"));
		print_line("  %-54s %s", line, text_of(entry, "from"));
	}
}

static void print_dropped(const json_t *copies)
{
	const char *heading = "\nWhat the copies of your settings lack:";

	for (size_t i = 0; i < json_array_size(copies); i++) {
		const json_t *copy = json_array_get(copies, i);
		const json_t *dropped = json_object_get(copy, "dropped");
		auto_free char *source = path_for_user(text_of(copy, "source"));

		for (size_t j = 0; j < json_array_size(dropped); j++) {
			const json_t *setting = json_array_get(dropped, j);

			if (heading)
				puts(heading);
			heading = NULL;
			print_line("  %s: %s: %s%s", source, text_of(setting, "key"),
			           json_is_true(json_object_get(setting, "kept")) ? "is kept, but "
			                                                          : "",
			           text_of(setting, "reason"));
		}
	}
}

static json_t *report_limits(const struct policy *policy)
{
	json_t *list = json_array();

	for (enum limit_kind kind = 0; kind < LIMIT_KINDS; kind++)
		if (policy->limits[kind].amount)
			json_array_append_new(list,
			                      json_pack("{s:s, s:s, s:I, s:s}", "limit",
			                                limit_keys[kind].name, "value",
			                                policy->limits[kind].text, "amount",
			                                (json_int_t)policy->limits[kind].amount,
			                                "method", limit_method(kind)));
	return list;
}

static void print_limits(const json_t *limits)
{
	if (json_array_size(limits))
		puts("\nLimits, and what holds them on this host:");
	for (size_t i = 0; i < json_array_size(limits); i++) {
		const json_t *entry = json_array_get(limits, i);

		print_line("  %-9s %-6s %s", text_of(entry, "limit"), text_of(entry, "value"),
		           text_of(entry, "method"));
	}
}

static json_t *report_sign(const struct policy *policy)
{
	struct sign_verdict verdict = sign_verdict(policy);
	auto_free char *reason = verdict.reason;

	return json_pack("{s:b, s:o}", "allowed", verdict.allowed, "rule", json_text(reason));
}

static json_t *report_providers(const struct net_policy *net)
{
	json_t *list = json_array();

	vec_each(host, &net->providers.followed) {
		strings names = { 0 };

		vec_each(secret, &net->secrets)
			if (secret_covers(secret, &host->url.to))
				vec_push(&names, secret->name);
		json_array_append_new(list,
		                      json_pack("{s:s, s:b, s:o, s:o}", "host",
		                                endpoint_text(&host->url.to, 0).text, "https",
		                                host->url.https, "from", json_text(host->chosen_by),
		                                "secrets", json_strings(&names)));
		free(names.at);
	}
	return list;
}

static void print_providers(const json_t *hosts)
{
	if (json_array_size(hosts))
		puts("\nProviders followed, and the secrets that each gets:");
	for (size_t i = 0; i < json_array_size(hosts); i++) {
		const json_t *host = json_array_get(hosts, i);
		const json_t *names = json_object_get(host, "secrets");

		print_line("  %-54s %s", text_of(host, "host"), text_of(host, "from"));
		for (size_t j = 0; j < json_array_size(names); j++)
			print_line("    %s", json_string_value(json_array_get(names, j)));
	}
}

static json_t *report_snapshots(const struct policy *policy)
{
	struct snapshot_policy wanted = snapshot_policy_of(policy);
	struct snapshot_scope scope = snapshot_scope_of(policy);
	auto_free char *from = origin_text(&wanted.from);
	bool on = wanted.mode != SNAPSHOTS_NO;

	return json_pack("{s:b, s:b, s:o, s:o, s:o, s:o, s:I, s:I, s:o, s:o}", "taken",
	                 on && !scope.needless, "required", wanted.mode == SNAPSHOTS_YES, "from",
	                 json_text(from), "why_not", json_text(on ? scope.needless : NULL),
	                 "workspace", json_text(scope.workspace), "roots",
	                 json_strings(&scope.roots), "size", (json_int_t)wanted.size_max,
	                 "interval_ms", (json_int_t)wanted.interval_ms, "rebuildable",
	                 json_strings(&wanted.rebuildable), "skip", json_strings(&wanted.skip));
}

static void print_snapshots(const json_t *report)
{
	const json_t *roots = json_object_get(report, "roots");

	if (*text_of(report, "why_not")) {
		print_line("Snapshots:  none, since %s", text_of(report, "why_not"));
		return;
	}
	if (!json_is_true(json_object_get(report, "taken"))) {
		print_line("Snapshots:  none (%s); --snapshot takes them", text_of(report, "from"));
		return;
	}
	print_line("Snapshots:  of %s, up to %s; past that, %s (%s)", text_of(report, "workspace"),
	           size_text((uint64_t)json_integer_value(json_object_get(report, "size"))).text,
	           json_is_true(json_object_get(report, "required")) ? "the command does not start"
	                                                             : "the run goes on without",
	           text_of(report, "from"));
	for (size_t i = 0; i < json_array_size(roots); i++)
		print_line("            with %s", json_string_value(json_array_get(roots, i)));
}

static json_t *report_push(const struct push_policy *push)
{
	json_t *patterns = json_array();

	vec_each(pattern, &push->patterns)
		json_array_append_new(patterns, json_text(pattern->value));
	return json_pack("{s:o, s:o, s:o, s:o}", "patterns", patterns, "url",
	                 json_text(push->push_url.text), "fetch_url",
	                 json_text(push->fetch_url.text), "default_branches",
	                 push->default_known ? json_strings(&push->default_branches) : json_null());
}

static void print_push(const struct push_policy *push)
{
	if (!push->patterns.len)
		return;
	print_line("Pushes:     to %s", push->push_url.text);
	if (!streq(push->fetch_url.text, push->push_url.text))
		print_line("            fetching from %s", push->fetch_url.text);
	vec_each(pattern, &push->patterns)
		print_line("            of %s%s", pattern->value,
		           strpbrk(pattern->value, "*?") ? ", but not the default branch" : "");
}

static void print_list(const char *heading, const strings *list)
{
	if (list->len)
		printf("\n%s\n", heading);
	vec_each(line, list)
		print_line("  %s", *line);
}

static int explain_main(struct invocation *invocation)
{
	struct run *run = plan_invocation(invocation);
	const struct policy *policy = run->policy;
	strings lost = backend_check(policy, &run->plan);
	lint_restrictions(policy, false);

	strings gaps = backend_gaps(policy);
	const char *problem = providers_predict(policy, &run->net, &run->env);
	if (problem)
		note("a run would stop: %s", problem);

	json_t *report = policy_report(policy);
	json_object_set_new(report, "providers", report_providers(&run->net));
	json_object_set_new(report, "push", report_push(&policy->push));
	json_object_set_new(report, "limits", report_limits(policy));
	json_object_set_new(report, "snapshots", report_snapshots(policy));
	json_object_set_new(report, "unprotected", json_strings(&lost));
	json_object_set_new(report, "sign", report_sign(policy));
	json_object_set_new(report, "gaps", json_strings(&gaps));
	if (option_value(invocation, "json")) {
		json_print(report);
		return 0;
	}
	print_line("Workspace:  %s", policy->workspace);
	if (policy->repo.common_dir)
		print_line("Repository: %s", policy->repo.common_dir);
	vec_each(profile, &policy->profiles)
		print_line("Profile:    %s", *profile);
	if (policy->sign)
		print_line("Signs:      %s", text_of(json_object_get(report, "sign"), "rule"));
	print_snapshots(json_object_get(report, "snapshots"));
	print_push(&policy->push);
	print_paths(json_object_get(report, "paths"));
	print_lost_overlays(json_object_get(report, "without_overlay"));
	print_settings(json_object_get(report, "settings"));
	print_providers(json_object_get(report, "providers"));
	print_dropped(json_object_get(report, "copies"));
	print_limits(json_object_get(report, "limits"));
	print_list("Not guaranteed, in this mode on this kernel:", &gaps);
	print_list("Hidden or protected by default, but not here:", &lost);
	json_decref(report);
	return 0;
}

static const struct option_row options[] = {
	{ "json", NULL, "print JSON" },
	{ "log", "FILE", "as for a run, which protects that file" },
	{ 0 },
};

const struct command explain_command = {
	"explain",
	explain_main,
	TAKES_POLICY,
	0,
	0,
	"[OPTIONS] [--json]",
	"show the resolved policy, each rule with its file and line",
	options,
};
