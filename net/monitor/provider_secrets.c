/*
 * The keys and headers that go with a provider. Runs in the monitor. It records where each value
 * is, and leaves the reading to secret_sources.c, so that none gets onto the heap.
 */
#include "net/monitor/provider_secrets.h"

#include "base/dirs.h"
#include "net/monitor/provider_advice.h"
#include "policy/net/provider_values.h"

/* One choice that gives a secret, on its way to a route's hosts. */
struct giver {
	struct following *following;
	struct route *route;
	const struct selector *selector;
	const struct choice *choice;
};

static void give_up(const struct giver *giver, const char *problem, bool may_pass)
{
	obstruct(giver->following, (struct obstacle){ OBSTACLE_VALUE, giver->selector,
	                                              giver->choice, problem, may_pass });
}

/* The secret of this name, new if need be; NULL if there can be none. */
static struct secret *secret_for(const struct giver *giver, const char *name)
{
	struct net_policy *net = giver->following->net;
	struct secret *secret = secret_named(&net->secrets, name);

	if (!giver->following->has_gateway) {
		give_up(giver, "it gives a key, and this run has no gateway to keep that outside",
		        true);
		return NULL;
	}
	if (secret)
		return secret;
	if (net->secrets.len == SECRETS_MAX) {
		give_up(giver, "the run would have more than 32 secrets", false);
		return NULL;
	}
	return vec_push(&net->secrets,
	                (struct secret){ .name = xstrdup(name),
	                                 .from = { choice_text(giver->choice), 0, LAYER_USER },
	                                 .argument = xstrdup(name),
	                                 .stand_in = stand_in_for(name),
	                                 .optional = true,
	                                 .absent = true });
}

/* Have the secret read from where the choice's value stands. */
static void read_from(struct secret *secret, const struct choice *choice)
{
	secret->source = choice->source ? SECRET_SETTING : SECRET_ENV;
	secret->argument = choice->name;
	secret->absent = !*choice->value;
	secret->names_command = false;
	if (choice->source) {
		secret->setting = choice->source->query;
		secret->setting.keys = choice->name;
	}
}

/* Any other source is one that the user has chosen. */
static bool has_usual_source(const struct secret *secret)
{
	return secret->source == SECRET_ENV && streq(secret->argument, secret->name);
}

static void read_from_variable(struct following *following, struct secret *secret, const char *name)
{
	choices_read_variable(following->policy, &following->choices, name);

	const struct choice *choice = choice_find(&following->choices, name);
	if (choice && !choice->line && has_usual_source(secret))
		read_from(secret, choice);
}

static void add_header(struct secret *secret, const char *header)
{
	vec_unshare(&secret->headers);
	if (!strings_contain(&secret->headers, header))
		vec_push(&secret->headers, xstrdup(header));
}

static void add_host(struct secret *secret, const struct endpoint *to)
{
	struct host_rule *rule = xcalloc(1, sizeof(*rule));
	strings former = { 0 };

	if (!host_rule_parse(xstrdup(endpoint_text(to, 0).text), rule))
		rule_set_add(&secret->hosts, rule);
	vec_each(host, &secret->former_hosts)
		if (!streq(*host, to->host))
			vec_push(&former, *host);
	secret->former_hosts = former;
	secret->followed = true;
}

static bool has_destination(const struct route *route)
{
	return route->urls.len || route->switched.len || route->provider->hosts.len;
}

/* A switch's provider has keys of its own, but gets the same headers. */
static void send_along(struct secret *secret, const struct route *route, bool is_header)
{
	vec_each(url, &route->urls)
		add_host(secret, &url->to);
	vec_each(url, &route->switched)
		if (is_header)
			add_host(secret, &url->to);
	vec_each(host, &route->provider->hosts) {
		struct endpoint to = { .port = HTTPS_PORT };

		snprintf(to.host, sizeof(to.host), "%s", *host);
		if (!route->urls.len && !route->switched.len)
			add_host(secret, &to);
	}
}

