/* The header of stored records, and what is said of one that cannot be used. */
#include "state/record.h"

#include "base/fd.h"
#include "base/remove.h"
#include "tests/unit/check.h"

#define HEADER "sbx-test 2\n"
#define NEWER "is from a newer sbx; upgrade sbx"
#define DAMAGED "is damaged"

static int dir;

static void a_record_is_its_header_and_then_its_text(void)
{
	auto_buf struct buf first = { 0 }, second = { 0 }, other = { 0 }, large = { 0 };
	struct stat st;

	CHECK(record_write(dir, "one", HEADER, "%s %d\n", "count", 7));
	CHECK_TEXT(record_read(dir, "one", HEADER, 99, &first), "count 7\n");
	CHECK_TEXT(first.data, "sbx-test 2\ncount 7\n");
	CHECK(fstatat(dir, "one", &st, 0) == 0 && (st.st_mode & 0777) == 0600);

	CHECK(record_write_durably(dir, "one", HEADER, "%d", 8));
	CHECK_TEXT(record_read(dir, "one", HEADER, 99, &second), "8");
	CHECK(!record_read(dir, "one", "sbx-test 1\n", 99, &other));
	CHECK(!record_read(dir, "one", HEADER, 5, &large) && errno == EFBIG);
}

static void a_write_replaces_a_symlink_and_a_read_refuses_one(void)
{
	auto_buf struct buf link = { 0 }, target = { 0 };

	CHECK(record_write(dir, "target", HEADER, "old") && symlinkat("target", dir, "link") == 0);
	CHECK(!record_read(dir, "link", HEADER, 99, &link) && errno == ELOOP);
	CHECK(record_write(dir, "link", HEADER, "new"));
	CHECK_TEXT(record_read(dir, "target", HEADER, 99, &target), "old");
}

static void only_a_higher_version_of_the_same_format_is_newer(void)
{
	static const char *const cases[][2] = {
		{ "sbx-test 3\nbody", NEWER },
		{ "sbx-test 10\n", NEWER },
		{ "sbx-test 99999999999999999999999\n", NEWER },
		{ "sbx-test 2\nbad body", DAMAGED },
		{ "sbx-test 1\nbad body", DAMAGED },
		{ "sbx-test 3", DAMAGED },
		{ "sbx-test 3x\n", DAMAGED },
		{ "sbx-test -1\n", DAMAGED },
		{ "sbx-test \n3\n", DAMAGED },
		{ "sbx-other 3\n", DAMAGED },
		{ "sbx-te", DAMAGED },
		{ "", DAMAGED },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		CHECK_TEXT(record_fault(cases[i][0], HEADER, NULL).text, cases[i][1]);
	CHECK_TEXT(record_fault("# sbx a 2\n", "# sbx a 1\n", NULL).text, NEWER);
}

static void the_fix_follows_the_fault(void)
{
	CHECK_TEXT(record_fault("sbx-test 3\n", HEADER, "remove it").text, NEWER ", or remove it");
	CHECK_TEXT(record_fault("", HEADER, "remove it").text, DAMAGED "; remove it");
}

int main(void)
{
	char path[] = "/tmp/sbx-record-XXXXXX";

	if (!mkdtemp(path))
		return 1;
	dir = open(path, O_PATH | O_CLOEXEC);
	RUN(a_record_is_its_header_and_then_its_text);
	RUN(a_write_replaces_a_symlink_and_a_read_refuses_one);
	RUN(only_a_higher_version_of_the_same_format_is_newer);
	RUN(the_fix_follows_the_fault);
	remove_tree(AT_FDCWD, path);
	return checks_failed > 0;
}
