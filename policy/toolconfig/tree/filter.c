/*
 * Judging each setting of a tree. Runs in a short-lived child, outside, since any value may be a
 * credential. It looks at no file: its parent acts on the findings.
 */
#include "policy/toolconfig/tree/filter.h"

#include <ctype.h>

#include "base/text/credential.h"
#include "base/text/redact.h"
#include "policy/net/provider_values.h"

#define LEFT_OUT "the profile leaves it out"
#define LOSSES_MAX 200
#define COUNT_DIGITS_MAX 9
#define TAIL_MIN 16
#define KNOWN_MIN 12 /* a shorter value is a placeholder, such as "ollama" */
#define VARIABLE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* What the section says about one name. The items of a list share it. */
struct traits {
	bool kept, outright, runs, needs, connects, header, header_variable, tail;
};

struct walk {
	const struct tree_filter *filter;
	const struct tool_settings *tool;
	struct buf *findings;
	struct buf name, pattern; /* of the setting; the second matches it alone, in its file */
	struct buf place;         /* its name with the index of each list, as a scan gives it */
	const char *key, *table;  /* the last two parts of the name */
	const char *url;          /* of the server that the setting is about, or NULL */
	size_t lists;             /* that it is in */
	size_t losses, secrets;
	strings known; /* the values of the secrets that are in the environment */
};

static void found(struct walk *walk, struct finding finding)
{
	const char *parts[] = { buf_str(&walk->name), finding.value, buf_str(&walk->pattern),
		                finding.url ?: "", finding.header ?: "" };

	buf_putc(walk->findings, (char)finding.kind);
	for (size_t i = 0; i < ARRAY_LEN(parts); i++)
		buf_add(walk->findings, parts[i], strlen(parts[i]) + 1);
}

bool finding_next(const char **at, struct finding *finding)
{
	const char **parts[] = { &finding->name, &finding->value, &finding->key, &finding->url,
		                 &finding->header };

	if (!**at)
		return false;
	finding->kind = (enum finding_kind)(unsigned char)*(*at)++;
	for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
		*parts[i] = *at;
		*at += strlen(*at) + 1;
	}
	return true;
}

char *finding_stand_in(const char *secret)
{
	return xasprintf("sbx-stand-in-for-%s", secret);
}

/* Returns false, for a caller that drops the setting. */
static bool lose(struct walk *walk, const char *reason, bool expected)
{
	if (walk->losses++ < LOSSES_MAX)
		found(walk, (struct finding){ .kind = expected ? FOUND_EXPECTED_LOSS : FOUND_LOSS,
		                              .value = reason });
	return false;
}

/* The variable in $NAME, ${NAME} or {env:NAME}, if the text is no more; else NULL. */
static char *variable_in(const char *text)
{
	const char *braced = skip_prefix(text, "${") ?: skip_prefix(text, "{env:");
	const char *name = braced ?: skip_prefix(text, "$");
	size_t len = name ? strspn(name, VARIABLE_CHARACTERS) : 0;

	if (!len || (braced ? !streq(name + len, "}") && !streq(name + len, ":-}") : name[len]))
		return NULL;
	/* A password may start with a dollar sign. */
	if (!braced && strpbrk(name, "abcdefghijklmnopqrstuvwxyz"))
		return NULL;
	return xstrndup(name, len);
}

/* As in MAX_TOKENS = 8000. */
static bool is_count(const char *key, const char *text)
{
	return strlen(text) <= COUNT_DIGITS_MAX && !text[strspn(text, "0123456789")] &&
	       !strcasestr(key, "pass") && !strcasestr(key, "secret");
}

static const char *credential_at(const struct walk *walk, const char *text)
{
	const char *prefixes = walk->filter->policy->env.token_prefixes;

	if (is_count(walk->key, text))
		return NULL;
	/* As in API_TOKEN = { value = "..." }. A server's name says nothing about its command. */
	if (streq(walk->key, "value") && credential_in(walk->table, "x", NULL))
		return "its name suggests a credential";
	return credential_in(walk->key, text, prefixes);
}

/* A command that lost a word may still do its job, and a missing hook would block nothing. */
static void clean_command(struct walk *walk, json_t *value, const char *before)
{
	const char *text = json_string_value(value);
	const char *option = before && *before == '-' && !strpbrk(before, "= ") ? before : "";
	auto_free char *line = xasprintf("%s %s", option, text);
	struct filter words = { .token_prefixes = walk->filter->policy->env.token_prefixes };
	auto_buf struct buf clean = { 0 };

	filter_text(line, &words, &clean);
	if (words.dropped.len) {
		lose(walk, "a word in it seems to be a credential, and now reads 'removed'", false);
		json_string_set_nocheck(value, strchr(buf_str(&clean), ' ') + 1);
	}
	filter_free(&words);
}

