# fish completion for @PROGRAM@, which is asked what may come next.

function __sbx_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l answer ($words[1] --complete $words[2..] "$current" 2>/dev/null)
    set -l head (string match -r -- '.*=' "$current")
    set -l tail (string replace -r -- '.*=' '' "$current")

    string join \n -- $answer[2..]
    switch "$answer[1]"
        case files
            string join \n -- "$head"(__fish_complete_path "$tail")
        case directories
            string join \n -- "$head"(__fish_complete_directories "$tail")
        case 'command *'
            set -l start (math 1 + (string split ' ' $answer[1])[2])
            if test -n "$current" -o (count $answer) = 1
                complete -C (string join ' ' -- (string escape -- $words[$start..]) "$current")
            end
    end
end

complete -c @PROGRAM@ -f -a '(__sbx_complete)'
