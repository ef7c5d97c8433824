/*
 * The queue of questions, and the owner's answers. Runs in the monitor.
 *
 * What a path really is on the host goes to the owner's connection alone. The asker, the receipt
 * and the run's standard error get only what was asked, since the sandbox may read all three.
 * Outside what is granted, the host's files are examined only when an owner follows the questions,
 * since that takes time which the sandbox could measure, and a dead mount delays the monitor.
 */
#include "run/ask/questions.h"

#include <termios.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/escape.h"
#include "base/fd.h"
#include "base/loop.h"
#include "base/path.h"
#include "base/text/redact.h"
#include "run/ask/never.h"
#include "run/grant/grant.h"
#include "run/monitor/requests.h"
#include "state/receipt_read.h"

#define QUESTIONS_MAX 16
#define EXCERPT_MAX 300
/* So many questions may come at once, and after those one in each interval. */
#define BURST 20
#define INTERVAL_MS 6000
/* The least time between two rings of the terminal's bell. */
#define BELL_MS 10000
/* Beside the callers' sockets, so that control_sweep() removes a killed run's. */
#define COUNT_FOLDER "calls"
#define COUNT_SUFFIX ".questions"

struct question {
	json_int_t id; /* 0 in a free slot */
	int asker;     /* the pipe for its replies */
	struct grant_request request;
	char *reason; /* escaped */
	/* As the owner was shown it: what would be granted, or else why nothing can be. */
	struct grant_effect effect;
	char *problem;
};

static struct {
	struct run *run;
	struct question slots[QUESTIONS_MAX];
	json_int_t last_id;
	struct question *answering;  /* while the owner's yes is carried out */
	VEC(struct caller *) owners; /* who follow the questions */
	strings granted_paths;       /* as given and as resolved, expired ones too */
	int64_t booked_until, silent_until;
	char *missed; /* the last that lapsed with no line about it */
} self;

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is the name being declared. */
#define each_question(item)                                                                        \
	for (struct question *item = self.slots; item < self.slots + QUESTIONS_MAX; item++)        \
		if (item->id)
/* NOLINTEND(bugprone-macro-parentheses) */

void asker_reply(int asker, const char *word, const char *text)
{
	auto_buf struct buf reply = { 0 };

	buf_add(&reply, word, strlen(word) + 1);
	buf_add(&reply, text, strlen(text) + 1);
	write_all(asker, reply.data, reply.len);
}

static size_t questions_open(void)
{
	size_t count = 0;

	each_question(question)
		count++;
	return count;
}

/* For `sbx list`, which so need not call each monitor. */
static void publish_count(void)
{
	auto_close int dir = own_dir_try(DIR_STATE, COUNT_FOLDER);
	auto_free char *name = xasprintf("%s" COUNT_SUFFIX, self.run->id);
	auto_free char *count = xasprintf("%zu\n", questions_open());

	if (questions_open())
		replace_file(dir, name, count, strlen(count), 0600);
	else
		unlinkat(dir, name, 0);
}

size_t questions_waiting(const char *id)
{
	auto_free char *path =
		xasprintf("%s/" COUNT_FOLDER "/%s" COUNT_SUFFIX, own_dir_real(DIR_STATE), id);
	auto_buf struct buf count = { 0 };

	return read_file(AT_FDCWD, path, 16, &count) ? strtoul(buf_str(&count), NULL, 10) : 0;
}

/* NULL stays NULL. The caller frees it. */
static char *escaped(const char *text)
{
	struct buf out = { 0 };

	if (!text)
		return NULL;
	escape_text(&out, text, strlen(text));
	return buf_take(&out);
}

static void set_escaped(json_t *object, const char *name, const char *text)
{
	auto_free char *inert = escaped(text);

	if (inert)
		json_object_set_new(object, name, json_text(inert));
}