/* A program may remember which key was approved by the last characters of that key. */
static bool swap_tail(const struct walk *walk, json_t *value)
{
	size_t len = json_string_length(value);

	vec_each(secret, &walk->filter->policy->net.secrets) {
		const char *real = secret->source == SECRET_ENV ? getenv(secret->argument) : NULL;
		size_t full = strlen(secret->stand_in);

		if (real && len >= TAIL_MIN && len <= full &&
		    has_suffix(real, json_string_value(value)))
			return json_string_set(value, secret->stand_in + full - len) == 0;
	}
	return false;
}

/* A key from the environment may stand in the settings too, under any name. */
static bool holds_secret(const struct walk *walk, const char *text)
{
	for (size_t i = 0; i < walk->known.len; i++)
		if (strstr(text, walk->known.at[i]))
			return true;
	return false;
}

static bool may_have_secrets(const struct walk *walk)
{
	return !walk->filter->foreign && walk->filter->policy->net.mode == NET_ALLOWLIST;
}

/* Give a variable of the program's the stand-in of the [secret] with its name, if there is one. */
static bool swap_key(struct walk *walk, json_t *value)
{
	const char *prefix = walk->tool->variables;
	const char *name = prefix ? skip_prefix(buf_str(&walk->name), prefix) : NULL;
	const struct secret *secret =
		name ? secret_named(&walk->filter->policy->net.secrets, name) : NULL;

	if (!secret || !json_string_length(value) || !may_have_secrets(walk))
		return false;
	found(walk, (struct finding){ .kind = FOUND_KEY, .value = name });
	return json_string_set(value, secret->stand_in) == 0;
}

static bool may_send_secret(const struct walk *walk)
{
	return may_have_secrets(walk) && walk->url && skip_prefix(walk->url, "https://");
}

static void send_variable(struct walk *walk, const char *variable, const char *header)
{
	found(walk, (struct finding){ .kind = may_send_secret(walk) ? FOUND_HEADER_VARIABLE
	                                                            : FOUND_REFERENCE,
	                              .value = variable,
	                              .url = walk->url,
	                              .header = header });
}

/* Whether the header can stay: with no credential, with a variable, or with a stand-in. */
static bool keep_header(struct walk *walk, json_t *value)
{
	const char *text = json_string_value(value), *space = strchr(text, ' ');
	bool has_scheme = space && (size_t)(space - text) <= strlen("Bearer");
	auto_free char *variable = variable_in(has_scheme ? space + 1 : text);
	const char *reason =
		strcasestr(walk->key, "authorization") || strcasestr(walk->key, "cookie")
			? "its name suggests a credential"
			: credential_at(walk, text);

	if (variable)
		send_variable(walk, variable, walk->key);
	if (variable || !reason)
		return true;
	/* The secret is read later by its name, which an item of a list does not have. */
	if (!may_send_secret(walk) || walk->lists || strchr(text, '$') ||
	    walk->filter->policy->net.secrets.len + walk->secrets >= SECRETS_MAX)
		return lose(walk, reason, false);

	auto_free char *name = xasprintf("%s_%zu_HEADER", walk->tool->name, ++walk->secrets);
	for (char *c = name; *c; c++)
		*c = isalnum((unsigned char)*c) ? (char)toupper((unsigned char)*c) : '_';

	auto_free char *stand_in = finding_stand_in(name);
	found(walk,
	      (struct finding){
		      .kind = FOUND_HEADER, .value = name, .url = walk->url, .header = walk->key });
	return json_string_set(value, stand_in) == 0;
}

/* An address keeps its host, or the program would go to its default server. */
static bool clean_address(struct walk *walk, json_t *value)
{
	const char *text = json_string_value(value);
	const char *prefixes = walk->filter->policy->env.token_prefixes;
	auto_buf struct buf clean = { 0 };

	if (!credential_in("", text, prefixes))
		return true;
	if (!copy_value(text, strlen(text), &clean))
		return lose(walk, "the login in its address cannot be told from the rest", false);

	const char *host = strstr(clean.data, "://") + strlen("://");
	if (credential_in("", clean.data, prefixes)) {
		buf_truncate(&clean, (size_t)(strchrnul(host, '/') - clean.data));
		buf_puts(&clean, "/removed/");
	}
	lose(walk, "its address holds a credential, and comes without that part", false);
	return !credential_in("", clean.data, prefixes) && json_string_set(value, clean.data) == 0;
}

static bool is_address(const char *text)
{
	return !strpbrk(text, " \n") &&
	       skip_prefix(text + strspn(text, "abcdefghijklmnopqrstuvwxyz+"), "://");
}

