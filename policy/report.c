/* Describing a policy, and its verdicts on paths. Runs outside. */
#include "policy/report.h"

#include "base/dirs.h"
#include "base/escape.h"

#define REPORT_VERSION 1

static json_t *with_origin(json_t *entry, const struct origin *from)
{
	auto_free char *text = origin_text(from);

	json_object_set_new(entry, "from", json_text(text));
	json_object_set_new(entry, "file", json_text(from->file));
	json_object_set_new(entry, "line", json_integer(from->line));
	return entry;
}

static bool is_granted_above(const struct view *view, const struct place *place)
{
	auto_free char *parent = path_parent(place->path);
	struct verdict above = view_decide(view, parent);

	return place->rule->kind == PATH_READ && above.host && above.access == ACCESS_READ;
}

static json_t *report_paths(const struct view *view)
{
	json_t *list = json_array();

	vec_each(place, &view->places) {
		struct verdict verdict = view_decide(view, place->path);
		enum path_kind kind = place->rule->kind;
		bool by_default = place->rule->from.layer == LAYER_DEFAULT;

		/* Leave out the defaults that make no difference here. */
		if (place->link ||
		    (by_default && (verdict.by != place || is_granted_above(view, place)) &&
		     kind != PATH_SHARED))
			continue;
		json_array_append_new(list, with_origin(json_pack("{s:o, s:s, s:b, s:o}", "path",
		                                                  json_text(place->path), "rule",
		                                                  path_kind_name(kind), "exists",
		                                                  place->mode != 0, "source",
		                                                  json_text(place->source)),
		                                        &place->rule->from));
	}
	return list;
}

static json_t *report_settings(const struct policy *policy)
{
	json_t *list = json_array();

	vec_each(setting, &policy->settings) {
		const char *name = setting->section_name;
		auto_free char *section = xasprintf("%s%s%s", setting->section->name,
		                                    name ? " " : "", name ? name : "");
		auto_free char *value = setting_text(setting);

		json_array_append_new(
			list,
			with_origin(json_pack("{s:o, s:s, s:o}", "section", json_text(section),
		                              "key", setting->key->name, "value", json_text(value)),
		                    &setting->from));
	}
	return list;
}

json_t *policy_report(const struct policy *policy)
{
	return json_pack("{s:i, s:o, s:o, s:o, s:o, s:o}", "v", REPORT_VERSION, "workspace",
	                 json_text(policy->workspace), "repository",
	                 json_text(policy->repo.common_dir), "profiles",
	                 json_strings(&policy->profiles), "paths", report_paths(&policy->view),
	                 "settings", report_settings(policy));
}

static char *describe(const struct place *place, const char *meaning)
{
	auto_free char *path = path_for_user(place->path);
	auto_free char *from = origin_text(&place->rule->from);

	return xasprintf("%s %s (%s)", path, meaning, from);
}

static const char *meaning_of(const struct place *place)
{
	switch (place->rule->kind) {
	case PATH_READ:
		return "is readable, not writable";
	case PATH_WRITE:
		return "is writable";
	case PATH_SOCKET:
	case PATH_DEVICE:
		return "is granted";
	case PATH_CACHE:
	case PATH_STATE:
	case PATH_MAPPED:
		return "is the sandbox's own, kept between runs, and not the host's";
	case PATH_FILE:
		return "is a read-only version made by sbx";
	case PATH_LEAD:
		return "is empty and read-only";
	case PATH_HIDE:
		return "is hidden";
	case PATH_PROTECT:
		return "is protected";
	default:
		return "is private to the run, and not the host's";
	}
}

static void add_flag(struct buf *fix, const char *flag, const char *prefix, const char *path)
{
	auto_free char *value = xasprintf("%s%s", prefix, path);
	auto_free char *word = shell_quote(value);

	buf_printf(fix, "%s %s %s", fix->len ? "" : "add", flag, word);
}

static char *find_fix(const struct verdict *verdict, const struct resolved *found, bool write)
{
	const struct place *blockers[] = { verdict->hide, write ? verdict->protect : NULL };
	const struct place *base = verdict->base;
	auto_buf struct buf fix = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(blockers); i++) {
		const struct path_rule *rule = blockers[i] ? blockers[i]->rule : NULL;
		auto_free char *from = rule ? origin_text(&rule->from) : NULL;

		if (rule && rule->sealed)
			return NULL;
		if (rule && rule->from.layer != LAYER_DEFAULT)
			return xasprintf("remove the rule from %s", from);
		if (rule)
			add_flag(&fix, "--set",
			         rule->kind == PATH_HIDE ? "fs.unhide=" : "fs.unprotect=",
			         found->real);
	}
	if (!verdict->host || (write && base->rule->kind == PATH_READ)) {
		/* A grant must exist. */
		auto_free char *parent = path_parent(found->real);

		if (S_ISCHR(found->mode) || S_ISBLK(found->mode) || S_ISSOCK(found->mode))
			add_flag(&fix, "--set",
			         S_ISSOCK(found->mode) ? "fs.socket=" : "fs.device=", found->real);
		else
			add_flag(&fix, write ? "--write" : "--read", "",
			         found->error && write ? parent : found->real);
	}
	return buf_take(&fix);
}

/* A symlink leads nowhere inside if it is itself out of sight. */
static const char *path_to_judge(const struct view *view, const struct resolved *found)
{
	vec_each(link, &found->links) {
		struct verdict verdict = view_decide(view, link->path);
		bool shown = verdict.host && verdict.access != ACCESS_HIDDEN;

		vec_each(made, &view->links)
			shown = shown || streq(made->path, link->path);
		if (!shown && !path_below("/proc", link->path) && !path_below("/dev", link->path))
			return link->path;
	}
	return found->real;
}

struct answer policy_answer(const struct policy *policy, const char *path, bool write)
{
	auto_resolved struct resolved found = path_resolve(path);
	const char *judged = path_to_judge(&policy->view, &found);
	struct verdict verdict = view_decide(&policy->view, judged);
	bool allowed = verdict.access >= (write ? ACCESS_WRITE : ACCESS_READ);

	/* In a private place the host's file is out of reach, but a new file can be made. */
	if (allowed && !verdict.host && !streq(verdict.base->path, judged) &&
	    verdict.base->rule->kind != PATH_PROC)
		allowed = write && found.error == ENOENT && judged == found.real && !verdict.hide &&
		          !verdict.protect;
	if (allowed)
		return (struct answer){ true, describe(verdict.by, meaning_of(verdict.by)) };

	const struct place *by = verdict.hide               ? verdict.hide
	                         : write && verdict.protect ? verdict.protect
	                                                    : verdict.by;
	return (struct answer){ false,
		                by ? describe(by, meaning_of(by))
		                   : xstrdup("no rule grants it, so it does not exist inside"),
		                find_fix(&verdict, &found, write) };
}
