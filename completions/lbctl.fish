# Completion for lbctl, from `lbctl completion fish`.
function __lbctl_complete
    set -l line (commandline -cp | string collect)
    for reply in (env COMP_WORDS="$line" _LBCTL_COMPLETE=fish_complete lbctl 2>/dev/null)
        string replace -rf -- '^plain,' '' $reply
        or test -z "$reply"
        or __fish_complete_path (commandline -ct | string replace -r -- '^--[^=]*=' '')
    end
end
complete --command lbctl --no-files --keep-order --arguments '(__lbctl_complete)'