/* `header` is NULL for a key. */
static void send_in(const struct giver *giver, struct secret *secret, const char *header)
{
	add_header(secret, header ?: "Authorization");
	vec_each(name, &giver->route->provider->key_headers)
		if (!header)
			add_header(secret, *name);
	send_along(secret, giver->route, header);
	giver->route->has_own_key |= !header && !secret->absent;
}

/* Only a copy that is made from a tree gets stand-ins. */
static bool has_stand_in(const struct choice *choice)
{
	return choice->source->copy && choice->source->copy->text && choice_is_in_settings(choice);
}

static char *referenced_file(const struct choice *choice, const char *value)
{
	const char *path = skip_prefix(value, "{file:");

	if (!path || !has_suffix(path, "}") || !choice->source->query.path)
		return NULL;

	auto_free char *name = xstrndup(path, strlen(path) - 1);
	auto_free char *folder = path_parent(choice->source->query.path);
	return skip_prefix(name, "~/") ? path_join(home_dir(), name + 2) : path_join(folder, name);
}

/* The setting's copy has a stand-in in place of `value`, which may name a variable or a file. */
static void follow_setting(const struct giver *giver, const char *value, const char *header)
{
	const struct choice *choice = giver->choice;
	const char *rest = "";
	auto_free char *variable = value_reference(value, &rest);
	char *file = referenced_file(choice, value);

	if (choice->source->shown && !variable)
		return;
	if (!choice->source->shown && !has_stand_in(choice)) {
		obstruct(giver->following,
		         (struct obstacle){ OBSTACLE_LEFT_OUT, giver->selector, choice });
		return;
	}
	if (*rest || (!variable && !file && (strstr(value, "{env:") || strstr(value, "${")))) {
		give_up(giver, "it puts a key together from several parts", true);
		return;
	}

	/* The file itself has the variable's name, so the stand-in goes into that. */
	struct secret *secret = secret_for(giver, choice->source->shown ? variable : choice->id);
	if (!secret)
		return;
	if (variable) {
		read_from_variable(giver->following, secret, variable);
	} else if (file) {
		secret->source = SECRET_FILE;
		secret->argument = file;
		secret->optional = secret->absent = false;
	} else {
		read_from(secret, choice);
		secret->skipped = (size_t)(value - choice->value);
	}
	send_in(giver, secret, header);
}

static void follow_variable(const struct giver *giver, const char *header)
{
	const char *name = giver->choice->value;

	if (!env_name_is_valid(name, strlen(name))) {
		give_up(giver, "it is not the name of a variable", true);
		return;
	}

	const char *value = getenv(name);
	if (!giver->following->has_gateway) {
		/* Inside another run, that one's gateway has the real value. */
		if (value && skip_prefix(value, STAND_IN_PREFIX))
			env_set(giver->following->env, name, value);
		else if (value && !env_get(giver->following->env, name) &&
		         !secret_named(&giver->following->net->secrets, name))
			note_key_left_out(giver->choice);
		return;
	}

	struct secret *secret = secret_for(giver, name);
	if (!secret)
		return;
	read_from_variable(giver->following, secret, name);
	send_in(giver, secret, header);
}

static bool has_key(const struct following *following, const struct provider *provider)
{
	vec_each(name, &provider->secrets) {
		const struct secret *secret = secret_named(&following->net->secrets, *name);

		if (secret ? !secret->absent : env_get(following->env, *name) != NULL)
			return true;
	}
	return false;
}

/* A setting names a program, and one beside it lists the arguments. */
static void follow_program(const struct giver *giver)
{
	const struct provider *provider = giver->route->provider;
	const struct choice *choice = giver->choice;
	const char *dot = strrchr(choice->name, '.');

	if (is_handed_in(giver->following, choice))
		return;
	if (!has_stand_in(choice)) {
		obstruct(giver->following,
		         (struct obstacle){ OBSTACLE_LEFT_OUT, giver->selector, choice });
		return;
	}

	struct secret *secret = secret_for(giver, choice->id);
	if (!secret)
		return;
	read_from(secret, choice);
	secret->setting.parse = choice->source->tool->format->parse;
	secret->names_command = true;
	secret->arguments = xasprintf("%.*s%s", dot ? (int)(dot + 1 - choice->name) : 0,
	                              choice->name, provider->arguments);
	secret->lifetime_ms = provider->lifetime_ms;
	secret->optional = false;
	send_in(giver, secret, NULL);
}

