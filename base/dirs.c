/* The user's home and sbx's own directories. Runs outside the sandbox. */
#include "base/dirs.h"

#include <ctype.h>
#include <pwd.h>

#include "base/digest.h"
#include "base/err.h"
#include "base/fd.h"
#include "base/path.h"

static const struct {
	const char *variable, *fallback;
} places[OWN_DIRS] = {
	[DIR_CONFIG] = { "XDG_CONFIG_HOME", ".config" },
	[DIR_STATE] = { "XDG_STATE_HOME", ".local/state" },
	[DIR_CACHE] = { "XDG_CACHE_HOME", ".cache" },
};

/* NULL if it is unknown. */
static const char *find_home(void)
{
	static const char *home;

	if (home)
		return home;

	const char *value = getenv("HOME");
	if (!value || !*value) {
		const struct passwd *user = getpwuid(getuid());

		value = user ? user->pw_dir : "";
	}
	return home = value[0] == '/' ? path_join("/", value) : NULL;
}

const char *home_problem(void)
{
	return find_home() ? NULL : "cannot find your home directory; set HOME to an absolute path";
}

const char *home_dir(void)
{
	const char *home = find_home();

	if (!home)
		die("%s", home_problem());
	return home;
}

const char *home_real(void)
{
	static const char *real;

	return real ? real : (real = path_real(home_dir()));
}

char *xdg_dir(const char *variable, const char *fallback)
{
	const char *value = getenv(variable);

	return path_join(home_dir(), value && value[0] == '/' ? value : fallback);
}

const char *own_dir(enum own_dir which)
{
	static const char *dirs[OWN_DIRS];

	if (!dirs[which]) {
		auto_free char *base = xdg_dir(places[which].variable, places[which].fallback);

		dirs[which] = path_join(base, "sbx");
	}
	return dirs[which];
}

const char *own_dir_real(enum own_dir which)
{
	static const char *dirs[OWN_DIRS];

	return dirs[which] ? dirs[which] : (dirs[which] = path_real(own_dir(which)));
}

int own_dir_try(enum own_dir which, const char *below)
{
	auto_free char *path = path_join(own_dir_real(which), below);

	return mkdirs_beneath(AT_FDCWD, path, 0700);
}

char *own_dir_problem(enum own_dir which, const char *below)
{
	const char *cause = strerror(errno);
	auto_free char *path = path_join(own_dir_real(which), below);

	return xasprintf("cannot create '%s': %s; set %s to a directory that you can write", path,
	                 cause, places[which].variable);
}

int own_dir_make(enum own_dir which, const char *below)
{
	int fd = own_dir_try(which, below);

	if (fd < 0)
		die("%s", own_dir_problem(which, below));
	return fd;
}

char *name_for_path(const char *path)
{
	auto_free char *parent = path_parent(path);
	const char *name = path_name(streq(path_name(path), ".git") ? parent : path);
	auto_free char *label = xstrndup(name + strspn(name, ".-"), 40);

	for (char *c = label; *c; c++)
		if (!isalnum((unsigned char)*c) && *c != '-' && *c != '.')
			*c = '_';
	return xasprintf("%s-%.32s", *label ? label : "dir", digest_sha256(path, strlen(path)).hex);
}

char *path_for_user(const char *path)
{
	const char *rest = path_below(home_real(), path);

	if (!rest || streq(home_real(), "/"))
		return xstrdup(path);
	return xasprintf("~%s%s", *rest ? "/" : "", rest);
}
