/*
 * The arguments and status lines are those of git's gpg-interface.c. None comes from the sandbox,
 * which supplies only the payload. Runs in a child of the monitor.
 *
 * No program may ask for a passphrase: the terminal is the command's, which would read the answer.
 */
#include "host/sign.h"

#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "base/remove.h"
#include "base/spawn.h"
#include "base/text/words.h"
#include "git/config.h"
#include "host/command.h"
#include "host/git.h"

#define FAILED "the signing program failed; its words are shown outside, when the run ends"

struct job {
	const struct policy *policy;
	const struct signer *signer;
	const char *drafts;
	const struct buf *payload;
	struct buf out, err; /* of the last program */
	struct sign_failure *failure;
};

static bool fail(struct job *job, const char *reason)
{
	auto_free char *lines = xstrdup(buf_str(&job->err));

	job->failure->reason = reason;
	for (char *rest = lines, *line; (line = strsep(&rest, "\r\n"));)
		if (*line && !skip_prefix(line, "[GNUPG:]"))
			snprintf(job->failure->said, sizeof(job->failure->said), "%s", line);
	return false;
}

static NORETURN void exec_unattended(char *const *environment, const char *const *argv)
{
	clearenv();
	for (; *environment; environment++)
		putenv(*environment);
	unsetenv("GPG_TTY");
	setenv("SSH_ASKPASS_REQUIRE", "never", 1);
	signal(SIGPIPE, SIG_DFL);
	execvp(argv[0], (char *const *)argv);
	_exit(EXIT_NOT_FOUND);
}

static void read_back(int file, struct buf *text)
{
	buf_truncate(text, 0);
	if (lseek(file, 0, SEEK_SET) != 0 || !read_all(file, SIGNATURE_SIZE_MAX, text))
		buf_truncate(text, 0);
}

/* The streams are files, since gpg may leave an agent behind that would hold a pipe open. */
static bool run(struct job *job, const char *const *argv, const struct buf *input)
{
	char *const *environment = host_environment(job->policy);
	auto_close int in = memfd_create("in", MFD_CLOEXEC);
	auto_close int out = memfd_create("out", MFD_CLOEXEC);
	auto_close int err = memfd_create("err", MFD_CLOEXEC);

	if (out < 0 || err < 0 || (input && !write_all(in, input->data, input->len)) ||
	    lseek(in, 0, SEEK_SET) != 0)
		return fail(job, "sbx is short of memory or descriptors");

	pid_t pid = child_start(
		(struct child){ .in = in, .out = out, .err = err, .dies_with_parent = true });
	if (pid == 0)
		exec_unattended(environment, argv);

	auto_close int exited = (int)syscall(SYS_pidfd_open, pid, 0);
	struct pollfd end = { .fd = exited, .events = POLLIN };
	bool late = exited >= 0 && TEMP_FAILURE_RETRY(poll(&end, 1, HOST_COMMAND_MS)) <= 0;
	if (late)
		kill(pid, SIGKILL);

	int status = child_wait(pid);
	read_back(out, &job->out);
	read_back(err, &job->err);
	if (late)
		return fail(job, "the signing program gave no answer in a minute; outside, confirm "
		                 "its request or touch the key, and try again");
	return status == 0 || fail(job, FAILED);
}

/* GnuPG's status lines end with an error's number, whose low half is its code. */
static bool wanted_pinentry(const char *status)
{
	enum {
		NO_PINENTRY = 85
	};

	const char *line = strstr(status, "[GNUPG:] FAILURE ");
	const char *number = line ? strpbrk(line, "0123456789") : NULL;

	return number && (strtoul(number, NULL, 10) & 0xffff) == NO_PINENTRY;
}

static bool sign_with_gpg(struct job *job, struct buf *signature)
{
	const char *program = job->signer->program, *key = job->signer->key;
	/* Programs that stand in for GnuPG may know only git's own arguments. */
	bool is_gnupg = git_key_matches(path_name(program), "gpg gpg2 gpgsm");
	bool done = run(job,
	                WORDS(program, "--status-fd=2", "-bsau", key,
	                      is_gnupg ? "--pinentry-mode=error" : NULL),
	                job->payload);
	const char *status = buf_str(&job->err);

	if (!done && wanted_pinentry(status))
		return fail(job,
		            "the key is locked; unlock it outside, with: echo | gpg --clearsign");
	if (!done)
		return false;
	if (!skip_prefix(status, "[GNUPG:] SIG_CREATED ") &&
	    !strstr(status, "\n[GNUPG:] SIG_CREATED "))
		return fail(job, FAILED);
	buf_puts(signature, buf_str(&job->out));
	return true;
}

