/*
 * The verdict on a path. Outside a run it looks at the host's files; inside one (view.inside) it
 * sees only the sandbox's, and knows nothing of what the host has.
 */
#include "policy/fs/why.h"

#include "base/dirs.h"
#include "base/fd.h"
#include "policy/fs/find/drafts.h"
#include "policy/fs/guarded.h"
#include "policy/fs/masked.h"

static char *describe(const struct resolved_rule *place, const char *meaning)
{
	auto_free char *path = path_for_user(place->path);
	auto_free char *from = origin_text(&place->rule->from);

	return xasprintf("%s %s (%s)", path, meaning, from);
}

static const char *meaning_of(const struct resolved_rule *place)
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
	case PATH_SKIP:
		return place->rule->screens
		               ? "holds a login or a local package, so the overlay leaves it out"
		               : "is left out of the overlay";
	case PATH_OVERLAY:
		return "is the host's, under an overlay";
	case PATH_FILE:
		return place->rule->writable ? "is a copy, and changes to it are discarded"
		                             : "is a read-only version made by sbx";
	case PATH_LEAD:
		return "is empty and read-only";
	case PATH_HIDE:
		return place->copy ? "is masked" : "is hidden";
	case PATH_PROTECT:
		return "is protected";
	default:
		return "is private to the run, and not the host's";
	}
}

static struct path_explanation decided_by(const struct resolved_rule *place, bool allowed,
                                          const char *note)
{
	return (struct path_explanation){ .allowed = allowed,
		                          .reason = describe(place, meaning_of(place)),
		                          .note = note };
}

bool link_is_replaced(const struct view *view, const struct link *link)
{
	const struct resolved_rule *base = view_decide(view, link->path).base;

	return base && base->rule->kind == PATH_FILE;
}

const struct link *link_out_of_sight(const struct view *view, const struct resolved *found)
{
	/* Inside, a link that was followed is in sight; and Landlock alone hides no link. */
	if (view->inside || !backend_can(view->backend, CAN_MOUNT))
		return NULL;
	vec_each(link, &found->links) {
		struct path_decision decision = view_decide(view, link->path);
		bool shown = decision.host && decision.access != ACCESS_HIDDEN;

		vec_each(made, &view->links)
			shown = shown || streq(made->path, link->path);
		shown = shown && !link_is_replaced(view, link);
		if (!shown && !path_below("/proc", link->path) && !path_below("/dev", link->path))
			return link;
	}
	return NULL;
}

static const char *path_to_judge(const struct view *view, const struct resolved *found)
{
	const struct link *lost = link_out_of_sight(view, found);

	/* Inside, git's config is a link to a copy, but the question is about the host's file. */
	vec_each(link, &found->links) {
		const struct resolved_rule *protect = view_decide(view, link->path).protect;

		if (view->inside && protect && protect->rule->copied &&
		    streq(protect->path, link->path))
			return link->path;
	}
	return lost ? lost->path : found->real;
}

/* Nothing can be mounted on a file that does not exist, so the command can create it. */
static bool is_hidden_in_vain(const struct view *view, const struct path_decision *decision,
                              const struct resolved *found, bool write)
{
	if (!decision->host || !decision->base || !decision->hide || decision->hide->mode ||
	    decision->hide->rule->sealed)
		return false;
	if (decision->access != ACCESS_HIDDEN)
		return false;
	if (write && (decision->base->rule->kind != PATH_WRITE || decision->protect))
		return false;
	/* A mask is a device, so a regular file that is seen inside is the command's own. */
	return (write && found->error == ENOENT) || (view->inside && S_ISREG(found->mode));
}

/* Without mounts, the only folders of the sandbox's own are its home and its $TMPDIR. */
static struct path_explanation answer_without_mounts(const struct policy *policy,
                                                     const struct resolved_rule *base, bool write)
{
	bool outer_has_it = sandbox_can(policy, INHERITS_FILES) && base->rule->kind != PATH_PROC &&
	                    !path_below(base->path, policy->workspace);

	if (streq(base->path, "/dev/shm"))
		return (struct path_explanation){ .allowed = true,
			                          .reason = xstrdup(
							  "/dev/shm is the host's with isolation = "
							  "landlock") };
	if (base->rule->kind == PATH_PROC ? !write : outer_has_it)
		return decided_by(base, true, NULL);
	return (struct path_explanation){
		.reason = xstrdup(
			"isolation = landlock cannot put anything of the sandbox's own there")
	};
}

static bool needs_mount(const struct view *view, const struct resolved_rule *base)
{
	if (base->rule->kind == PATH_FILE || base->rule->exact)
		return false;
	/* The command gets another $HOME, which is where "~" leads when it is asked inside. */
	return view->inside || !path_below(home_real(), base->path);
}

/* In a place of the sandbox's own the host's file is out of reach, but a new file can be made. */
static struct path_explanation answer_privately(const struct policy *policy,
                                                const struct path_decision *decision,
                                                const char *judged, const struct resolved *found,
                                                bool write)
{
	const struct view *view = &policy->view;
	const struct resolved_rule *base = decision->base;
	const struct resolved_rule *restriction = decision->hide ? decision->hide
	                                          : write        ? decision->protect
	                                                         : NULL;
	bool possible = decision->access >= (write ? ACCESS_WRITE : ACCESS_READ);
	bool store = path_kind_is(base->rule->kind, KIND_ELSEWHERE);
	const char *fate = store ? "a write there goes to the sandbox's own copy, never to the host"
	                         : "a write there succeeds, and is discarded when the run ends";

	if (!backend_can(view->backend, CAN_MOUNT) &&
	    (needs_mount(view, base) || sandbox_closes_file(policy, judged)))
		return answer_without_mounts(policy, base, write);
	/* A write to a copy of settings succeeds, but the question is about the user's own file. */
	if (possible && base->rule->kind != PATH_SKIP && !(write && base->rule->writable) &&
	    (streq(base->path, judged) || base->rule->kind == PATH_PROC))
		return decided_by(base, true, NULL);
	/* A store that was found inside holds nothing of the host's, whatever its name. */
	if (view->inside && store && possible && (write || !found->error))
		return decided_by(base, true, NULL);

	bool own = view->inside ? write || !found->error : write && found->error == ENOENT;
	if (possible && own && judged == found->real && !restriction)
		return decided_by(base, true, write ? fate : NULL);
	return decided_by(restriction && !store ? restriction : base, false,
	                  possible && write ? fate : NULL);
}

