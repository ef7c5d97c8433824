/* Editing the user's settings for a workspace. Runs outside; a sandbox may have chosen a value. */
#include "policy/profile/saved.h"

#include "base/dirs.h"
#include "base/fd.h"
#include "base/path.h"
#include "policy/profile/expand.h"
#include "policy/profile/ini.h"
#include "state/lock.h"

#define FOLDER "workspaces"
#define HEADING "# Your own settings for one workspace. You may edit them; see sbx-profile(5).\n"

bool saved_any(void)
{
	auto_free char *folder = path_join(own_dir(DIR_CONFIG), FOLDER);

	return access(folder, F_OK) == 0 || (errno != ENOENT && errno != ENOTDIR);
}

char *saved_path(const struct policy *policy)
{
	/* The file was chosen before the run moved into the copy. */
	const char *owner =
		policy->copy_of ? repo_open(policy->copy_of).common_dir : policy_owner(policy);
	auto_free char *name = name_for_path(owner ? owner : policy->copy_of);

	return xasprintf("%s/" FOLDER "/%s.ini", own_dir(DIR_CONFIG), name);
}

/* Whether a run would read this setting as the line, and as nothing more. */
static bool means(const struct setting *setting, const struct saved_line *line)
{
	struct error error = { 0 };
	settings items = { 0 };
	bool same = streq(setting->section->name, line->section) &&
	            streq(setting->key->name, line->key) &&
	            setting_expand(setting, "/", &items, &error) && items.len == 1 &&
	            streq(items.at[0].value, line->value);

	free(items.at);
	free(error.text);
	return same;
}

/* The number of the first line of `text` that means `line`; 0 if none does, or on an error. */
static int find_line(const char *path, const struct buf *text, const struct saved_line *line,
                     struct error *error)
{
	settings lines = { 0 };
	int number = 0;

	if (ini_read(buf_str(text), text->len, (struct origin){ .file = path }, &lines, error))
		vec_each(setting, &lines)
			if (!number && means(setting, line))
				number = setting->from.line;
	free(lines.at);
	return number;
}

/* With "?", a folder that has gone or a port that is taken does not stop later runs. */
static void put_line(struct buf *text, const struct saved_line *line, const char *quote)
{
	bool optional = streq(line->section, "fs") || streq(line->key, "publish");

	buf_printf(text, "%s = %s%s", line->key, optional ? "?" : "", quote);
	for (const char *c = line->value; *c; c++) {
		if (skip_prefix(c, "${"))
			buf_putc(text, '$');
		buf_putc(text, *c);
	}
	buf_printf(text, "%s\n", quote);
}

/* Append the plainest spelling that reads back as the line, with a section's name if needed. */
static bool append_line(struct buf *text, const struct saved_line *line)
{
	static const char *const quotes[] = { "", "\"", "'" };
	size_t end = text->len;

	for (size_t i = 0; i < 2 * ARRAY_LEN(quotes) && !strpbrk(line->value, "\r\n"); i++) {
		struct error error = { 0 };

		buf_truncate(text, end);
		if (end && text->data[end - 1] != '\n')
			buf_putc(text, '\n');
		if (i >= ARRAY_LEN(quotes))
			buf_printf(text, "\n[%s]\n", line->section);
		put_line(text, line, quotes[i % ARRAY_LEN(quotes)]);
		if (find_line("", text, line, &error))
			return true;
		free(error.text);
	}
	return false;
}

static int lock_folder(int how)
{
	auto_close int folder = own_dir_try(DIR_CONFIG, FOLDER);

	return folder < 0 ? -1 : lock_open(folder, ".", O_RDONLY | O_DIRECTORY, how);
}

static bool load(const char *real, struct buf *text)
{
	return read_file(AT_FDCWD, real, PROFILE_SIZE_MAX, text) || errno == ENOENT;
}

/* `real` is where any symlink of the user's leads, so that the link stays. */
static bool store(const char *real, const struct buf *text)
{
	auto_free char *parent = path_parent(real);
	auto_close int dir = open_beneath(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0);
	struct stat st = { .st_mode = 0600 };

	stat(real, &st);
	errno = EFBIG;
	return text->len <= PROFILE_SIZE_MAX &&
	       replace_file_durably(dir, path_name(real), buf_str(text), text->len,
	                            st.st_mode & 0777);
}

static bool cannot_change(const char *path, struct error *error)
{
	return origin_fail(error, NULL, "cannot change '%s': %s", path,
	                   errno == EWOULDBLOCK ? "another sbx is doing so" : strerror(errno));
}

bool saved_add(const char *path, const struct saved_line *line, struct error *error)
{
	auto_close int lock = lock_folder(LOCK_EX | LOCK_NB);
	auto_buf struct buf text = { 0 };

	if (lock < 0)
		return cannot_change(path, error);

	auto_free char *real = path_real(path);
	if (!load(real, &text))
		return cannot_change(path, error);
	if (find_line(path, &text, line, error) || error->text)
		return !error->text;
	if (!text.len)
		buf_puts(&text, HEADING);
	if (!append_line(&text, line))
		return origin_fail(error, NULL, "no line of a profile can hold '%.200s'",
		                   line->value);
	return store(real, &text) || cannot_change(path, error);
}

/* Lines end as ini_read() has it: with LF, CR LF or CR. */
static size_t line_length(const char *text)
{
	size_t len = strcspn(text, "\r\n");

	return len + (text[len] != '\0') + (text[len] == '\r' && text[len + 1] == '\n');
}

static void cut_line(struct buf *text, int number)
{
	char *start = text->data;

	while (--number)
		start += line_length(start);

	size_t len = line_length(start);
	memmove(start, start + len, strlen(start + len));
	buf_truncate(text, text->len - len);
}

bool saved_remove(const char *path, const struct saved_line *line, struct error *error)
{
	if (!saved_any())
		return false;

	auto_free char *real = path_real(path);
	auto_close int lock = lock_folder(LOCK_EX);
	auto_buf struct buf text = { 0 };
	bool found = false;

	if (lock < 0 || !load(real, &text))
		return cannot_change(path, error);
	for (int number; (number = find_line(path, &text, line, error)); found = true)
		cut_line(&text, number);
	return found && !error->text && (store(real, &text) || cannot_change(path, error));
}
