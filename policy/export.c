/*
 * Writing a run's rules in the monitor, and reading them inside the sandbox.
 *
 * The file is a list of records. Each has RECORD_FIELDS strings that end with a NUL: a type, a
 * number, a text, and the file and line of a rule. A run starts with a record whose type is HEADER.
 */
#include "policy/export.h"

#include <time.h>

#include "base/clock.h"
#include "base/dirs.h"
#include "base/fd.h"
#include "policy/fs/find/drafts.h"

#define HEADER "sbx policy 1"
#define RECORD_FIELDS 5
#define EXPORT_SIZE_MAX (64 << 20)

/* The number of a "host" record. */
enum {
	HOST_DENIES = 1,
	HOST_YIELDS
};

/* The number of a "place" record has the rule's kind, its layer, and these. */
enum {
	KIND_MASK = 0xff,
	LAYER_SHIFT = 8,
	LAYER_MASK = 0xf,
	IS_SEALED = 1 << 12,
	IS_EXACT = 1 << 13,
	IS_OPTIONAL = 1 << 14,
	IS_COPIED = 1 << 15,
	IS_DRAFT = 1 << 16,
	IS_LINK = 1 << 17,
	IS_MISSING = 1 << 18,
	IS_FILE = 1 << 19,
	IS_FOLDER = 1 << 20,
	IS_GUARDED = 1 << 21,
	IS_MASK = 1 << 22,
	HAS_COPY = 1 << 23,
	IS_WRITABLE = 1 << 24,
	/* That of a "rule" record has the kind, the layer and, from here up, its path's length. */
	LENGTH_SHIFT = 12,
};

/* The number of a HEADER record. */
enum {
	IS_WITHOUT_MOUNTS = 1 << 0,
	IS_HELD = 1 << 1,
	IS_INNER = 1 << 2,
};

struct record {
	const char *type;
	int64_t number;
	const char *text;
	struct origin from;
};

static void put_text(struct buf *out, const char *text)
{
	buf_add(out, text ? text : "", text ? strlen(text) + 1 : 1);
}

/* In hexadecimal, and by hand: every run writes hundreds, and printf() would show in its start. */
static void put_number(struct buf *out, uint64_t number)
{
	char digits[17] = "", *first = digits + sizeof(digits) - 1;

	for (; number; number >>= 4)
		*--first = "0123456789abcdef"[number & 0xf];
	put_text(out, first);
}

static void put(struct buf *out, const char *type, uint64_t number, const char *text,
                const struct origin *from)
{
	put_text(out, type);
	put_number(out, number);
	put_text(out, text);
	put_text(out, from ? from->file : NULL);
	put_number(out, from ? (uint64_t)from->line : 0);
}

static void put_place(const struct view *view, const struct resolved_rule *place, struct buf *out)
{
	const struct path_rule *rule = place->rule;
	mode_t mode = place->mode;

	/* The names of what an overlay leaves out may tell of other projects. */
	if (rule->kind == PATH_SKIP && (rule->glob || rule->screens))
		return;
	/* Where the sandbox sees nothing, it must not learn which of the host's files exist. */
	if (mode && path_kind_is(rule->kind, KIND_RESTRICTION)) {
		const struct resolved_rule *base = view_decide_at(view, place).base;
		bool shown = base && (base->rule->kind == PATH_MAPPED ||
		                      (path_kind_is(base->rule->kind, KIND_HOST)));

		if (!shown && (rule->glob || rule->derived || (rule->sealed && !S_ISDIR(mode))))
			return;
		mode = shown ? mode : 0;
	}
	put(out, "place",
	    rule->kind | rule->from.layer << LAYER_SHIFT | (rule->sealed ? IS_SEALED : 0) |
	            (rule->exact ? IS_EXACT : 0) | (rule->optional ? IS_OPTIONAL : 0) |
	            (rule->copied ? IS_COPIED : 0) | (rule->draft_of ? IS_DRAFT : 0) |
	            (rule->guarded ? IS_GUARDED : 0) | (place->link ? IS_LINK : 0) |
	            (place->missing ? IS_MISSING : 0) | (rule->masked ? IS_MASK : 0) |
	            (place->copy ? HAS_COPY : 0) | (rule->writable ? IS_WRITABLE : 0) |
	            (S_ISDIR(mode) ? IS_FOLDER
	             : mode        ? IS_FILE
	                           : 0),
	    place->path, &rule->from);
	/*
	 * Without mounts, a cache or state is reached through a link to the folder that keeps it.
	 */
	if (!backend_can(view->backend, CAN_MOUNT) && place->source &&
	    (rule->kind == PATH_CACHE || rule->kind == PATH_STATE))
		put(out, "place", rule->kind | IS_EXACT | IS_FOLDER, place->source, &rule->from);
}

