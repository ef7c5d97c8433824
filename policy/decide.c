/* What a path is inside the sandbox. Pure: it looks at the view and never at the host. */
#include "policy/view.h"

static bool is_restriction(const struct place *place)
{
	return place->rule->kind >= PATH_HIDE;
}

static bool is_host(const struct place *place)
{
	return place && place->rule->kind >= PATH_READ && place->rule->kind <= PATH_DEVICE;
}

static bool covers(const struct place *place, const char *path, size_t len)
{
	if (place->len > len || place->link)
		return false;
	if (place->len > 1 && path[place->len] != '/' && path[place->len] != '\0')
		return false;
	return place->path[place->len - 1] == path[place->len - 1] &&
	       !memcmp(place->path, path, place->len);
}

static enum access access_of(const struct place *base)
{
	switch (base->rule->kind) {
	case PATH_LEAD:
	case PATH_READ:
	case PATH_FILE:
		return ACCESS_READ;
	default:
		return ACCESS_WRITE;
	}
}

/* Does `place`, which is deeper or later, take over from `base`? */
static bool replaces(const struct place *place, const struct place *base)
{
	const struct path_rule *rule = place->rule;

	if (!base)
		return true;
	/* Grants add up, so reading takes nothing from writing. */
	if (rule->kind == PATH_READ && base->rule->kind == PATH_WRITE)
		return rule->exact &&
		       (place->len > base->len || rule->from.layer >= base->rule->from.layer);
	/* sbx creates nothing in the host's folders, so there its own additions need something to
	 * cover. */
	if (is_host(base) && place->missing &&
	    (rule->optional || rule->from.layer == LAYER_DEFAULT))
		return false;
	if (rule->kind == PATH_FILE && rule->optional)
		return !is_host(base);
	return rule->kind != PATH_SHARED;
}

struct restriction {
	const struct place *firm;     /* from the user, or sealed */
	const struct place *fallback; /* a default */
	bool lifted;                  /* by the user */
};

static void restrict_by(struct restriction *state, const struct place *place, bool lifts)
{
	bool by_default = place->rule->from.layer == LAYER_DEFAULT && !place->rule->sealed;

	/* sbx's own exceptions lift only the defaults above them; the user's lift all. */
	if (lifts) {
		state->fallback = NULL;
		state->lifted = state->lifted || !by_default;
	} else if (!by_default && !state->firm) {
		state->firm = place;
	} else if (by_default && !state->fallback && !state->lifted) {
		state->fallback = place;
	}
}

struct verdict view_decide(const struct view *view, const char *path)
{
	struct restriction hide = { 0 }, protect = { 0 };
	struct verdict verdict = { 0 };
	size_t len = strlen(path);

	vec_each(place, &view->places) {
		if (!covers(place, path, len))
			continue;

		enum path_kind kind = place->rule->kind;
		if (kind == PATH_HIDE || kind == PATH_UNHIDE)
			restrict_by(&hide, place, kind == PATH_UNHIDE);
		else if (kind == PATH_PROTECT || kind == PATH_UNPROTECT)
			restrict_by(&protect, place, kind == PATH_UNPROTECT);
		else if (replaces(place, verdict.base))
			verdict.base = place;
	}
	verdict.hide = hide.firm ? hide.firm : hide.fallback;
	verdict.protect = protect.firm ? protect.firm : protect.fallback;
	verdict.by = verdict.base;
	if (!verdict.base)
		return verdict;

	enum path_kind kind = verdict.base->rule->kind;
	bool files = kind == PATH_READ || kind == PATH_WRITE || kind == PATH_MAPPED;
	verdict.access = access_of(verdict.base);
	verdict.host = is_host(verdict.base);
	if (view->flat && kind == PATH_WRITE)
		return verdict;
	/* A default never breaks a socket or device: think of ~/.ssh/agent, or .env -> /dev/null.
	 */
	if (files ? verdict.hide != NULL : verdict.host && hide.firm) {
		verdict.access = ACCESS_HIDDEN;
		verdict.by = verdict.hide;
	} else if (files && verdict.protect && verdict.access == ACCESS_WRITE &&
	           !(view->held && kind == PATH_WRITE && !verdict.protect->rule->sealed)) {
		verdict.access = ACCESS_READ;
		verdict.by = verdict.protect;
	}
	return verdict;
}

/* On one path: what is private gives way to grants, and those go by layer. */
static int by_depth(const void *left, const void *right)
{
	const struct place *a = left, *b = right;
	int order = path_compare(a->path, b->path);

	if (!order)
		order = (a->rule->kind > PATH_LEAD) - (b->rule->kind > PATH_LEAD);
	if (!order)
		order = (a->rule->kind == PATH_FILE) - (b->rule->kind == PATH_FILE);
	if (!order)
		order = (int)a->rule->from.layer - (int)b->rule->from.layer;
	return order ? order : (a->order > b->order) - (a->order < b->order);
}

static void drop_unused(struct view *view)
{
	size_t kept = 0;

	vec_each(place, &view->places)
		if (place->rule)
			view->places.at[kept++] = *place;
	view->places.len = kept;
}

/* A grant above the home shows the home too. */
static void uncover_home(struct view *view, const char *home)
{
	const struct place *above = NULL;

	vec_each(place, &view->places) {
		if (!path_below(place->path, home) || is_restriction(place))
			continue;
		if (place->rule->kind == PATH_PRIVATE && streq(place->path, home) &&
		    is_host(above) && above->rule->from.layer != LAYER_DEFAULT)
			place->rule = NULL;
		else
			above = place;
	}
}

/*
 * A write to ../sibling must fail, not vanish with the private home. Dot folders stay writable,
 * since programs expect to keep their own files in ~/.config and ~/.local.
 */
static void add_leads(struct view *view, const char *home)
{
	static const struct path_rule lead = { .kind = PATH_LEAD,
		                               .from.file = "only leads to a mount" };

	for (size_t i = 0, count = view->places.len; i < count; i++) {
		const struct place *place = &view->places.at[i];

		if (is_restriction(place) || place->rule->kind == PATH_SHARED)
			continue;

		auto_free char *parent = path_parent(place->path);
		const struct place *base = view_decide(view, parent).base;
		if (!base || base->rule->kind != PATH_PRIVATE || streq(base->path, parent))
			continue;

		const char *rest = path_below(base->path, parent);
		size_t len = (size_t)(rest - parent) + strcspn(rest, "/");
		bool own = streq(base->path, "/run") && skip_prefix(rest, "sbx");
		if (!own && (*rest != '.' || !streq(base->path, home)))
			vec_push(&view->places,
			         (struct place){ &lead, xstrndup(parent, len), len, S_IFDIR });
	}
}

void view_arrange(struct view *view, const char *home)
{
	drop_unused(view);
	vec_sort(&view->places, by_depth);
	uncover_home(view, home);
	drop_unused(view);

	size_t count = view->places.len;
	add_leads(view, home);
	if (view->places.len > count)
		vec_sort(&view->places, by_depth);
}
