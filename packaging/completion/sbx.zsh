#compdef @PROGRAM@
# zsh completion for @PROGRAM@, which is asked what may come next.

local -a answer whole open
local line start result=1

answer=("${(@f)$(${(Q)words[1]/#\~\//$HOME/} --complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")
for line in $answer[2,-1]; do
	if [[ ${line%%$'\t'*} == *= ]]; then
		open+=(${line/$'\t'/:})
	else
		whole+=(${line/$'\t'/:})
	fi
done
_describe @PROGRAM@ whole -- open -S '' && result=0

case $answer[1] in
files) compset -P '*='; _files && result=0 ;;
directories) compset -P '*='; _files -/ && result=0 ;;
command\ *)
	start=${answer[1]#* }
	if [[ -n $PREFIX || $#answer == 1 ]]; then
		shift $start words
		((CURRENT -= start))
		_normal && result=0
	fi
	;;
esac
return result
