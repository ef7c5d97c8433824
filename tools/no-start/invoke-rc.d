#!/bin/sh
# Debian's packages start their servers through invoke-rc.d and deb-systemd-invoke, which they find on
# PATH. For one call of apt, ./bootstrap puts this folder first there. A policy-rc.d would do the same
# for the whole host, and would stay if the script were killed.
for word; do
	case $word in
	start | restart)
		echo "bootstrap: not running: ${0##*/} $*" >&2
		exit 0
		;;
	esac
done
# Anything else, such as 'status' or 'stop', goes to the real one.
IFS=:
for dir in $PATH; do
	[ "$dir" = "${0%/*}" ] || [ ! -x "$dir/${0##*/}" ] || exec "$dir/${0##*/}" "$@"
done
exit 127
