/* The bodies that must be read before origin's credential goes with them. */
#pragma once

#include "net/gateway/checks/body_check.h"

extern const struct body_check push_check, lfs_check;
