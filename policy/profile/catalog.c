/* Looking into profiles that the run has not loaded. Runs outside. */
#include "policy/profile/catalog.h"

#include "base/dirs.h"
#include "policy.h"
#include "policy/profile/expand.h"
#include "policy/profile/ini.h"
#include "policy/profile/profiles.h"

static bool read_named(struct reading *reading, const char *name, struct error *error)
{
	struct profile profile;

	/* A failure leaves the chain of `extends` where it stopped. */
	reading->open.len = 0;
	return profile_find(name, "/", NULL, &profile, error) &&
	       profile_read(reading, &profile, error);
}

settings catalog_read(const char *name)
{
	struct reading reading = { .layer = LAYER_PROFILE };
	struct error error = { 0 };

	if (!profile_exists(name) || !read_named(&reading, name, &error))
		reading.lines.len = 0;
	return reading.lines;
}

settings catalog_read_all(struct error *error)
{
	auto_free char *config = path_join(own_dir(DIR_CONFIG), "config.ini");
	struct profile profile = profile_builtin("default");
	struct reading reading = { 0 };
	strings names = profile_names();

	profile_read(&reading, &profile, error);
	if (profile_open(config, NULL, &profile, error))
		profile_read(&reading, &profile, error);
	vec_each(name, &names) {
		/* Each has an error of its own, so that those after a broken one are still read. */
		struct error own = { 0 };

		if (!read_named(&reading, *name, &own) && !error->text)
			*error = own;
	}
	free(names.at);
	return reading.lines;
}

const tool_list *catalog_builtin_seeds(struct error *error)
{
	static struct policy scratch;
	settings lines = { 0 };
	const char *text;

	if (scratch.tools.len)
		return &scratch.tools;
	for (size_t i = 0; (text = profile_builtin_text(i)); i++)
		if (strstr(text, "\nseed = "))
			ini_read(text, strlen(text), (struct origin){ .file = "built-in" }, &lines,
			         error);
	vec_each(line, &lines)
		if (line->section->keys == tool_settings_keys)
			setting_expand(line, "/", &scratch.settings, error);
	vec_each(setting, &scratch.settings)
		setting->key->apply(&scratch, setting, error);
	free(lines.at);
	return error->text ? NULL : &scratch.tools;
}