static bool keep_text(struct walk *walk, json_t *value, const struct traits *traits)
{
	const char *text = json_string_value(value);

	if (*text != TREE_RAW) {
		auto_free char *variable = traits->header ? NULL : variable_in(text);

		if (variable) {
			found(walk, (struct finding){ .kind = FOUND_REFERENCE, .value = variable });
			return true;
		}
		if (swap_key(walk, value))
			return true;
		if (traits->header)
			return keep_header(walk, value);
		if (is_address(text) && !credential_in(walk->key, "x", NULL))
			return clean_address(walk, value);
	}

	const char *reason = credential_at(walk, text + (*text == TREE_RAW));
	return !reason || lose(walk, reason, false);
}

static void note_needs(struct walk *walk, const char *text, const struct traits *traits)
{
	if (traits->runs)
		found(walk, (struct finding){ .kind = FOUND_COMMAND, .value = text });
	if (traits->needs)
		found(walk, (struct finding){ .kind = FOUND_PATH, .value = text });
	if (traits->connects)
		found(walk, (struct finding){ .kind = FOUND_SERVER, .value = text });
}

/* `before` is the item before it in its list, or NULL. */
static bool keep_scalar(struct walk *walk, json_t *value, const struct traits *traits,
                        const char *before)
{
	const char *text = json_string_value(value);

	if (!traits->kept || !text)
		return traits->kept;
	if (traits->tail)
		return swap_tail(walk, value);
	if (traits->header_variable && env_name_is_valid(text, strlen(text)) &&
	    !credential_in("", text, walk->filter->policy->env.token_prefixes)) {
		/* In a table of headers, the key is the header's name. */
		auto_free char *sibling = xasprintf("%s.", buf_str(&walk->name));
		bool in_table = key_is_listed(sibling, walk->tool->header_variables);

		send_variable(walk, text, in_table ? walk->key : "Authorization");
		return true;
	}
	if (traits->runs && !traits->outright && *text != TREE_RAW)
		clean_command(walk, value, before);
	else if (!traits->outright && !keep_text(walk, value, traits))
		return false;
	if (holds_secret(walk, json_string_value(value)))
		return lose(walk, "it holds the value of a secret; take it out of that file",
		            false);
	note_needs(walk, json_string_value(value), traits);
	return true;
}

static bool keep_table(struct walk *walk, json_t *table, const struct traits *traits);

static bool keep_value(struct walk *walk, json_t *value, const struct traits *traits,
                       const char *before)
{
	if (json_is_object(value))
		return keep_table(walk, value, traits);
	if (!json_is_array(value))
		return keep_scalar(walk, value, traits, before);

	json_auto_t *kept = json_array();
	size_t outer = walk->place.len;
	walk->lists++;
	for (size_t i = 0; i < json_array_size(value); i++, buf_truncate(&walk->place, outer)) {
		json_t *item = json_array_get(value, i);

		if (walk->filter->provider && !json_is_string(item))
			buf_printf(&walk->place, ".%zu", i);
		if (keep_value(walk, item, traits, json_string_value(json_array_get(value, i - 1))))
			json_array_append(kept, item);
	}
	walk->lists--;
	json_array_clear(value);
	json_array_extend(value, kept);
	return traits->kept || json_array_size(value);
}

static struct traits traits_of(const struct walk *walk)
{
	const struct tool_settings *tool = walk->tool;
	const char *name = buf_str(&walk->name), *keep = walk->filter->scope.keep;

	return (struct traits){ .kept = key_is_listed(name, keep),
		                .outright = filter_names_outright(keep, name),
		                .runs = key_is_listed(name, tool->runs),
		                .needs = key_is_listed(name, tool->needs),
		                .connects = key_is_listed(name, tool->connects),
		                .header = key_is_listed(name, tool->headers),
		                .header_variable = key_is_listed(name, tool->header_variables),
		                .tail = key_is_listed(name, tool->tails) };
}

static void enter_key(struct walk *walk, const char *key)
{
	tree_name_add(&walk->filter->scope, &walk->name, key);
	if (walk->pattern.len)
		buf_putc(&walk->pattern, '.');
	for (const char *c = key; *c; c++) {
		if (strchr("*?[\\", *c))
			buf_putc(&walk->pattern, '\\');
		if (*c == ' ')
			buf_puts(&walk->pattern, "[[:blank:]]");
		else
			buf_putc(&walk->pattern, *c);
	}
	walk->table = walk->key;
	walk->key = key;
}

