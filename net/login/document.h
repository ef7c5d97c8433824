/* A login within the JSON of a credential file. No I/O. */
#pragma once

#include "net/wire/oauth.h"

/* An object, or NULL. An empty text is an empty object. */
json_t *document_parse(const struct buf *text);
/* The value of a dotted field, or NULL. A part "*" is an object's first member. */
json_t *field_get(json_t *document, const char *field);
/* Apply FIELD=TEXT. False if the field has a value already, which stays. */
bool document_set_default(json_t *document, const char *line);
/* Whether the field of such a line has its value. */
bool document_has(json_t *document, const char *line);

/* False unless the document holds this login, with real tokens. */
bool document_read(json_t *document, const struct login *login, struct tokens *tokens);
/* Put in the tokens of a reply. Those that it lacks stay as they were. */
void document_update(json_t *document, const struct login *login, const struct tokens *tokens,
                     int64_t now);
/* A member that no login with this file accounts for, if the document holds no login; or NULL. */
const char *document_unknown_member(json_t *document, const logins *all, const char *inside);
/*
 * Whether a member at the top holds a token where the file's other entries hold theirs, though no
 * section brings it in. Only a file with sections for several entries has such members.
 */
bool document_strands(json_t *document, const char *member, const logins *all, const char *inside);

struct generation generation_of(const struct tokens *tokens);
/* Give `inside` the login of `source`, with stand-ins. If that is NULL, take stand-ins out. */
void document_show(json_t *inside, const struct login *login, json_t *source);
/* Copy the fields that are no secret. */
void document_copy_kept(json_t *to, const struct login *login, json_t *from);
/* Copy those and the tokens. */
void document_copy_login(json_t *to, const struct login *login, json_t *from);
/* The reply of a token endpoint that gives the login of `source`, with stand-ins. */
json_t *document_reply(json_t *source, const struct login *login, int64_t now);
