/* sbx profiles: list the profiles, or print one. */
#include "policy/profile/profiles.h"

#include "base/err.h"
#include "cmd/cmd.h"
#include "policy/die.h"
#include "policy/profile/expand.h"
#include "policy/profile/ini.h"
#include "policy/profile/keys.h"

static struct profile find(const char *reference, const char *base)
{
	static const struct origin from = { .file = "profiles", .layer = LAYER_FLAG };
	struct error error = { 0 };
	struct profile profile;

	if (!profile_find(reference, base, &from, &profile, &error))
		error_die(&error);
	return profile;
}

static void print_summary(const char *name)
{
	struct profile profile = find(name, "/");
	struct error error = { 0 };
	settings lines = { 0 };
	const char *written = "";

	if (!ini_read(profile.text, profile.len, (struct origin){ .file = profile.label }, &lines,
	              &error))
		error_die(&error);
	vec_each(line, &lines)
		if (line->key == &profile_keys[KEY_DESCRIPTION])
			written = line->value;

	auto_free char *description = unquote(written);
	print_line("%-12s %s%s%s%s", name, description, profile.path ? " (" : "",
	           profile.path ? profile.path : "", profile.path ? ")" : "");
	free(lines.at);
}

static void print_text(const char *text)
{
	while (*text) {
		size_t len = strcspn(text, "\r\n");
		auto_free char *line = xstrndup(text, len);

		for (char *tab = line; (tab = strchr(tab, '\t'));)
			*tab = ' ';
		print_line("%s", line);
		text += len + (text[len] != '\0') + (text[len] == '\r' && text[len + 1] == '\n');
	}
}

static int profiles_main(struct invocation *invocation)
{
	if (invocation->operand_count) {
		auto_free char *cwd = getcwd(NULL, 0);

		print_text(find(invocation->operands[0], cwd ? cwd : "/").text);
		return 0;
	}

	strings names = profile_names();
	vec_each(name, &names)
		print_summary(*name);
	return 0;
}

const struct command profiles_command = {
	"profiles", profiles_main, 0, 0, 1, "[NAME]", "list the profiles, or print one",
};
