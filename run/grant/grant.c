/* The table of the kinds of grant, and what they share. Runs in the monitor. */
#include "run/grant/grant.h"

#include "base/escape.h"
#include "base/text/redact.h"
#include "policy/profile/saved.h"
#include "run/features.h"
#include "run/monitor/requests.h"

static const struct grant_handler *const handlers[GRANT_KINDS] = {
	[GRANT_HOST] = &host_grants,    [GRANT_READ] = &path_grants,
	[GRANT_WRITE] = &path_grants,   [GRANT_PUBLISH] = &port_grants,
	[GRANT_FORWARD] = &port_grants,
};

static struct run *this_run;
static VEC(grant_fn *) subscribers;

void grant_effect_free(struct grant_effect *effect)
{
	free(effect->target);
	free(effect->text);
	free(effect->inside);
	free(effect->remark);
	*effect = (struct grant_effect){ 0 };
}

bool grant_describe(struct run *run, const struct grant_request *request,
                    struct grant_effect *effect, struct error *error)
{
	if (!handlers[request->kind])
		return origin_fail(error, NULL, "the run's sbx does not know this kind of grant");
	return grant_request_check(request, error) &&
	       handlers[request->kind]->describe(run, request, effect, error);
}

/* A host's record has no `kind`. Its rule may be a URL, and so hold a credential. */
static json_t *record_of(const char *action, enum grant_kind kind, const char *target)
{
	auto_free char *rule =
		kind == GRANT_HOST ? redact(target, &(strings){ 0 }) : xstrdup(target);

	return json_pack("{s:s, s:s*, s:o}", "action", action, "kind",
	                 kind == GRANT_HOST ? NULL : grant_names[kind].flag, "rule",
	                 json_text(rule));
}

/* Save the grant for later runs, and add to its remark how to take that back. */
static bool save(const struct policy *policy, enum grant_kind kind, struct grant_effect *effect,
                 struct error *error)
{
	const struct saved_line line = { grant_names[kind].section, grant_names[kind].flag,
		                         effect->target };
	auto_free char *file = saved_path(policy);
	struct error cause = { 0 };

	if (!saved_add(file, &line, &cause)) {
		auto_free char *text = cause.text;

		return origin_fail(error, NULL, "it is granted to this run, but not saved: %s",
		                   text);
	}

	auto_free char *before = effect->remark;
	auto_free char *where = shell_quote(policy->copy_of ? policy->copy_of : policy->workspace);
	auto_free char *words = grant_request_words(
		&(struct grant_request){ .kind = kind, .value = effect->target });
	effect->remark = xasprintf("%s%sSaved for later runs in %s. To take that back: sbx grant "
	                           "--forget %s --workspace %s",
	                           before ? before : "", before ? " " : "", file, words, where);
	return true;
}

bool grant_apply(struct run *run, const struct grant_request *request, struct grant_effect *effect,
                 struct error *error)
{
	if (!grant_describe(run, request, effect, error) || !effect->target)
		return false;
	if (request->expected && !streq(request->expected, effect->target))
		return origin_fail(error, NULL, "it now leads elsewhere than was shown");
	if (!handlers[request->kind]->apply(run, request, effect, error))
		return false;

	json_t *fields = record_of("granted", request->kind, effect->target);
	if (request->ms)
		json_object_set_new(fields, "for_ms", json_integer(request->ms));
	if (effect->inside)
		json_object_set_new(fields, "inside", json_text(effect->inside));
	record_event("grant", fields);
	vec_each(fn, &subscribers)
		(*fn)(request, effect);
	return !request->always || save(run->policy, request->kind, effect, error);
}

void grant_expired(enum grant_kind kind, const char *target)
{
	record_event("grant", record_of("expired", kind, target));
}

void grants_subscribe(grant_fn *fn)
{
	vec_push(&subscribers, fn);
}

static void on_request(struct caller *caller, const json_t *message, UNUSED struct control_fds *fds)
{
	auto_grant_effect struct grant_effect effect = { 0 };
	struct grant_request request;
	struct error error = { 0 };

	if (grant_request_read(message, &request, &error) &&
	    grant_apply(this_run, &request, &effect, &error))
		caller_reply_with(
			caller,
			json_pack("{s:o, s:o, s:o, s:o}", "target", json_text(effect.target),
		                  "text", json_text(effect.text), "inside",
		                  json_text(effect.inside), "remark", json_text(effect.remark)),
			NULL);
	else
		caller_reply(caller, error.text);
	free(error.text);
}

static void prepare(struct run *run)
{
	this_run = run;
	request_register("grant", on_request);
	request_register("widen", on_request);
}

const struct run_feature grants_feature = { .prepare = prepare };