/* Where no copy of the settings has a command that prints a stand-in, a variable holds that. */
static void follow_command(const struct giver *giver)
{
	const struct provider *provider = giver->route->provider;
	const struct choice *choice = giver->choice;
	bool is_copied = !choice->is_variable && has_stand_in(choice);

	if (is_handed_in(giver->following, choice) ||
	    (!is_copied && has_key(giver->following, provider)))
		return;

	struct secret *secret = secret_for(giver, is_copied ? choice->id : provider->secrets.at[0]);
	if (!secret)
		return;

	size_t len, start = echoed_word(choice->value, &len);
	if (start) {
		/* Such a command holds the key itself, which must not be copied to the heap. */
		read_from(secret, choice);
		secret->skipped = start;
		secret->length = len;
	} else if (choice->source) {
		/* Any other may hold a credential too, so it is read each time that it runs. */
		read_from(secret, choice);
		secret->names_command = true;
		secret->lifetime_ms = provider->lifetime_ms;
	} else {
		secret->source = SECRET_COMMAND;
		secret->argument = xstrdup(choice->value);
		secret->lifetime_ms = provider->lifetime_ms;
	}
	secret->from = (struct origin){ choice_text(choice), 0, LAYER_USER };
	secret->optional = secret->absent = false;
	send_in(giver, secret, NULL);
}

/* Append one "Name: value" of a list, with a stand-in for a secret. False if that cannot be. */
static bool follow_listed_header(const struct giver *giver, const char *start, size_t len,
                                 struct buf *out)
{
	static char line[LOOKUP_VALUE_MAX + 1];

	snprintf(line, sizeof(line), "%.*s", (int)len, start);

	char *name = line + strspn(line, " \t"), *colon = strchr(name, ':');
	const char *value = colon ? colon + 1 + strspn(colon + 1, " \t") : name;
	name[colon ? strcspn(name, ": \t") : 0] = '\0';

	const char *hidden = colon ? header_secret(giver->following->policy, name, value) : NULL;
	size_t shown = hidden ? (size_t)(hidden - line) : len;
	auto_free char *id = xasprintf("%s:%s", giver->choice->id, name);
	struct secret *secret = hidden ? secret_for(giver, id) : NULL;

	/* The program passes over a line without a colon, which may be anything. */
	buf_add(out, start, colon ? shown : 0);
	if (secret) {
		read_from(secret, giver->choice);
		secret->skipped = (size_t)(start - giver->choice->value) + shown;
		secret->length = len - shown;
		send_in(giver, secret, name);
		buf_puts(out, secret->stand_in);
	}
	explicit_bzero(line, sizeof(line));
	return secret || !hidden;
}

static void follow_header_list(const struct giver *giver)
{
	const struct choice *choice = giver->choice;
	auto_buf struct buf list = { 0 };

	if (choice->line || (choice->source && choice->source->shown))
		return;
	if (strlen(choice->value) > LOOKUP_VALUE_MAX) {
		give_up(giver, "it is larger than 16 KiB", true);
		return;
	}
	for (const char *at = choice->value; *at;) {
		size_t len = header_length(at);

		if (!follow_listed_header(giver, at, len, &list))
			return;
		at += len;
		if (*at)
			buf_putc(&list, *at++);
	}
	env_set(giver->following->env, choice->id, buf_str(&list));
}

static bool is_key(enum selector_kind kind)
{
	return kind == SELECTOR_KEY || kind == SELECTOR_KEY_VARIABLE;
}

