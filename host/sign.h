/* Running the user's signing program outside, as git would, with nobody to answer a prompt. */
#pragma once

#include "policy/git/signer.h"

#define SIGNATURE_SIZE_MAX (64 << 10)

struct sign_failure {
	const char *reason; /* a constant, with the fix */
	char said[256];     /* the program's own words, which are not for the sandbox */
};

/*
 * Append the signature of `payload`, which the caller has checked. It blocks for up to a minute
 * for each program, so call it in a child that has no terminal. `drafts` is a folder for its
 * files, below sbx's state.
 */
bool host_sign(const struct policy *policy, const struct signer *signer, const char *drafts,
               const struct buf *payload, struct buf *signature, struct sign_failure *failure);
