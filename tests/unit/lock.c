/* Locks between runs. A child process stands for the other run. */
#include "state/lock.h"

#include <sys/wait.h>

#include "base/fd.h"
#include "base/remove.h"
#include "tests/unit/check.h"

#define TRY (LOCK_EX | LOCK_NB)

static int dir;

static bool succeeded(pid_t child)
{
	int status;

	return waitpid(child, &status, 0) == child && status == 0;
}

static bool is_abandoned(const char *name)
{
	auto_close int fd = lock_open(dir, name, O_RDWR, TRY);

	return fd >= 0;
}

static void shared_locks_keep_out_only_an_exclusive_one(void)
{
	auto_close int first = lock_open(dir, "shared", O_RDWR | O_CREAT, LOCK_SH);
	auto_close int second = lock_open(dir, "shared", O_RDWR, LOCK_SH | LOCK_NB);

	CHECK(first >= 0 && second >= 0);
	CHECK(!is_abandoned("shared") && errno == EWOULDBLOCK);
	close_fd(&first);
	CHECK(!is_abandoned("shared"));
	close_fd(&second);
	CHECK(is_abandoned("shared"));
	CHECK(!is_abandoned("missing") && errno == ENOENT);
}

static void release_unlocks_every_copy_of_the_descriptor(void)
{
	auto_close int fd = lock_create(dir, "copied");
	auto_close int copy = dup(fd);

	close_fd(&fd);
	CHECK(!is_abandoned("copied"));
	lock_release(copy);
	CHECK(is_abandoned("copied"));
}

static void only_a_holder_makes_a_lock_busy(void)
{
	auto_close int held = lock_create(dir, "busy");
	auto_close int other = open_beneath(dir, "busy", O_RDWR, 0);
	auto_close int unlockable = open_beneath(dir, "busy", O_PATH, 0);

	CHECK(held >= 0 && !lock_unless_busy(other));
	CHECK(!lock_take(unlockable, TRY) && lock_unless_busy(unlockable));
	close_fd(&held);
	CHECK(lock_unless_busy(other) && !is_abandoned("busy"));
}

/* Waits until the process is in flock(), which is the only place where it sleeps. */
static void wait_until_asleep(pid_t pid)
{
	auto_free char *path = xasprintf("/proc/%d/stat", pid);

	for (;; usleep(1000)) {
		auto_buf struct buf stat = { 0 };

		if (!read_file(AT_FDCWD, path, 4096, &stat) || strstr(stat.data, ") S ") ||
		    strstr(stat.data, ") Z "))
			return;
	}
}

static void a_file_that_a_cleaner_removes_is_made_again(void)
{
	auto_close int cleaner = lock_create(dir, "marker");
	pid_t run = fork();

	if (run == 0) {
		close_fd(&cleaner);
		_exit(!lock_is_linked(lock_create(dir, "marker")) || is_abandoned("marker"));
	}
	wait_until_asleep(run);
	CHECK(lock_is_linked(cleaner));
	CHECK(unlinkat(dir, "marker", 0) == 0 && !lock_is_linked(cleaner));
	close_fd(&cleaner);
	CHECK(succeeded(run));
}

static bool another_can_take(int fd, const char *key, int how)
{
	pid_t child = fork();

	if (child == 0) {
		pid_t holder;
		int held = lock_posix_holder(fd, key, how, &holder);

		/* Being refused counts only if the holder and the reason are right too. */
		_exit(held == 1 && holder == getppid() && !lock_posix(fd, key, how | LOCK_NB) &&
		      errno == EWOULDBLOCK);
	}
	return succeeded(child);
}

static void each_key_has_a_lock_of_its_own(void)
{
	auto_close int fd = open_beneath(dir, "keys", O_RDWR | O_CREAT, 0600);
	pid_t holder;

	CHECK(lock_posix(fd, "a", LOCK_EX) && lock_posix(fd, "b", LOCK_SH));
	CHECK(!another_can_take(fd, "a", LOCK_SH) && !another_can_take(fd, "b", LOCK_EX));
	CHECK(another_can_take(fd, "b", LOCK_SH) && another_can_take(fd, "c", LOCK_EX));
	CHECK(lock_posix(fd, "a", LOCK_UN) && another_can_take(fd, "a", LOCK_EX));
	CHECK(lock_posix(fd, NULL, TRY) && !another_can_take(fd, "c", LOCK_SH));
	CHECK(lock_posix_holder(fd, NULL, LOCK_EX, &holder) == 0 && holder == 0);
	CHECK(lock_posix_holder(-1, NULL, LOCK_EX, &holder) == -1);
}

/* Another release must pick the same byte: the first 15 digits of the key's SHA-256. */
static void the_byte_of_a_key_never_changes(void)
{
	auto_close int fd = open_beneath(dir, "byte", O_RDWR | O_CREAT, 0600);
	struct flock found = { .l_type = F_WRLCK };

	CHECK(lock_posix(fd, "abc", TRY) && fcntl(fd, F_OFD_GETLK, &found) == 0);
	CHECK(found.l_type == F_WRLCK && found.l_start == 0xba7816bf8f01cfe && found.l_len == 1);
}

int main(void)
{
	char path[] = "/tmp/sbx-lock-XXXXXX";

	if (!mkdtemp(path))
		return 1;
	dir = open(path, O_PATH | O_CLOEXEC);
	RUN(shared_locks_keep_out_only_an_exclusive_one);
	RUN(release_unlocks_every_copy_of_the_descriptor);
	RUN(only_a_holder_makes_a_lock_busy);
	RUN(a_file_that_a_cleaner_removes_is_made_again);
	RUN(each_key_has_a_lock_of_its_own);
	RUN(the_byte_of_a_key_never_changes);
	remove_tree(AT_FDCWD, path);
	return checks_failed > 0;
}
