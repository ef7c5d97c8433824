/* Where one login is kept, and the steps of refreshing it. */
#pragma once

#include "net/login/file.h"
#include "net/login/lock.h"
#include "net/login_messages.h"

/* Each refresh keeps the program outside waiting, and a server may bar an account for a flood. */
#define REFRESHES_MAX 20
#define REFRESHES_MINUTES 5

struct login_store {
	const struct login *login;
	/*
	 * The host's file comes first. sbx's own, which is the common copy of a `shared` file, has
	 * a login that was made inside. The local one is what the sandbox reads and writes.
	 */
	struct login_file host, own, local;
	struct login_file choices; /* the sandbox's settings, if the login has a `choice` */
	/* What a login made inside could be used in place of: a [secret], and other logins. */
	const char *rival;
	VEC(struct login_store *) rivals;
	strings lock_files, lock_folders; /* those of the program outside */

	/* During a refresh or a login. */
	struct login_lock lock;
	struct login_file *target;
	json_t *before; /* its document when the refresh token was given out */

	/* When the last refreshes began, as a ring. */
	int64_t refreshed_at[REFRESHES_MAX];
	size_t refreshes;

	bool awaits_details; /* a login was made, and the program has yet to write its file */
	bool was_shown;      /* the local file has had stand-ins in this run */
	bool was_chosen;     /* the sandbox's settings had the `choice` when the run began */
};

/* The file that holds the login now, or NULL. */
struct login_file *store_find(struct login_store *store, struct tokens *tokens);
/* Returns the outcome, and appends the answer's text. */
enum login_outcome store_answer(struct login_store *store, const struct login_question *question,
                                struct buf *text);
void store_unlock(struct login_store *store);
/* Once the program has saved a new login's stand-ins, keep the other fields that it wrote. */
void store_take_details(struct login_store *store);
/* Bring the local file up to date, with stand-ins. */
void store_show(struct login_store *store);
/* For a login that was made inside, give settings that have not chosen one its `choice`. */
void store_choose(struct login_store *store);
/*
 * At the end of a run: if the program has logged out, which removes only stand-ins, say how to end
 * the login itself, and put its `choice` back. Otherwise NULL. The caller frees it.
 */
char *store_notice_logout(struct login_store *store);
/* If there is no login, and a plain key has been typed inside, keep that as the login. */
void store_adopt_key(struct login_store *store);
