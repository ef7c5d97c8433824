/*
 * The questions that a run has put to its owner with `sbx ask`. Queueing one grants nothing: the
 * answer comes through the monitor's requests, which no sandbox can reach.
 *
 *	{questions: true}    then {event: "ask", id, text, asked, target, reason, remark, problem}
 *for each open question, and {event: "asked", id, answer} when it closes {decide: ID, answer: "no"
 *| "run" | "time" | "always", ms, target}
 */
#pragma once

#include "run/ask/wire.h"
#include "run/run.h"

extern const struct run_feature ask_feature;

/* Register the owner's requests. */
void questions_begin(struct run *run);
/* Answer the question at once, or queue it. This takes `asker`, the pipe for its replies. */
void questions_add(int asker, const struct ask_question *asked);
/* The run has ended. */
void questions_end(void);
/* Send one reply; see wire.h. */
void asker_reply(int asker, const char *word, const char *text);

/* For any process of the owner's: how many questions of this live run are open. */
size_t questions_waiting(const char *id);