static void describe(struct question *question)
{
	struct error error = { 0 };

	grant_effect_free(&question->effect);
	if (!grant_describe(self.run, &question->request, &question->effect, &error))
		grant_effect_free(&question->effect);
	free(question->problem);
	question->problem = error.text;
}

/* What it would grant, to follow "asks to". With a problem, that is only what was asked. */
static char *subject_of(const struct question *question)
{
	if (question->effect.text)
		return xstrdup(question->effect.text);
	return xasprintf("%s %s", grant_names[question->request.kind].flag,
	                 question->request.value);
}

/* A watcher that has stalled calls again, and then hears of all that are open. */
static void send_to(struct caller *owner, const json_t *message)
{
	if (!caller_send(owner, message))
		caller_hang_up(owner);
}

/* With at most `limit` bytes of what was asked. */
static json_t *message_of(const struct question *question, size_t limit)
{
	json_t *message = json_pack("{s:s, s:I, s:o, s:o}", "event", "ask", "id", question->id,
	                            "target", json_text(question->effect.target), "reason",
	                            json_text(question->reason));
	auto_free char *asked = grant_request_words(&question->request);
	auto_free char *subject = subject_of(question);

	asked[strnlen(asked, limit)] = subject[strnlen(subject, limit)] = '\0';
	set_escaped(message, "asked", asked);
	set_escaped(message, "text", subject);
	set_escaped(message, "remark", question->effect.remark);
	set_escaped(message, "problem", question->problem);
	return message;
}

/* Escaping can make a path outgrow a message. What is not shown whole cannot get a yes. */
static void show_to(struct caller *owner, struct question *question)
{
	if (!question->effect.target && !question->problem)
		describe(question);

	json_auto_t *message = message_of(question, CONTROL_MESSAGE_MAX);
	if (json_dumpb(message, NULL, 0, JSON_COMPACT) > CONTROL_MESSAGE_MAX) {
		grant_effect_free(&question->effect);
		free(question->problem);
		question->problem = xstrdup("it is too long to show");
		json_decref(message);
		message = message_of(question, EXCERPT_MAX);
	}
	send_to(owner, message);
}

/* A rule may be a URL, and so hold a credential. The caller frees it. */
static char *asked_words(const struct question *question)
{
	auto_free char *words = grant_request_words(&question->request);

	return redact(words, &(strings){ 0 });
}

static json_t *record_of(const struct question *question)
{
	auto_free char *words = asked_words(question);

	return json_pack("{s:I, s:o}", "id", question->id, "asked", json_text(words));
}

/* Give it a new id, so that no answer to what was shown before counts. */
static void put_to_owner(struct question *question)
{
	auto_free char *reason = redact(question->reason, &(strings){ 0 });

	question->id = ++self.last_id;

	json_t *record = record_of(question);
	if (*reason)
		json_object_set_new(record, "reason", json_text(reason));
	receipt_add("ask", record);
	vec_each(owner, &self.owners)
		show_to(*owner, question);
}

static void report_answer(const struct question *question, const char *answer)
{
	json_auto_t *message = json_pack("{s:s, s:I, s:s}", "event", "asked", "id", question->id,
	                                 "answer", answer);
	json_t *record = record_of(question);

	json_object_set_new(record, "answer", json_string(answer));
	receipt_add("answer", record);
	vec_each(owner, &self.owners)
		send_to(*owner, message);
}

static void forget(struct question *question)
{
	close(question->asker);
	free((char *)question->request.value);
	free(question->reason);
	free(question->problem);
	grant_effect_free(&question->effect);
	*question = (struct question){ 0 };
}

/* `granted` is NULL for a refusal. */
static void settle(struct question *question, const char *answer,
                   const struct grant_effect *granted)
{
	report_answer(question, answer);
	asker_reply(question->asker, granted ? "granted" : "refused", granted ? granted->text : "");
	loop_unwatch(question->asker);
	forget(question);
	publish_count();
}