static void follow_choice(const struct giver *giver)
{
	const char *value = giver->choice->value, *dot = strrchr(giver->choice->id, '.');
	const char *header = dot ? dot + 1 : "";
	enum selector_kind kind = giver->selector->kind;

	if (kind == SELECTOR_HEADER)
		value = header_secret(giver->following->policy, header, value);
	if (!value || skip_prefix(value, STAND_IN_PREFIX) ||
	    skip_prefix(value, "echo " STAND_IN_PREFIX))
		return;
	if (kind == SELECTOR_KEY || kind == SELECTOR_HEADER)
		follow_setting(giver, value, is_key(kind) ? NULL : header);
	else if (kind == SELECTOR_KEY_VARIABLE || kind == SELECTOR_HEADER_VARIABLE)
		follow_variable(giver, is_key(kind) ? NULL : header);
	else if (kind == SELECTOR_KEY_COMMAND && giver->selector->settings &&
	         giver->route->provider->arguments)
		follow_program(giver);
	else if (kind == SELECTOR_KEY_COMMAND)
		follow_command(giver);
	else if (kind == SELECTOR_HEADERS)
		follow_header_list(giver);
}

/* Follow the selectors that name a route's own key, or else all the others. */
static void follow_selectors(struct following *following, bool keys)
{
	vec_each(route, &following->routes) {
		vec_each(selector, &following->policy->net.providers.selectors) {
			if (is_key(selector->kind) != keys || !has_destination(route))
				continue;

			choices found = route_choices(following, route, selector);
			vec_each(choice, &found)
				follow_choice(
					&(struct giver){ following, route, selector, *choice });
			free(found.at);
		}
	}
}

/* Has the user, by a flag or a profile, vouched for the base URL that stands in this file? */
static bool is_vouched_for(const struct following *following, const struct route *route,
                           const struct source *source)
{
	vec_each(each, &following->choices.all) {
		const struct choice *own = choice_find(&following->choices, (*each)->id);

		if ((*each)->source != source || !own || !own->line ||
		    !streq(own->value, (*each)->value))
			continue;
		vec_each(selector, &following->policy->net.providers.selectors)
			if (selector->provider == route->provider &&
			    selector->kind == SELECTOR_URL && selector_matches(selector, own->id))
				return true;
	}
	return false;
}

/* A key among the variables in the settings is the one that the program would send. */
static void take_stored_keys(struct following *following, struct route *route, const strings *names)
{
	vec_each(each, &following->choices.all) {
		const struct choice *choice = *each;
		struct secret *secret = strings_contain(names, choice->id)
		                                ? secret_named(&following->net->secrets, choice->id)
		                                : NULL;

		if (!secret || !choice->source || choice->source->shown || !*choice->value ||
		    !has_usual_source(secret) ||
		    !(choice->own || is_vouched_for(following, route, choice->source)))
			continue;
		read_from(secret, choice);
		route->has_own_key = true;
	}
}

static bool gives_key(const struct following *following, const struct provider *provider,
                      const struct choice *choice)
{
	vec_each(selector, &following->policy->net.providers.selectors)
		if (selector->provider == provider && selector_matches(selector, choice->id) &&
		    (selector->kind == SELECTOR_KEY || selector->kind == SELECTOR_KEY_COMMAND))
			return !value_is_false(choice->value);
	return strings_contain(&provider->secrets, choice->id) && *choice->value;
}

/* Then the gateway must let that key pass, which it does only to a host that has no secret. */
static bool reads_own_key(const struct following *following, const struct provider *provider)
{
	vec_each(choice, &following->choices.all)
		if ((*choice)->source && (*choice)->source->shown &&
		    gives_key(following, provider, *choice))
			return true;
	return false;
}

static bool sends_login(const struct following *following, const struct provider *provider)
{
	vec_each(choice, &following->choices.all)
		if (gives_key(following, provider, *choice))
			return false;
	return !has_key(following, provider);
}