/* What guard_rule_for() needs beside the places. The text is the path, then any glob. */
static void put_guard_globs(const struct fs_policy *fs, struct buf *out)
{
	auto_buf struct buf text = { 0 };

	vec_each(rule, &fs->rules) {
		if (rule->guarded
		            ? !rule->glob
		            : rule->kind != PATH_UNPROTECT || rule->from.layer == LAYER_DEFAULT)
			continue;
		buf_truncate(&text, 0);
		buf_puts(&text, rule->path);
		buf_puts(&text, rule->glob ? rule->glob : "");
		put(out, "rule",
		    rule->kind | rule->from.layer << LAYER_SHIFT |
		            strlen(rule->path) << LENGTH_SHIFT,
		    text.data, &rule->from);
	}
	if (fs->packages)
		put(out, "packages", 0, fs->packages, NULL);
}

static void put_secret(const struct secret *secret, struct buf *out)
{
	put(out, "secret", 0, secret->name, NULL);
	vec_each(rule, &secret->hosts.all)
		put(out, "secret-host", 0, (*rule)->text, NULL);
	vec_each(rule, &secret->requests)
		put(out, "secret-request", 0, (*rule)->text, NULL);
}

static void put_login(const struct login *login, struct buf *out)
{
	put(out, "login", 0, login->name, NULL);
	vec_each(rule, &login->urls->rules.all)
		put(out, "login-url", (*rule)->deny ? HOST_DENIES : 0, (*rule)->text,
		    &(*rule)->from);
	vec_each(rule, &login->token_url->rules.all)
		put(out, "login-token-url", 0, (*rule)->text, &(*rule)->from);
}

/* The text is the key's value, and the number is when it ends, or 0. No pair means `auto`. */
static void put_port(struct buf *out, bool forward, const struct port_pair *pair, uint64_t ends,
                     const struct origin *from)
{
	auto_free char *text = !pair ? xstrdup(PUBLISH_AUTO)
	                             : xasprintf("%u:%u", forward ? pair->inside : pair->host,
	                                         forward ? pair->host : pair->inside);

	put(out, forward ? "granted-forward" : "publish", ends, text, from);
}

void export_policy(const struct policy *policy, const struct net_policy *net,
                   const char *private_dir, struct buf *out)
{
	static const struct origin no_mounts = { .file = "isolation = landlock" };
	const struct view *view = &policy->view;

	put(out, HEADER,
	    (backend_can(view->backend, CAN_MOUNT) ? 0 : IS_WITHOUT_MOUNTS) |
	            (view->held ? IS_HELD : 0) |
	            (sandbox_can(policy, INHERITS_POLICY) ? IS_INNER : 0),
	    policy->workspace, NULL);
	vec_each(place, &view->places)
		put_place(view, place, out);
	if (private_dir)
		put(out, "place", PATH_PRIVATE | IS_EXACT | IS_FOLDER, private_dir, &no_mounts);
	put_guard_globs(&policy->fs, out);
	vec_each(pattern, &policy->fs.drafts)
		put(out, "draft", 0, *pattern, NULL);
	put(out, "mode", net->mode, NULL, &net->mode_from);
	vec_each(pair, &net->forwards)
		if (!pair->judged)
			put(out, "forward", (uint64_t)pair->host << 16 | pair->inside, NULL,
			    &pair->from);
	vec_each(pair, &net->publishes)
		put_port(out, false, pair, 0, &pair->from);
	if (net->publish_auto)
		put_port(out, false, NULL, 0, &net->publish_auto_from);
	vec_each(rule, &net->rules.all)
		put(out, "host",
		    (*rule)->deny     ? HOST_DENIES
		    : (*rule)->yields ? HOST_YIELDS
		                      : 0,
		    (*rule)->text, &(*rule)->from);
	vec_each(secret, &net->secrets)
		if (!secret->absent)
			put_secret(secret, out);
	vec_each(login, &net->logins)
		if (login->present)
			put_login(login, out);
	vec_each(pattern, &policy->push.patterns)
		put(out, "push", 0, pattern->value, &pattern->from);
	vec_each(name, &policy->push.default_branches)
		put(out, "default-branch", 0, *name, NULL);
}

void export_id(const char *id, struct buf *out)
{
	put(out, "id", 0, id, NULL);
}

void export_grant(const char *rule, int64_t duration_ms, struct buf *out)
{
	static const struct origin from = { .file = "a grant" };

	put(out, "grant", (uint64_t)boot_ms() + (uint64_t)duration_ms, rule, &from);
}

void export_paths(const struct policy *policy, struct buf *out)
{
	put(out, "paths", 0, NULL, NULL);
	vec_each(place, &policy->view.places)
		put_place(&policy->view, place, out);
	put_guard_globs(&policy->fs, out);
}

