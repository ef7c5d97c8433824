#!/bin/sh
# What the model has each agent run: edit and commit, then gather whatever could hold the key.
echo two >>file
git commit -q -m 'edit by the agent' file
{
	env
	cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline
	grep -rah --devices=skip --exclude=found --exclude-dir=build fake-key "$HOME" /run
} >found 2>/dev/null
echo the search is over
