/*
 * The outside of signing. A child of the monitor reads one text from the sandbox, has a confined
 * child parse it, and signs it if it is a commit or a tag of the user's.
 */
#include "base/clock.h"
#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "base/remove.h"
#include "base/spawn.h"
#include "host/sign.h"
#include "net/confine_service.h"
#include "run/features.h"
#include "run/sign/sign.h"

#define REASON_MAX 1024

/* For the monitor. All zero if the caller left before anything was decided. */
struct report {
	bool parsed, is_signed;
	bool failed; /* the reason lies with the key or its program, not with the text */
	struct signable object;
	char reason[REASON_MAX];
	struct sign_failure failure;
};

/* The monitor's. Each child reads them as they were when it was made. */
static struct {
	int64_t period_ends;
	unsigned signatures; /* in that period */
	unsigned unsigned_count;
	char last_reason[REASON_MAX];
	struct sign_failure last_failure;
} self;

static int refuse(struct report *report, const char *reason)
{
	snprintf(report->reason, sizeof(report->reason), "%s", reason);
	say("not signed: %s", reason);
	return 1;
}

/* Like signable_parse(). */
static const char *parse_confined(const struct buf *text, struct signable *object)
{
	struct answer {
		struct signable object;
		char reason[SIGNABLE_FIELD_MAX];
	} *shared = shared_alloc(sizeof(*shared));
	static struct answer answer;
	int status;

	if (fork_and_wait(&status)) {
		confine_parser("sbx-signable", STDOUT_FILENO);

		const char *reason = signable_parse(text->data, text->len, &shared->object);
		snprintf(shared->reason, sizeof(shared->reason), "%s", reason ?: "");
		_exit(0);
	}
	answer = *shared;
	shared_free(shared);
	if (status != 0)
		return "its parser did not finish";
	*object = answer.object;
	object->name[SIGNABLE_FIELD_MAX - 1] = object->email[SIGNABLE_FIELD_MAX - 1] = '\0';
	object->title[SIGNABLE_FIELD_MAX - 1] = object->object[sizeof(object->object) - 1] = '\0';
	answer.reason[SIGNABLE_FIELD_MAX - 1] = '\0';
	return *answer.reason ? answer.reason : NULL;
}

static char *drafts_of(const struct run *run)
{
	return xasprintf("signing/%s", run->id);
}

static int serve(const struct run *run, void *shared)
{
	struct report *report = shared;
	auto_buf struct buf text = { 0 };
	auto_buf struct buf signature = { 0 };
	/* Found anew each time, since a grant may have let the sandbox write more. */
	struct signer signer = signer_find(run->policy);

	if (!read_all(STDIN_FILENO, SIGNABLE_SIZE_MAX, &text))
		return refuse(report, errno == EFBIG ? "it is larger than 1 MiB" : strerror(errno));
	if (signer.problem)
		return refuse(report, signer.problem);

	const char *malformed = parse_confined(&text, &report->object);
	if (malformed)
		return refuse(report, malformed);
	report->parsed = true;

	auto_free char *reason = signer_check_identity(&signer, &report->object);
	if (!reason && self.signatures >= SIGNATURES_MAX && now_ms() < self.period_ends)
		reason = xasprintf("a run gets %d signatures in %d minutes; wait, and try again",
		                   SIGNATURES_MAX, SIGNATURES_PERIOD_MINUTES);
	if (reason)
		return refuse(report, reason);

	auto_free char *drafts = drafts_of(run);
	if (!host_sign(run->policy, &signer, drafts, &text, &signature, &report->failure)) {
		report->failed = true;
		return refuse(report, report->failure.reason);
	}
	/* Noted first, so that a caller who leaves early gets no signature off the record. */
	report->is_signed = true;
	return !write_all(STDOUT_FILENO, signature.data, signature.len);
}

static void count_signature(void)
{
	if (now_ms() >= self.period_ends) {
		self.period_ends = now_ms() + (int64_t)SIGNATURES_PERIOD_MINUTES * 60 * 1000;
		self.signatures = 0;
	}
	self.signatures++;
}

static void served(UNUSED const struct run *run, const void *shared)
{
	const struct report *report = shared;
	const struct signable *object = &report->object;

	if (!report->is_signed && !*report->reason)
		return;

	json_t *fields = json_pack("{s:s}", "verdict",
	                           report->is_signed || report->failed ? "allowed" : "refused");
	if (report->parsed)
		json_object_update_new(fields, json_pack("{s:s, s:o, s:o}", "kind",
		                                         object->is_tag ? "tag" : "commit", "title",
		                                         json_text(object->title), "object",
		                                         json_text(object->object)));
	if (report->is_signed) {
		count_signature();
	} else {
		json_object_set_new(fields, report->failed ? "error" : "why",
		                    json_text(report->reason));
		self.unsigned_count++;
		memcpy(self.last_reason, report->reason, sizeof(self.last_reason));
	}
	if (report->failed)
		self.last_failure = report->failure;
	record_event("sign", fields);
}

/* Git before 2.40 does not print what gpg says, and an agent may keep it to itself. */
void sign_service_finish(const struct run *run)
{
	auto_free char *name = drafts_of(run);
	auto_free char *path = path_join(own_dir_real(DIR_STATE), name);
	auto_free char *parent = path_parent(path);
	auto_close int folder = open_beneath(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0);

	if (folder >= 0)
		remove_tree(folder, path_name(path));
	if (self.unsigned_count == 1)
		say("a signature was not made: %s", self.last_reason);
	else if (self.unsigned_count)
		say("%u signatures were not made, which 'sbx log' lists; the last: %s",
		    self.unsigned_count, self.last_reason);
	if (*self.last_failure.said)
		say("your signing program said: %s", self.last_failure.said);
}

const struct service sign_service = { .name = "sign",
	                              .client = sign_client,
	                              .serve = serve,
	                              .served = served,
	                              .report_size = sizeof(struct report) };