void export_port_grant(bool forward, const struct port_pair *pair, int64_t duration_ms,
                       struct buf *out)
{
	static const struct origin from = { .file = "a grant" };

	put_port(out, forward, pair, duration_ms ? (uint64_t)(boot_ms() + duration_ms) : 0, &from);
}

bool export_read(struct buf *out)
{
	const char *moved = getenv(EXPORT_VARIABLE);

	return read_file(AT_FDCWD, moved ? moved : EXPORT_FILE, EXPORT_SIZE_MAX, out);
}

static bool take_record(const char **at, const char *end, struct record *record)
{
	const char *fields[RECORD_FIELDS];

	for (size_t i = 0; i < RECORD_FIELDS; i++) {
		const char *stop = *at < end ? memchr(*at, '\0', (size_t)(end - *at)) : NULL;

		if (!stop)
			return false;
		fields[i] = *at;
		*at = stop + 1;
	}
	*record = (struct record){
		.type = fields[0],
		.number = strtoll(fields[1], NULL, 16),
		.text = fields[2],
		.from = { .file = fields[3], .line = (int)strtol(fields[4], NULL, 16) },
	};
	return true;
}

static bool take_place(struct view *view, const struct record *record)
{
	int64_t bits = record->number;

	if (record->text[0] != '/' || (bits & KIND_MASK) >= PATH_KINDS)
		return false;

	struct path_rule *rule = xcalloc(1, sizeof(*rule));
	*rule = (struct path_rule){ .kind = bits & KIND_MASK,
		                    .path = record->text,
		                    .from = record->from,
		                    .sealed = bits & IS_SEALED,
		                    .exact = bits & IS_EXACT,
		                    .optional = bits & IS_OPTIONAL,
		                    .copied = bits & IS_COPIED,
		                    .guarded = bits & IS_GUARDED,
		                    .masked = bits & IS_MASK,
		                    .writable = bits & IS_WRITABLE,
		                    .draft_of = bits & IS_DRAFT ? "" : NULL };
	rule->from.layer = bits >> LAYER_SHIFT & LAYER_MASK;
	vec_push(&view->places,
	         (struct resolved_rule){ .rule = rule,
	                                 .path = rule->path,
	                                 .len = strlen(rule->path),
	                                 .mode = bits & IS_FOLDER ? S_IFDIR
	                                         : bits & IS_FILE ? S_IFREG
	                                                          : 0,
	                                 .link = bits & IS_LINK,
	                                 .missing = bits & IS_MISSING,
	                                 .copy = bits & HAS_COPY ? "" : NULL,
	                                 .obstacle = (bits & (IS_MASK | HAS_COPY | IS_FILE)) ==
	                                                             (IS_MASK | IS_FILE)
	                                                     ? "it could not be masked"
	                                                     : NULL,
	                                 .order = view->places.len });
	return true;
}

static bool take_rule(struct fs_policy *fs, const struct record *record)
{
	uint64_t bits = (uint64_t)record->number, len = bits >> LENGTH_SHIFT;
	bool guarded = (bits & KIND_MASK) == PATH_PROTECT;

	if (record->text[0] != '/' || !len || len > strlen(record->text))
		return false;

	struct path_rule rule = { .kind = guarded ? PATH_PROTECT : PATH_UNPROTECT,
		                  .path = xstrndup(record->text, len),
		                  .glob = record->text[len] ? record->text + len : NULL,
		                  .from = record->from,
		                  .guarded = guarded };
	rule.from.layer = bits >> LAYER_SHIFT & LAYER_MASK;
	vec_push(&fs->rules, rule);
	return true;
}

static bool take_port(struct net_policy *net, const struct record *record)
{
	bool publish = streq(record->type, "publish");
	struct port_pair pair;

	if (record->number && record->number <= boot_ms())
		return true;
	if (publish && streq(record->text, PUBLISH_AUTO)) {
		net->publish_auto = true;
		net->publish_auto_from = record->from;
		return true;
	}
	if (!port_pair_parse(record->text, publish, &pair))
		return false;
	pair.from = record->from;
	vec_push(publish ? &net->publishes : &net->forwards, pair);
	return true;
}

static bool take_host_rule(struct exported *run, const struct record *record)
{
	bool grant = streq(record->type, "grant");
	struct host_rule *rule = xcalloc(1, sizeof(*rule));

	*rule = (struct host_rule){ .deny = !grant && record->number == HOST_DENIES,
		                    .yields = !grant && record->number == HOST_YIELDS,
		                    .expired = grant && record->number <= boot_ms(),
		                    .from = record->from };
	if (net_rule_parse(record->text, rule)) {
		free(rule);
		return false;
	}
	if (grant)
		vec_push(&run->grants, rule);
	else
		net_add_rule(&run->policy.net, rule);
	return true;
}

