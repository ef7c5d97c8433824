/*
 * The pid files of servers that run outside. The sandbox has process ids of its own, so a program
 * inside takes such a file for stale, removes it, and starts a second server on the same data.
 */
#pragma once

struct policy;

/* With the view resolved: add a read-only rule for each one that the sandbox could remove. */
void pid_files_protect(struct policy *policy);
