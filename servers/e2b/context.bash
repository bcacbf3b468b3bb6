# shellcheck shell=bash disable=SC2154,SC1090
# One block of a bash context (languages.c sets the three arrays). Each block has a shell of its own,
# which takes up the variables, functions, aliases and folder that the last one left in a file.
__cellkeep_state=${0%/*}/${__cellkeep_given[0]}
__cellkeep_inherited=$(compgen -e)
__cellkeep_displaced=

__cellkeep_keep() {
    local __cellkeep_status=$? __cellkeep_name
    set +aeux
    IFS=$' \t\n'
    eval "$__cellkeep_displaced"
    for __cellkeep_name in $__cellkeep_inherited; do
        [[ -v $__cellkeep_name ]] || echo "unset $__cellkeep_name"
    done
    for __cellkeep_name in $(compgen -v); do
        case $__cellkeep_name in
        __cellkeep_* | BASH* | COMP_* | EPOCH* | DIRSTACK | EUID | FUNCNAME | GROUPS | HISTCMD) ;;
        LINENO | PIPESTATUS | PPID | RANDOM | SECONDS | SHELLOPTS | SHLVL | SRANDOM | UID | _) ;;
        *) declare -p "$__cellkeep_name" ;;
        esac
    done
    # Functions may need these options to be read.
    shopt -p
    declare -f
    alias -p
    umask -p
    shopt -po pipefail
    printf 'cd %q\n' "$PWD"
    return "$__cellkeep_status"
} >"$__cellkeep_state" 2>/dev/null

shopt -s expand_aliases
if [[ -e $__cellkeep_state ]]; then
    source "$__cellkeep_state" 2>/dev/null
    [[ ! -v __cellkeep_is_stale ]] ||
        echo "[cellkeep: the last block's shell ended early; its variables and folder were not kept]" >&2
else
    mkdir -p -- "${__cellkeep_given[1]}" && cd -- "${__cellkeep_given[1]}" || exit
    for __cellkeep_each in "${__cellkeep_lasting[@]}"; do
        export -- "${__cellkeep_each?}" 2>/dev/null
    done
    (__cellkeep_keep)
fi
for __cellkeep_each in "${__cellkeep_passing[@]}"; do
    __cellkeep_name=${__cellkeep_each%%=*}
    [[ $__cellkeep_name =~ ^[A-Za-z_][A-Za-z0-9_]*$ ]] || continue
    __cellkeep_displaced+="unset $__cellkeep_name;"
    [[ ! -v $__cellkeep_name ]] || __cellkeep_displaced+="export $__cellkeep_name=${!__cellkeep_name@Q};"
    export -- "${__cellkeep_each?}"
done
echo __cellkeep_is_stale=1 >>"$__cellkeep_state"
trap __cellkeep_keep EXIT
eval "${__cellkeep_given[2]}"
# The block may have put a trap of its own in the place of that one. This passes its status on.
{ (__cellkeep_keep) && :; } 2>/dev/null
