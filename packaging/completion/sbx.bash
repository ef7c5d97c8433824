# bash completion for @PROGRAM@, which is asked what may come next.

_sbx_complete() {
	local line=${COMP_LINE:0:COMP_POINT} words=() starts=() answer i head

	# bash splits words at "=" and ":" too. Put them together again.
	for ((i = 0; i <= COMP_CWORD; i++)); do
		if [[ $i == 0 || $line == [[:space:]]* ]]; then
			words+=('') starts+=("$i")
		fi
		line=${line#"${line%%[![:space:]]*}"}
		words[-1]+=${line:0:${#COMP_WORDS[i]}}
		line=${line:${#COMP_WORDS[i]}}
	done
	mapfile -t answer < <("${words[0]/#\~\//$HOME/}" --complete "${words[@]:1}" 2>/dev/null)

	COMPREPLY=()
	case ${answer[0]-} in
	files) compopt -o default ;;
	directories) compopt -o dirnames ;;
	command\ *)
		i=${answer[0]#* }
		if ((${#answer[@]} == 1)) && declare -F _command_offset >/dev/null; then
			_command_offset "${starts[i]}"
			return
		elif [[ ${words[-1]} == [!/.~]* ]] && ((i == ${#words[@]} - 1)); then
			mapfile -t COMPREPLY < <(compgen -c -- "${words[-1]}")
		fi
		compopt -o default
		;;
	esac

	# bash replaces only what follows the last "=".
	head=${words[-1]%"${words[-1]##*=}"}
	[[ $COMP_WORDBREAKS == *=* ]] || head=
	for line in "${answer[@]:1}"; do
		line=${line%%$'\t'*}
		COMPREPLY+=("${line#"$head"}")
	done
	[[ ${#COMPREPLY[@]} != 1 || ${COMPREPLY[0]} != *= ]] || compopt -o nospace
}

complete -F _sbx_complete @PROGRAM@
