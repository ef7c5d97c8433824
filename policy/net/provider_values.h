/*
 * What the value of a provider's setting means. A copy of the settings and the run's secrets are
 * made at different times, and both ask here, so that they agree on each stand-in.
 */
#pragma once

#include "policy/net/provider.h"

#define STAND_IN_PREFIX "sbx-stand-in-for-"

/* Whether the value is empty, or a way to say no. */
bool value_is_false(const char *value);
/* Whether a URL or a switch with this value leaves the program at its default provider. */
bool value_changes_nothing(const struct selector *selector, const char *value);
/* By its look, or by a login or a query in a URL. */
bool value_may_hold_credential(const struct policy *policy, const char *value);
/* The variable in the {env:NAME}, ${NAME} or $NAME that starts `value`, or NULL. */
char *value_reference(const char *value, const char **rest);
/* Of the first header in a list, which ends with its line or at a comma before the next "Name:". */
size_t header_length(const char *text);
/* If the command only echoes one word, where that starts; else 0. */
size_t echoed_word(const char *command, size_t *len);
/* The part of a header's value that must stay outside, after any "Bearer "; or NULL. */
const char *header_secret(const struct policy *policy, const char *header, const char *value);

/* The stand-in for the secret of this name. The caller frees it. */
char *stand_in_for(const char *name);
/* The text that the selector's first "*" matches in `id`; empty if none. The caller frees it. */
char *selector_instance(const struct selector *selector, const char *id);
/* The provider's name for the settings in this file on the host, or NULL. */
const struct tool_settings *provider_settings_at(const struct policy *policy, const char *path);
/*
 * What a copy of those settings holds in place of `value`: NULL if the setting is none of a
 * provider's business, and an empty text if it is left out. The caller frees it.
 */
char *provider_copy_value(const struct policy *policy, const struct tool_settings *tool,
                          const char *name, const char *value);
/* If that setting is a program that prints a key, the key beside it for its arguments; or NULL. */
const char *provider_arguments_key(const struct policy *policy, const struct tool_settings *tool,
                                   const char *name);
