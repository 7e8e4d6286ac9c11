# Completion for plinth in fish. Load it with: plinth completion fish | source
function __plinth_complete
    set -l words (commandline -opc)
    set -l program $words[1]
    set -e words[1]
    set -l current (commandline -ct)
    set -l lines ($program __complete -- $words "$current" 2>/dev/null)
    if test "$lines[-1]" = :0
        __fish_complete_path "$current"
    else
        string match -v -- ':*' $lines
    end
end
complete -c plinth -f -a '(__plinth_complete)'