static void move(struct following *following, const strings *names, const struct base_url *url)
{
	const struct port_pair *pair = streq(url->to.host, "localhost")
	                                       ? net_find_forward(following->net, url->to.port)
	                                       : NULL;

	vec_each(name, names) {
		struct secret *secret = secret_named(&following->net->secrets, *name);

		if (!secret)
			continue;
		add_host(secret, &url->to);
		/* The gateway does not read what a forward to another port carries. */
		if (pair && !pair->judged && has_usual_source(secret) &&
		    strings_contain(&following->env->pass, *name)) {
			secret->hosts = (struct rule_set){ 0 };
			env_set(following->env, *name, getenv(*name));
		}
	}
}

/* A copy of a URL rule that takes nothing away from a rule for its whole host. */
static const struct host_rule *yielding(const struct host_rule *rule)
{
	struct host_rule *copy = xcalloc(1, sizeof(*copy));

	*copy = *rule;
	copy->yields = true;
	return copy;
}

/* A login in a file yields to one in a variable, as both do to a key. */
static void move_logins(struct following *following, const struct provider *provider,
                        const struct base_url *url)
{
	bool has_token = false;

	move(following, &provider->logins, url);
	vec_each(name, &provider->logins) {
		const struct secret *secret = secret_named(&following->net->secrets, *name);

		has_token = has_token || (secret && !secret->absent);
	}
	vec_each(login, &following->net->logins) {
		if (has_token || !strings_contain(&provider->logins, login->name))
			continue;
		/* The program still asks the default host about its account and its policy. */
		vec_each(rule, &login->urls->rules.all)
			if (!(*rule)->deny && streq((*rule)->methods ?: "", ",GET,"))
				vec_push(&login->allowed, yielding(*rule));
		vec_each(request, &provider->login_requests) {
			struct host_rule *rule = xcalloc(1, sizeof(*rule));

			rule->from = login->from;
			if (!host_rule_parse(login_request_rule(*request, url), rule))
				rule_set_add(&login->urls->rules, rule);
		}
	}
}

/* A host that has a key already, from a profile or from the settings, gets no other. */
static void move_keys(struct following *following)
{
	struct net_policy before = net_policy_copy(following->net);

	vec_each(route, &following->routes) {
		const struct provider *provider = route->provider;

		vec_each(url, &route->urls) {
			if (secrets_cover(&before.secrets, &url->to) ||
			    reads_own_key(following, provider))
				continue;
			move(following, &provider->secrets, url);
			if (sends_login(following, provider))
				move_logins(following, provider, url);
		}
	}
}

static void leave_default_hosts(struct following *following, const struct route *route,
                                const strings *names)
{
	vec_each(name, names) {
		struct secret *secret = secret_named(&following->net->secrets, *name);

		if (secret && (route->urls.len || route->switched.len))
			vec_each(host, &route->provider->hosts)
				vec_push(&secret->former_hosts, *host);
	}
}

void provider_secrets_follow(struct following *following)
{
	vec_each(route, &following->routes) {
		if (!following->has_gateway)
			break;
		take_stored_keys(following, route, &route->provider->secrets);
		take_stored_keys(following, route, &route->provider->logins);
		leave_default_hosts(following, route, &route->provider->secrets);
		leave_default_hosts(following, route, &route->provider->logins);
	}
	follow_selectors(following, true);
	if (following->has_gateway)
		move_keys(following);
	follow_selectors(following, false);
	vec_each(secret, &following->net->secrets) {
		secret->absent = secret->absent || !secret->hosts.all.len;
		/* The user may have handed it in for a provider that no section knew. */
		if (secret->followed && !secret->absent && secret->source == SECRET_ENV &&
		    !secret->length)
			env_set(following->env, secret->argument, NULL);
	}
}

bool provider_secrets_are_in(const struct following *following, const struct source *source)
{
	vec_each(each, &following->choices.all) {
		const struct choice *choice = *each;

		vec_each(selector, &following->policy->net.providers.selectors)
			if (choice->source == source && selector_matches(selector, choice->id) &&
			    (selector->kind == SELECTOR_KEY ||
			     selector->kind == SELECTOR_KEY_COMMAND ||
			     (selector->kind == SELECTOR_HEADER &&
			      header_secret(following->policy, strrchr(choice->id, '.') + 1,
			                    choice->value))))
				return true;
	}
	return false;
}