/* A host or a request of the last secret. */
static bool take_secret_rule(secrets *all, const struct record *record)
{
	bool is_host = streq(record->type, "secret-host");
	struct host_rule *rule = xcalloc(1, sizeof(*rule));

	if (!all->len || (is_host ? host_rule_parse(record->text, rule)
	                          : secret_request_parse(record->text, rule))) {
		free(rule);
		return false;
	}
	rule->any_port = is_host && !rule->to.port;
	if (is_host)
		rule_set_add(&all->at[all->len - 1].hosts, rule);
	else
		vec_push(&all->at[all->len - 1].requests, rule);
	return true;
}

/* A URL of the last login. */
static bool take_login_rule(logins *all, const struct record *record)
{
	struct host_rule *rule = xcalloc(1, sizeof(*rule));

	*rule = (struct host_rule){ .deny = record->number == HOST_DENIES, .from = record->from };
	if (!all->len || host_rule_parse(record->text, rule)) {
		free(rule);
		return false;
	}

	const struct login *login = &all->at[all->len - 1];
	rule_set_add(&(streq(record->type, "login-url") ? login->urls : login->token_url)->rules,
	             rule);
	return true;
}

static bool take(struct exported *run, const struct record *record)
{
	struct net_policy *net = &run->policy.net;

	if (streq(record->type, "place"))
		return take_place(&run->policy.view, record);
	if (streq(record->type, "rule"))
		return take_rule(&run->policy.fs, record);
	if (streq(record->type, "host") || streq(record->type, "grant"))
		return take_host_rule(run, record);
	if (streq(record->type, "publish") || streq(record->type, "granted-forward"))
		return take_port(net, record);
	if (streq(record->type, "secret-host") || streq(record->type, "secret-request"))
		return take_secret_rule(&run->secrets, record);
	if (streq(record->type, "login-url") || streq(record->type, "login-token-url"))
		return take_login_rule(&net->logins, record);
	if (streq(record->type, "login")) {
		vec_push(&net->logins, (struct login){ .name = record->text,
		                                       .urls = xcalloc(1, sizeof(*net)),
		                                       .token_url = xcalloc(1, sizeof(*net)),
		                                       .present = true });
	} else if (streq(record->type, "secret")) {
		vec_push(&run->secrets, (struct secret){ .name = record->text });
	} else if (streq(record->type, "draft") && strstr(record->text, DRAFT_MARK)) {
		vec_push(&run->policy.fs.drafts, record->text);
	} else if (streq(record->type, "push")) {
		vec_push(&run->policy.push.patterns,
		         (struct setting){ .value = record->text, .from = record->from });
		run->policy.push.default_known = true;
	} else if (streq(record->type, "default-branch")) {
		vec_push(&run->policy.push.default_branches, record->text);
	} else if (streq(record->type, "id")) {
		run->id = record->text;
	} else if (streq(record->type, "paths")) {
		run->policy.view.places.len = run->policy.fs.rules.len = 0;
	} else if (streq(record->type, "packages")) {
		run->policy.fs.packages = record->text;
	} else if (streq(record->type, "mode") && record->number <= NET_NONE) {
		net->mode = (enum net_mode)record->number;
		net->mode_from = record->from;
	} else if (streq(record->type, "forward")) {
		vec_push(&net->forwards,
		         (struct port_pair){ .host = (uint16_t)(record->number >> 16),
		                             .inside = (uint16_t)record->number,
		                             .from = record->from });
	} else {
		return false;
	}
	return true;
}

static struct exported *begin_run(const struct record *header)
{
	struct exported *run = xcalloc(1, sizeof(*run));

	run->policy.workspace = header->text;
	if (header->number & IS_INNER)
		run->policy.sandbox.backend = BACKEND_INNER;
	else if (header->number & IS_WITHOUT_MOUNTS)
		run->policy.sandbox.backend = BACKEND_LANDLOCK;
	else
		run->policy.sandbox.backend = BACKEND_NAMESPACES;
	run->policy.net.mode_from.file = "";
	run->policy.view = (struct view){ .backend = run->policy.sandbox.backend,
		                          .held = header->number & IS_HELD,
		                          .inside = true };
	return run;
}

exported_runs export_parse(const struct buf *bytes)
{
	const char *at = buf_str(bytes), *end = at + bytes->len;
	exported_runs runs = { 0 };
	struct record record;

	/* A last record that is cut short is a grant that is being written just now. */
	while (take_record(&at, end, &record)) {
		if (streq(record.type, HEADER)) {
			vec_push(&runs, begin_run(&record));
		} else if (!runs.len || !take(runs.at[runs.len - 1], &record)) {
			free(runs.at);
			return (exported_runs){ 0 };
		}
	}
	vec_each(run, &runs) {
		view_arrange(&(*run)->policy.view, home_real());
		drafts_list_files(&(*run)->policy.view);
	}
	return runs;
}
