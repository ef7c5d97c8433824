/* What sbx stores and reads back may be damaged: it is then refused, or shown as mere text. */
#include "base/dirs.h"
#include "base/path.h"
#include "cmd/runs.h"
#include "policy/profile/trust.h"
#include "tests/fuzz/fuzz.h"
#include "work/quarantine/internal.h"
#include "work/review/conflicts.h"

#define STATE ".local/state/sbx/"
#define RUN "19b0000000000000"
#define DIGEST "8427623070720978a041ac0c35a1f3736a67c9f5edd39d3dadde99bf7d8844f3"
#define NEW_DIGEST "00000000000000000000000000000000000000000000000000000000000000ff"

const struct command *const commands[] = { NULL };

/* What `sbx COMMAND RUN --OPTION --all` prints. The caller frees it. */
static char *output_of(const struct command *command, const char *option)
{
	struct given_option given[] = { { option, "" }, { "all", "" } };
	struct invocation invocation = { command, .options = { given, ARRAY_LEN(given) },
		                         .operands = (char *[]){ (char[]){ RUN }, NULL } };
	FILE *real = stdout;
	char *text = NULL;
	size_t len = 0;

	stdout = open_memstream(&text, &len);
	REQUIRE(command->main(&invocation) == 0 && fclose(stdout) == 0);
	stdout = real;
	/* JSON leaves DEL as it is, and terminals pass over it. */
	REQUIRE(is_inert(text, len) || (streq(option, "json") && strchr(text, '\x7f')));
	return text;
}

static size_t count_lines(const char *text)
{
	size_t count = 0;

	for (; *text; text++)
		count += *text == '\n';
	return count;
}

/* No record can steer the terminal or pass for two, and --json gives back what was stored. */
static void receipt(char *text, size_t len)
{
	auto_receipt_reader struct receipt_reader run = { 0 };
	size_t records = 0;

	put_file(STATE RECEIPTS_DIR "/" RUN ".jsonl", text, len);
	/* It stays open, so contain() must leave it alone. */
	fcntl(receipts_dir(false), F_SETFD, 0);
	if (!receipt_reader_open(&run, RUN))
		return;

	auto_free char *json = output_of(&log_command, "json");
	char *rest = json;
	for (json_t *record = json_incref(run.start); record; record = receipt_reader_next(&run)) {
		json_auto_t *printed = json_loads(strsep(&rest, "\n"), 0, NULL);

		REQUIRE(json_equal(printed, record));
		json_decref(record);
		records++;
	}
	REQUIRE(rest && !*rest);

	auto_free char *followed = output_of(&log_command, "follow");
	auto_free char *table = output_of(&list_command, "all");
	auto_free char *list = output_of(&list_command, "json");
	json_auto_t *entries = json_loads(list, 0, NULL);
	REQUIRE(count_lines(strstr(followed, "\n\n") + 1) == records);
	REQUIRE(count_lines(table) == 2 && json_array_size(entries) == 1);
	free(output_of(&log_command, "all"));
}

static bool same_text(const char *a, const char *b)
{
	return a && b ? streq(a, b) : a == b;
}

/* A record that is accepted names only absolute paths, and is the same once saved again. */
static void review(char *text, UNUSED size_t len)
{
	put_text(STATE "reviews/group/name/record", text);

	const struct review *first = reviews_load().at;
	if (first->fault)
		return;
	REQUIRE(*first->workspace == '/' && review_save(first));

	const struct review *again = reviews_load().at;
	REQUIRE(!again->fault && again->created == first->created && again->since == first->since &&
	        again->applying == first->applying && again->runs.len == first->runs.len &&
	        again->layers.len == first->layers.len &&
	        again->protected_paths.len == first->protected_paths.len);
	REQUIRE(streq(again->workspace, first->workspace) &&
	        streq(again->command, first->command) &&
	        same_text(again->repository, first->repository));
	vec_each(layer, &first->layers) {
		const struct held_tree *other = &again->layers.at[layer - first->layers.at];

		REQUIRE(*layer->path == '/' && streq(other->path, layer->path) &&
		        streq(other->lower, layer->lower));
	}
	vec_each(protected, &first->protected_paths) {
		const struct protected_path *other =
			&again->protected_paths.at[protected - first->protected_paths.at];

		REQUIRE(*protected->path == '/' && streq(other->path, protected->path) &&
		        same_text(other->glob, protected->glob) &&
		        other->protects == protected->protects);
	}
}

/* -1 if the base is refused, else whether the one changed file is a conflict. */
static int judge(const struct review *held)
{
	struct changes changes = { 0 };
	int decision = -1;

	if (review_changes(held, SCAN_TIDY, NULL, &changes)) {
		const struct change *file =
			changes_find(&changes, path_join(scratch(), "host/file"));

		REQUIRE(changes.count == 1 && file->differs && !changes.unsaved);
		decision = file->conflict;
	}
	changes_free(&changes);
	return decision;
}

/* No base hides a change, and one that has been saved again gives the same verdict. */
static void base(char *text, UNUSED size_t len)
{
	const char *host = path_join(scratch(), "host");
	struct review held = { "name", path_join(scratch(), "held"), host, .since = INT64_MAX };

	vec_push(&held.layers, (struct held_tree){ host, host, path_join(held.dir, "upper") });
	put_text("host/file", "old\n");
	put_text("held/upper/file", "new\n");
	put_text("held/base", text);

	int decision = judge(&held);
	REQUIRE(judge(&held) == decision);
}

/* Only a record that holds all of a digest approves it, and approving one approves no other. */
static void trust(char *text, size_t len)
{
	put_file(xasprintf(STATE "trust/%s", name_for_path("/owner")), text, len);

	struct error error = { 0 };
	bool trusted = trust_check("/owner", DIGEST, &error);
	REQUIRE(!trusted || (skip_prefix(text, "sbx-trust 1\n") && strstr(text, DIGEST)));
	if (!trust_add("/owner", NEW_DIGEST, &error)) {
		REQUIRE(!trusted && error.text);
		return;
	}
	REQUIRE(trust_check("/owner", NEW_DIGEST, &error) &&
	        (trusted || !trust_check("/owner", DIGEST, &error)));
}

static void quarantine(char *text, size_t len)
{
	put_file(STATE "quarantine/" RUN "/run", text, len);

	quarantines runs = quarantine_list();
	vec_each(run, &runs)
		REQUIRE(streq(text, run->reason ? xasprintf(HEADER_REPLACED "%s\n%s\n%s",
		                                            run->reason, run->name, run->workspace)
		                                : xasprintf(HEADER_TAKEN "%s\n%s", run->name,
		                                            run->workspace)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct fuzz_case cases[] = {
		{ "receipt", receipt },
		{ "review", review, true },
		{ "base", base, true },
		{ "trust", trust, true },
		{ "quarantine", quarantine, true },
		{ 0 },
	};

	return run_case(cases, data, size);
}
