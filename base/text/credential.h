/* Telling a credential from an ordinary value, by its name and its look. */
#pragma once

#include "base/common.h"

/*
 * Why `value`, as a variable or setting called `name`, seems to hold a credential; or NULL if it
 * does not. The answer completes "it stays out because ...", and quotes nothing of the value.
 *
 * `name` may be "". `prefixes` is how known tokens begin, between spaces, or NULL: the profiles'
 * list is policy->env.token_prefixes. Nothing is copied, so no secret is left in freed memory.
 *
 * This is a guess, which errs towards yes. It cannot see a plain word under a plain name.
 */
const char *credential_in(const char *name, const char *value, const char *prefixes);
/*
 * The same for a whole file of settings, on firmer signs: a telling name, a login, a private key or
 * a known prefix. A random string alone may be a digest.
 */
bool credential_announced(const char *text, const char *prefixes);
