/*
 * What git runs as its signing program. Runs inside, and enforces nothing: only the text goes out,
 * and none of the arguments.
 */
#include "base/err.h"
#include "base/fd.h"
#include "base/path.h"
#include "policy/export.h"
#include "run/sign/sign.h"

static bool has_pipe_beside(const char *file)
{
	auto_free char *folder = path_parent(file);
	auto_free char *path = path_join(folder, sign_service.name);

	return path_exists(path, NULL);
}

bool sign_is_offered(void)
{
	const char *moved = getenv(EXPORT_VARIABLE);

	return (moved && has_pipe_beside(moved)) || has_pipe_beside(EXPORT_FILE);
}

/* --status-fd=2 -bsau KEY, with the text on standard input. */
static int sign_as_gpg(void)
{
	int status =
		service_call(sign_service.name, &(struct buf){ 0 }, STDIN_FILENO, STDOUT_FILENO);

	/* Git looks for this line, and reads nothing in it. */
	if (status == 0)
		fputs("\n[GNUPG:] SIG_CREATED D\n", stderr);
	return status;
}

/* -Y sign -n git -f KEY [-U] FILE, with the signature left in FILE.sig. */
static int sign_as_ssh_keygen(const char *file)
{
	auto_free char *path = xasprintf("%s.sig", file);
	auto_close int input = open(file, O_RDONLY | O_CLOEXEC);
	auto_close int output =
		input < 0 ? -1 : open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);

	if (output < 0)
		die_errno("cannot sign '%s'", file);

	int status = service_call(sign_service.name, &(struct buf){ 0 }, input, output);
	if (status != 0)
		unlink(path);
	return status;
}

int sign_client(char **arguments)
{
	size_t count = 0;

	while (arguments[count])
		count++;
	if (count == 3 && streq(arguments[1], "-bsau"))
		return sign_as_gpg();
	if (count < 7 || count > 8 || !streq(arguments[1], "sign") || !streq(arguments[2], "-n"))
		die("not signed: these are not git's arguments; sign with 'git commit' or 'git "
		    "tag'");
	if (!streq(arguments[3], "git"))
		die("not signed: the namespace is '%s', and the key signs only for 'git'",
		    arguments[3]);
	return sign_as_ssh_keygen(arguments[count - 1]);
}