static bool judge_member(struct walk *walk, json_t *value)
{
	const char *name = buf_str(&walk->name), *text = json_string_value(value) ?: "";

	if (!tree_may_keep(&walk->filter->scope, name))
		return false;

	struct traits traits = traits_of(walk);
	bool expected = filter_lists(walk->tool->drop, name, text);
	if (!traits.outright && expected)
		return lose(walk, LEFT_OUT, true);
	if (!traits.outright && filter_lists(walk->tool->report, name, text)) {
		found(walk, (struct finding){ .kind = FOUND_REPORTED_LOSS, .value = LEFT_OUT });
		return false;
	}

	const struct tool_settings *provider = walk->filter->provider;
	auto_free char *copied = provider && traits.kept && *text && *text != TREE_RAW
	                                 ? provider_copy_value(walk->filter->policy, provider,
	                                                       walk->place.data + 1, text)
	                                 : NULL;
	if (copied)
		return *copied && json_string_set(value, copied) == 0;
	return keep_value(walk, value, &traits, NULL);
}

static bool keep_member(struct walk *walk, const char *key, json_t *value)
{
	const char *outer_key = walk->key, *outer_table = walk->table;
	size_t name_len = walk->name.len, pattern_len = walk->pattern.len;
	size_t place_len = walk->place.len;

	/* A token may have been pasted into the wrong place. Its table is named in its stead. */
	if (*key != '/' && strpbrk(key, "0123456789@") &&
	    credential_in("", key, walk->filter->policy->env.token_prefixes))
		return key_is_listed(buf_str(&walk->name), walk->filter->scope.keep) &&
		       lose(walk, "a name in it may hold a credential", false);
	enter_key(walk, key);
	buf_putc(&walk->place, '.');
	buf_puts(&walk->place, key);

	bool kept = judge_member(walk, value);
	walk->key = outer_key;
	walk->table = outer_table;
	buf_truncate(&walk->name, name_len);
	buf_truncate(&walk->pattern, pattern_len);
	buf_truncate(&walk->place, place_len);
	return kept;
}

/* The scheme and host of the table's "connects" key, or NULL. The caller frees it. */
static char *server_of(struct walk *walk, json_t *table)
{
	size_t outer = walk->name.len;
	const char *key;
	json_t *value;
	struct url url;

	json_object_foreach(table, key, value)
	{
		if (!json_is_string(value) || !url_split(json_string_value(value), &url))
			continue;
		tree_name_add(&walk->filter->scope, &walk->name, key);

		bool connects = key_is_listed(buf_str(&walk->name), walk->tool->connects);
		buf_truncate(&walk->name, outer);
		if (connects)
			return xasprintf("%s://%.*s", scheme_name(url.scheme),
			                 (int)url.authority_len, url.authority);
	}
	return NULL;
}

/* Where a key's command is a program with a list of arguments, "echo STAND-IN" takes that form. */
static void split_key_command(const struct walk *walk, json_t *table)
{
	const char *key;
	json_t *value;

	json_object_foreach(table, key, value)
	{
		const char *text = json_string_value(value) ?: "";

		if (!skip_prefix(text, "echo " STAND_IN_PREFIX))
			continue;

		auto_free char *name = xasprintf("%s.%s", buf_str(&walk->place), key);
		const char *arguments = provider_arguments_key(walk->filter->policy,
		                                               walk->filter->provider, name + 1);
		if (!arguments)
			continue;
		json_object_set_new(table, arguments, json_pack("[s]", text + strlen("echo ")));
		json_string_set(value, "echo");
		return;
	}
}

static bool keep_table(struct walk *walk, json_t *table, const struct traits *traits)
{
	auto_free char *url = walk->tool->connects ? server_of(walk, table) : NULL;
	const char *outer_url = walk->url, *key;
	json_t *value;
	void *next;

	walk->url = url ?: outer_url;
	json_object_foreach_safe(table, next, key, value)
	{
		if (!keep_member(walk, key, value))
			json_object_del(table, key);
	}
	if (walk->filter->provider)
		split_key_command(walk, table);
	walk->url = outer_url;
	return traits->kept || json_object_size(table);
}

void tree_filter_run(const struct tree_filter *filter, json_t *root, struct buf *findings)
{
	struct walk walk = {
		.filter = filter, .tool = filter->tool, .findings = findings, .key = "", .table = ""
	};

	vec_each(secret, &filter->policy->net.secrets) {
		const char *value = secret->source == SECRET_ENV ? getenv(secret->argument) : NULL;

		if (value && strlen(value) >= KNOWN_MIN)
			vec_push(&walk.known, value);
	}
	keep_table(&walk, root, &(struct traits){ 0 });
	free(walk.known.at);
	buf_free(&walk.name);
	buf_free(&walk.pattern);
	buf_free(&walk.place);
}