const struct resolved_rule *restriction_on_folder(const struct view *view, const char *real)
{
	auto_free char *folder = path_parent(real);
	struct path_decision decision = view_decide(view, folder);

	if (!path_exists(folder, NULL) && !streq(folder, "/"))
		return restriction_on_folder(view, folder);
	if (!decision.host || decision.access > ACCESS_READ)
		return NULL;
	return decision.hide ? decision.hide : decision.protect;
}

bool is_closed_to_user(const struct view *view, const struct resolved *found, bool write)
{
	struct path_decision decision = view_decide(view, found->real);

	/* Inside, a device or a mask need not have the permissions of the host's file. */
	if (S_ISCHR(found->mode) || (view->inside && (!decision.host || decision.hide)))
		return false;
	return access(found->real, write ? W_OK : R_OK) < 0 && errno == EACCES;
}

/* What the verdict alone would not tell about a restriction on a file that is absent. */
static const char *note_on_absent(const struct path_decision *decision,
                                  const struct resolved_rule *restriction, bool write)
{
	if (!restriction || restriction->mode || !decision->base || restriction->unreachable)
		return NULL;
	if (!write)
		return "it does not exist now; one that is created during a run may be read in "
		       "that run";
	return restriction == decision->protect && decision->base->rule->kind == PATH_WRITE
	               ? "it can be created, but is then quarantined"
	               : NULL;
}

/* The answer is about the host's file. `place` is NULL if only a glob matches the path. */
static struct path_explanation answer_guarded(const struct policy *policy,
                                              const struct resolved_rule *place, const char *path)
{
	struct resolved_rule match = { .rule = guard_rule_for(policy, path), .path = path };

	return decided_by(
		place ? place : &match, false,
		path_exists(path, NULL)
			? "it is guarded: only vouched content reaches the host"
			: "it can be created, but is then quarantined unless it is vouched for");
}

struct path_explanation explain_path(const struct policy *policy, const char *path, bool write)
{
	const struct view *view = &policy->view;
	auto_resolved struct resolved found = path_resolve(path);
	const char *judged = path_to_judge(view, &found);
	struct path_decision decision = view_decide(view, judged);
	const struct resolved_rule *restriction = decision.hide ? decision.hide
	                                          : write       ? decision.protect
	                                                        : NULL;
	bool allowed = decision.access >= (write ? ACCESS_OVERLAY : ACCESS_READ);

	if (!decision.base && !restriction)
		return (struct path_explanation){
			.reason = xstrdup("no rule grants it, so it does not exist inside")
		};
	if (decision.base && !decision.host)
		return answer_privately(policy, &decision, judged, &found, write);
	if (masked_copy(&decision))
		return decided_by(decision.by, !write,
		                  "a read-only copy is there, with its keys and harmless values");
	if (decision.access == ACCESS_HIDDEN && decision.by->obstacle)
		return decided_by(decision.by, false, decision.by->obstacle);
	if (is_hidden_in_vain(view, &decision, &found, write))
		return decided_by(decision.base, true,
		                  "it was not there to be hidden, but a later run will hide it");
	if (write && !decision.hide && decision.base && decision.base->rule->kind == PATH_WRITE &&
	    !view->held && backend_can(view->backend, CAN_HIDE) && guard_rule_for(policy, judged))
		return answer_guarded(policy, decision.protect, judged);
	if (!allowed)
		return decided_by(restriction ? restriction : decision.by, false,
		                  note_on_absent(&decision, restriction, write));

	const struct resolved_rule *above =
		write && found.error == ENOENT ? restriction_on_folder(view, judged) : NULL;
	if (above)
		return decided_by(above, false,
		                  "only a file that exists can be excepted from that");

	auto_free char *obstacle = owners_obstacle(policy, found.real, write);
	if (obstacle)
		return (struct path_explanation){
			.reason = xasprintf(
				"%s belongs to another user, whose permissions bind root inside",
				obstacle)
		};
	if (is_closed_to_user(view, &found, write))
		return (struct path_explanation){
			.reason = xstrdup(view->inside && !geteuid()
			                          ? "its permissions bind root inside"
			                          : "its permissions refuse you, outside too")
		};

	const struct hidden_file *owner =
		backend_can(view->backend, CAN_HIDE) ? draft_owner(policy, judged) : NULL;
	if (owner && owner->exists && (found.error ? !write : S_ISCHR(found.mode))) {
		auto_free char *name = path_for_user(owner->path);
		auto_free char *from = origin_text(&owner->rule->from);

		return (struct path_explanation){
			.reason = xasprintf("it is a draft of %s, which is hidden (%s)", name, from)
		};
	}
	if (write && decision.access == ACCESS_OVERLAY)
		return decided_by(
			decision.by, true,
			"a write there goes to this workspace's cache, never to the host");
	return decided_by(decision.by, true,
	                  write && view->held ? "the change waits for 'sbx review apply'"
	                  : restriction       ? "isolation = landlock cannot hide or protect it"
	                                      : NULL);
}