/* The first line that the command prints. Git splits it into words, and uses no shell. */
static char *default_ssh_key(struct job *job)
{
	VEC(char *) words = { 0 };

	for (const char *at = job->signer->key_command; *(at += strspn(at, " \t\n"));)
		vec_push(&words, shell_word(&at, " \t\n"));
	vec_push(&words, (char *)NULL);

	bool found = words.at[0] && !find_writable_input(job->policy, job->signer->key_command) &&
	             run(job, (const char *const *)words.at, NULL) &&
	             signer_literal_key(buf_str(&job->out));
	vec_each(word, &words)
		free(*word);
	free(words.at);
	if (found)
		return xstrndup(job->out.data, strcspn(job->out.data, "\n"));
	fail(job, "gpg.ssh.defaultKeyCommand gave no key, or names a file that a sandbox can "
	          "write; check it outside, or set user.signingKey");
	return NULL;
}

static bool sign_in_folder(struct job *job, const char *key, const char *dir, struct buf *signature)
{
	const char *literal = signer_literal_key(key), *program = job->signer->program;
	auto_free char *payload = path_join(dir, "payload"), *public = path_join(dir, "key");
	auto_close int folder = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (!replace_file(folder, "payload", job->payload->data, job->payload->len, 0600) ||
	    (literal && !replace_file(folder, "key", literal, strlen(literal), 0600)))
		return fail(job, "sbx cannot write in its state folder; free some space");

	/* -U says that the agent has the private half. */
	bool done =
		literal ? run(job,
	                      WORDS(program, "-Y", "sign", "-n", "git", "-f", public, "-U",
	                            payload),
	                      NULL)
			: run(job, WORDS(program, "-Y", "sign", "-n", "git", "-f", key, payload),
	                      NULL);
	const char *said = buf_str(&job->err);
	if (!done &&
	    (strstr(said, "passphrase") || strstr(said, "agent") || strstr(said, "No private key")))
		return fail(job, "the key is locked, or your ssh agent lacks it or refused; "
		                 "outside, add it with ssh-add");
	return done && (read_file(folder, "payload.sig", SIGNATURE_SIZE_MAX, signature) ||
	                fail(job, FAILED));
}

/* Programs that stand in for ssh-keygen need files, and no sandbox may swap the checked one. */
static bool sign_with_ssh(struct job *job, struct buf *signature)
{
	auto_free char *key = job->signer->key ? xstrdup(job->signer->key) : default_ssh_key(job);
	auto_close int drafts = own_dir_try(DIR_STATE, job->drafts);
	auto_free char *dir = xasprintf("%s/%s/XXXXXX", own_dir_real(DIR_STATE), job->drafts);

	if (!key)
		return false;
	if (drafts < 0 || is_modifiable_input(job->policy, dir) || !mkdtemp(dir))
		return fail(job,
		            "sbx has no state folder that only it can write; see 'sbx doctor'");

	bool done = sign_in_folder(job, key, dir, signature);
	remove_tree(drafts, path_name(dir));
	return done;
}

bool host_sign(const struct policy *policy, const struct signer *signer, const char *drafts,
               const struct buf *payload, struct buf *signature, struct sign_failure *failure)
{
	struct job job = { .policy = policy,
		           .signer = signer,
		           .drafts = drafts,
		           .payload = payload,
		           .failure = failure };
	bool done = streq(signer->format, "ssh") ? sign_with_ssh(&job, signature)
	                                         : sign_with_gpg(&job, signature);

	if (done && !skip_prefix(buf_str(signature), "-----BEGIN "))
		done = fail(&job, "the signing program gave no signature; check it outside");
	buf_free(&job.out);
	buf_free(&job.err);
	return done;
}