/* A line would garble a program that has the terminal in raw mode. */
static bool is_full_screen(void)
{
	struct termios mode;

	return tcgetattr(user_stderr, &mode) == 0 && !(mode.c_lflag & ICANON);
}

/* The asker has closed its pipe. */
static void on_withdrawn(void *data)
{
	if (is_full_screen()) {
		free(self.missed);
		self.missed = asked_words(data);
	}
	settle(data, "unanswered", NULL);
}

/*
 * In a full-screen program: a desktop notification (OSC 9), which other terminals ignore, and the
 * bell. Neither moves the cursor, and neither holds any text of the sandbox's.
 */
static void alert_owner(const struct question *question)
{
	auto_free char *words = asked_words(question);

	if (!is_full_screen()) {
		say("the command asks for %.300s; to answer, run outside: sbx watch %s", words,
		    self.run->id);
	} else if (now_ms() >= self.silent_until) {
		self.silent_until = now_ms() + BELL_MS;
		dprintf(STDERR_FILENO, "\033]9;sbx: a question waits; run sbx watch %s\a\a",
		        self.run->id);
	}
}

static bool within_rate(void)
{
	int64_t now = now_ms(), from = self.booked_until > now ? self.booked_until : now;

	if (from - now > (int64_t)(BURST - 1) * INTERVAL_MS)
		return false;
	self.booked_until = from + INTERVAL_MS;
	return true;
}

static bool is_under_a_grant(const char *path)
{
	vec_each(granted, &self.granted_paths)
		if (path_below(*granted, path))
			return true;
	return false;
}

/*
 * Reply now, if nobody need be asked. A path that is missing or unsafe waits like any other, and so
 * does one that leads through a symlink to what is allowed: a quick reply would tell them apart.
 */
static bool reply_at_once(struct question *question)
{
	const struct grant_request *request = &question->request;
	bool is_path = ask_is_path(request);
	auto_free char *never = is_path ? never_granted(self.run->policy, request) : NULL;

	if (!never && (!is_path || is_under_a_grant(request->value)))
		describe(question);
	if (never || (question->problem && !is_path))
		asker_reply(question->asker, "error", never ? never : question->problem);
	else if (question->effect.already &&
	         (!is_path || is_under_a_grant(question->effect.target)))
		asker_reply(question->asker, "granted", question->effect.text);
	else if (!within_rate())
		asker_reply(question->asker, "error", "the run has asked too often; wait a minute");
	else
		return false;
	return true;
}

void questions_add(int asker, const struct ask_question *asked)
{
	struct question *question = self.slots;

	if (questions_open() == QUESTIONS_MAX) {
		asker_reply(asker, "error", "too many questions are open; wait for their answers");
		close(asker);
		return;
	}
	while (question->id)
		question++;
	*question = (struct question){
		.asker = asker,
		.request = { .kind = asked->request.kind, .value = xstrdup(asked->request.value) },
		.reason = escaped(asked->reason),
	};
	if (reply_at_once(question)) {
		forget(question);
		return;
	}
	put_to_owner(question);
	publish_count();
	alert_owner(question);
	loop_watch(asker, on_withdrawn, question);
	asker_reply(asker, "queued", self.run->id);
}

static void settle_if_covered(struct question *question)
{
	const struct grant_request *request = &question->request;
	const char *shown = question->effect.target;
	auto_grant_effect struct grant_effect now = { 0 };
	struct error error = { 0 };
	bool is_path = ask_is_path(request);

	if (is_path && !is_under_a_grant(request->value) && !(shown && is_under_a_grant(shown)))
		return;
	if (grant_describe(self.run, request, &now, &error) && now.already &&
	    (!is_path || is_under_a_grant(now.target)))
		settle(question, "granted", &now);
	free(error.text);
}

