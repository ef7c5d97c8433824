/* Which held changes need --include-protected. */
#pragma once

#include "policy.h"
#include "work/review/changes.h"

/* Add to the review what this run's policy protects, since `apply` has no policy. */
void record_protection(struct review *review, const struct policy *policy);
/* What is on record, for is_protected(). It borrows from the review. */
struct protection review_protection(const struct review *review);
