/* The terminal of `sbx watch`: a queue of questions, of which the first is at the bottom. */
#pragma once

#include "base/json.h"

/* What `answer` gets if the deadline passes or the user leaves. */
#define NO_KEY '\0'

struct prompt {
	void *owner;
	json_t *message; /* with the `id` that the owner knows it by */
	char *context;   /* foreign text, shown above; or NULL */
	char *question;
	char *choices;
	const char *keys;
	int64_t deadline; /* 0 for none */
	void (*answer)(const struct prompt *prompt, char key);
};

/* Take keys from the terminal, and call `leave` for q. False if there is no terminal. */
bool prompt_start(void (*leave)(void));
/* Answer what is still open with NO_KEY, and put the terminal back. */
void prompt_finish(void);

/* The queue takes the texts and the reference to the message. Without a terminal it drops them. */
void prompt_add(struct prompt prompt);
/* Drop an owner's question unanswered; all of them, if `id` is NULL. */
void prompt_withdraw(const void *owner, const json_t *id);

/* Call this before printing a line, and prompt_show() before waiting. */
void prompt_clear(void);
void prompt_show(void);