/* A grant answers each question that it covers. */
static void on_grant(const struct grant_request *request, const struct grant_effect *given)
{
	if (ask_is_path(request)) {
		vec_push(&self.granted_paths, xstrdup(request->value));
		vec_push(&self.granted_paths, xstrdup(given->target));
	}
	if (self.answering)
		settle(self.answering,
		       request->always ? "always"
		       : request->ms   ? "time"
		                       : "run",
		       given);
	each_question(question)
		settle_if_covered(question);
}

/* Whether the owner's yes is to what would be granted now. If that has changed, ask again. */
static bool still_means(struct question *question, const json_t *shown)
{
	auto_free char *before = question->effect.target ? xstrdup(question->effect.target) : NULL;

	describe(question);

	json_auto_t *now = json_text(question->effect.target);
	if (question->problem ||
	    (before && streq(before, question->effect.target) && json_equal(now, (json_t *)shown)))
		return true;
	report_answer(question, "changed");
	put_to_owner(question);
	return false;
}

/* If this succeeds, on_grant() settles the question. */
static void grant(struct caller *owner, struct question *question, bool always, int64_t ms)
{
	auto_free char *value = xstrdup(question->request.value);
	auto_free char *target = question->problem ? NULL : xstrdup(question->effect.target);
	const struct grant_request request = { .kind = question->request.kind,
		                               .value = value,
		                               .ms = ms,
		                               .always = always,
		                               .expected = target };
	auto_grant_effect struct grant_effect effect = { 0 };
	struct error error = { 0 };

	self.answering = question;
	if (!question->problem && grant_apply(self.run, &request, &effect, &error))
		caller_reply_with(owner,
		                  json_pack("{s:o, s:o}", "text", json_text(effect.text), "remark",
		                            json_text(effect.remark)),
		                  NULL);
	else
		caller_reply(owner, error.text ? error.text : question->problem);
	self.answering = NULL;
	if (question->id)
		settle(question, "failed", NULL);
	free(error.text);
}

static void on_decide(struct caller *owner, const json_t *message, UNUSED struct control_fds *fds)
{
	const char *answer = receipt_text(message, "answer");
	int64_t ms = json_integer_value(json_object_get(message, "ms"));
	struct question *question = NULL;

	each_question(each)
		if (each->id == json_integer_value(json_object_get(message, "decide")))
			question = each;
	if (!question) {
		caller_reply(owner, "that question is closed");
	} else if (streq(answer, "no")) {
		caller_reply(owner, NULL);
		settle(question, "no", NULL);
	} else if (!streq(answer, "run") && !streq(answer, "always") &&
	           !(streq(answer, "time") && ms > 0)) {
		caller_reply(owner, "the answer is not no, run, always, or a time");
	} else if (!still_means(question, json_object_get(message, "target"))) {
		caller_reply(owner, "it now leads elsewhere than was shown, so it is asked again");
	} else {
		grant(owner, question, streq(answer, "always"), streq(answer, "time") ? ms : 0);
	}
}

static void on_owner_gone(struct caller *owner, UNUSED void *data)
{
	vec_each(each, &self.owners)
		if (*each == owner)
			*each = self.owners.at[--self.owners.len];
}

static void on_follow(struct caller *owner, UNUSED const json_t *message,
                      UNUSED struct control_fds *fds)
{
	caller_reply(owner, NULL);
	vec_each(each, &self.owners)
		if (*each == owner)
			return;
	vec_push(&self.owners, owner);
	caller_on_gone(owner, on_owner_gone, NULL);
	each_question(question)
		show_to(owner, question);
}

void questions_begin(struct run *run)
{
	self.run = run;
	request_register("questions", on_follow);
	request_register("decide", on_decide);
	grants_subscribe(on_grant);
}

void questions_end(void)
{
	each_question(question)
		settle(question, "unanswered", NULL);
	if (self.missed)
		note("nobody answered when the command asked for %.300s; 'sbx watch --all' shows "
		     "such questions as they come",
		     self.missed);
}
