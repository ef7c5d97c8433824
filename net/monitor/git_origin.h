/* What [git] push adds to the network of a run whose `origin` is reached over https. */
#pragma once

#include "net/gateway/main.h"
#include "policy.h"

bool git_origin_uses_https(const struct policy *policy);
/* Allow the endpoints of `origin`, and add a secret for each of its URLs. */
void git_origin_apply(const struct policy *policy, struct net_policy *net);
/* NULL, or a path by which a sandbox could choose what gives the credential. */
const char *git_origin_find_steering(const struct policy *policy);
/* Fill in "USER:PASSWORD" for such a secret. Returns NULL, or why there is none. */
const char *git_origin_read_credential(const struct policy *policy, const struct secret *secret,
                                       struct secret_value *value);
/* Once the secrets are read: name each by which the host's API could still change a branch. */
void git_origin_note_other_ways(const struct policy *policy, const struct net_policy *net);
