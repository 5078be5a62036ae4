# Completion for lbctl, from `lbctl completion bash`.
_lbctl() {
    local kind word
    COMPREPLY=()
    while IFS=, read -r kind word; do
        case $kind in
            plain) COMPREPLY+=("$word") ;;
            file | dir) compopt -o default 2>/dev/null ;;
        esac
    done < <(COMP_WORDS=${COMP_LINE:0:COMP_POINT} COMP_CWORD=$2 LBCTL_COMP_TYPE=$COMP_TYPE \
        _LBCTL_COMPLETE=bash_complete lbctl 2>/dev/null)
    return 0
}
complete -o nosort -F _lbctl lbctl 2>/dev/null || complete -F _lbctl lbctl
