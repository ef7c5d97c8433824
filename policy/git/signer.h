/* How git outside would sign, by the user's own config alone: never the repository's. */
#pragma once

#include "git/signable.h"
#include "policy.h"

struct signer {
	const char *format;      /* "openpgp", "x509" or "ssh" */
	const char *program;     /* an absolute path */
	const char *key;         /* an id; for ssh a path or a public key, or NULL for the next */
	const char *key_command; /* gpg.ssh.defaultKeyCommand */
	const char *name;        /* NULL if the user has set none */
	const char *email;
	const char *problem; /* if set, nothing can be signed; it names the cause and the fix */
};

/* The user's gpg.format. It needs no view. */
const char *signer_format(const struct policy *policy);
/* The user's user.signingKey, unchecked; or NULL. */
const struct git_setting *signer_key_setting(const struct policy *policy);
/* For use inside: what git would run for `format`, by all of its config. NULL if it is unknown. */
const char *signer_program_inside(const struct policy *policy, const char *format);
/* With the view made. The strings live until exit. */
struct signer signer_find(const struct policy *policy);
/* The public key, if an ssh signing key is written out; NULL if it is a path. */
const char *signer_literal_key(const char *key);
/* NULL if the user is its committer or tagger, else the reason. The caller frees it. */
char *signer_check_identity(const struct signer *signer, const struct signable *object);
