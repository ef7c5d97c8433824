/* Absolute paths. Distrusts the file system: links may loop, dangle or change. */
#include "base/path.h"

#include "base/fd.h"

#define LINKS_MAX 40 /* the kernel's own limit */

static void append_parts(struct buf *out, const char *path)
{
	while (*path) {
		size_t len = strcspn(path, "/");

		if (len > 1 || (len == 1 && *path != '.')) {
			buf_putc(out, '/');
			buf_add(out, path, len);
		}
		path += len + (path[len] == '/');
	}
}

char *path_join(const char *base, const char *path)
{
	struct buf out = { 0 };

	buf_reserve(&out, strlen(base) + strlen(path) + 2);
	if (path[0] != '/')
		append_parts(&out, base);
	append_parts(&out, path);
	if (!out.len)
		buf_putc(&out, '/');
	return buf_take(&out);
}

const char *path_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

char *path_parent(const char *path)
{
	size_t len = (size_t)(path_name(path) - path);

	return xstrndup(path, len > 1 ? len - 1 : len);
}

const char *path_below(const char *dir, const char *path)
{
	if (dir[0] == '/' && !dir[1])
		return path[0] == '/' ? path + 1 : NULL;

	const char *rest = skip_prefix(path, dir);
	if (!rest || (*rest && *rest != '/'))
		return NULL;
	return rest + (*rest == '/');
}

static int rank(char byte)
{
	return byte == '/' ? 1 : byte ? (unsigned char)byte + 1 : 0;
}

int path_compare(const char *a, const char *b)
{
	while (*a && *a == *b)
		a++, b++;
	return rank(*a) - rank(*b);
}

static void drop_last_part(struct buf *path)
{
	if (path->len)
		buf_truncate(path, (size_t)(path_name(path->data) - path->data) - 1);
}

/* Look at the last part of `real`. Returns its target if it is a link to follow. */
static const char *inspect(struct resolved *result, const char *real)
{
	char target[PATH_MAX];
	struct stat st;

	if (!path_exists(real, &st)) {
		result->error = errno;
		return NULL;
	}
	result->mode = st.st_mode & S_IFMT;
	if (!S_ISLNK(st.st_mode))
		return NULL;

	ssize_t len = readlink(real, target, sizeof(target));
	if (note_trouble(len < 0) || len <= 0 || result->links.len == LINKS_MAX) {
		result->error = len < 0 ? errno : ELOOP;
		return NULL;
	}
	struct link link = { xstrdup(real), xstrndup(target, (size_t)len) };
	return vec_push(&result->links, link)->target;
}

static struct resolved walk(const char *path)
{
	struct resolved result = { .mode = S_IFDIR };
	struct buf real = { 0 };
	auto_free char *todo = xstrdup(path);

	for (char *rest = todo, *part; (part = strsep(&rest, "/"));) {
		if (!*part || streq(part, "."))
			continue;
		if (streq(part, "..")) {
			if (!result.error && !S_ISDIR(result.mode))
				result.error = ENOTDIR;
			drop_last_part(&real);
			continue;
		}
		buf_printf(&real, "/%s", part);

		const char *target = result.error ? NULL : inspect(&result, real.data);
		if (!target)
			continue;
		drop_last_part(&real);
		if (target[0] == '/')
			buf_truncate(&real, 0);
		result.mode = S_IFDIR;
		rest = xasprintf("%s/%s", target, rest ? rest : "");
		free(todo);
		todo = rest;
	}
	if (!real.len)
		buf_putc(&real, '/');
	result.real = buf_take(&real);
	if (result.error)
		result.mode = 0;
	return result;
}

struct resolved path_resolve(const char *path)
{
	if (strstr(path, "/.."))
		return walk(path);

	/* Most paths have no link in them, which one call can tell. */
	auto_close int fd = open_beneath(AT_FDCWD, path, O_PATH, 0);
	struct stat st;

	if (fd < 0 && errno == ENOENT)
		return (struct resolved){ .real = path_join("/", path), .error = ENOENT };
	if (fd < 0 || fstat(fd, &st) < 0)
		return walk(path);
	return (struct resolved){ .real = path_join("/", path), .mode = st.st_mode & S_IFMT };
}

void resolved_free(struct resolved *resolved)
{
	vec_each(link, &resolved->links) {
		free((char *)link->path);
		free((char *)link->target);
	}
	free(resolved->links.at);
	free(resolved->real);
}

char *path_real(const char *path)
{
	auto_resolved struct resolved resolved = path_resolve(path);

	return xstrdup(resolved.real);
}
