/* The check of requests to a URL that has GraphQL rules. */
#pragma once

#include "net/gateway/checks/body_check.h"

extern const struct body_check graphql_check;
