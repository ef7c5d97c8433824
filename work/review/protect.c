/* Recording what the runs of a review protected. Runs outside. */
#include "work/review/protect.h"

#include "base/dirs.h"

static bool touches_layer(const struct review *review, const char *path)
{
	vec_each(layer, &review->layers)
		if (path_below(layer->path, path) || path_below(path, layer->path))
			return true;
	return false;
}

/* What any run of the review protected stays protected. */
static void add_protected_path(struct review *review, struct protected_path protected)
{
	vec_each(known, &review->protected_paths) {
		if (streq(known->path, protected.path) &&
		    streq(known->glob ? known->glob : "", protected.glob ? protected.glob : "")) {
			if (protected.protects)
				known->guarded =
					protected.guarded && (known->guarded || !known->protects);
			known->protects = known->protects || protected.protects;
			return;
		}
	}
	vec_push(&review->protected_paths, protected);
}

void record_protection(struct review *review, const struct policy *policy)
{
	vec_each(place, &policy->view.places) {
		enum path_kind kind = place->rule->kind;
		/* A new .env is ordinary work; a new ~/.ssh is not. */
		bool store = kind == PATH_HIDE && (!path_below(policy->workspace, place->path) ||
		                                   path_below(policy->workspace, home_real()));

		if (!touches_layer(review, place->path))
			continue;
		if (kind == PATH_PROTECT && place->link) {
			add_protected_path(review,
			                   (struct protected_path){ place->path, NULL, true });
		} else if (kind == PATH_PROTECT || kind == PATH_UNPROTECT || store) {
			struct path_decision decision = view_decide(&policy->view, place->path);
			bool hidden = store && decision.hide;
			bool guarded = decision.protect && decision.protect->rule->guarded;

			add_protected_path(review, (struct protected_path){
							   .path = place->path,
							   .protects = decision.protect || hidden,
							   .guarded = guarded && !hidden });
		}
	}
	vec_each(rule, &policy->fs.rules)
		if (rule->kind == PATH_PROTECT && rule->glob && !rule->if_linked)
			add_protected_path(review,
			                   (struct protected_path){ .path = path_real(rule->path),
			                                            .glob = rule->glob,
			                                            .protects = true,
			                                            .guarded = rule->guarded });
	review->packages = policy->fs.packages;
}

struct protection review_protection(const struct review *review)
{
	return (struct protection){ .workspace = review->workspace,
		                    .packages = review->packages,
		                    .paths = &review->protected_paths };
}
