# shellcheck shell=bash
# Bash completion for gpushim.

_gpushim_offer() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "$current")
}

_gpushim_offer_paths() {
    compopt -o filenames 2>/dev/null
    _gpushim_offer "$1"
}

# _gpushim_value FLAG
_gpushim_value() {
    local placeholder suggestions
    read -r placeholder suggestions <<<"${values[$1]}"
    _gpushim_offer -W "$suggestions"
    case $placeholder in
    FILE | PATH) _gpushim_offer_paths -f ;;
    FOLDER) _gpushim_offer_paths -d ;;
    NAMES) _gpushim_offer -c ;;
    esac
}

# _gpushim_job INDEX: the job's own command starts at that word.
_gpushim_job() {
    if declare -F _command_offset >/dev/null; then
        _command_offset "$1"
    elif (($1 == COMP_CWORD)); then
        _gpushim_offer -c
    else
        _gpushim_offer_paths -f
    fi
}

# Bash parts words at = and :, so `--limit=0=6G` arrives as five. Moves $last to the end of one.
_gpushim_to_end_of_word() {
    while [[ ${COMP_WORDS[last + 1]:-} == [=:] ]]; do
        ((last += 2))
    done
}

_gpushim_flags_then_job() {
    local index last word
    for ((index = 2; index < COMP_CWORD; index = last + 1)); do
        word=${COMP_WORDS[index]} last=$index
        [[ $word == -?* && $word != -- ]] || break
        [[ ${values[$word]:-} ]] || continue
        case ${values[$word]%% *}:${COMP_WORDS[index + 1]} in
        *:=) ;;
        'on|off': | 'on|off':o | 'on|off':on | 'on|off':of | 'on|off':off) ((last++)) ;;
        'on|off':*) ;; # a switch may stand alone
        *) ((last++)) ;;
        esac
        _gpushim_to_end_of_word
        if ((last >= COMP_CWORD)); then
            [[ $current != = ]] || current=
            _gpushim_value "$word"
            return
        fi
    done
    if ((index == COMP_CWORD)) && [[ $current == -* || $command == config ]]; then
        _gpushim_offer -W "${!values[*]} ${flags_of[$command]}"
    elif [[ $command == run ]]; then
        [[ ${COMP_WORDS[index]} != -- ]] || ((index++))
        _gpushim_job "$index"
    fi
}

_gpushim() {
    local current=${COMP_WORDS[COMP_CWORD]} command=${COMP_WORDS[1]}
    local -A flags_of=(
        # @completion-commands@
    )
    # Each flag of run and config: its placeholder, and then the words that it takes.
    local -A values=(
        # @completion-flags@
    )
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        _gpushim_offer -W "${!flags_of[*]} --help --version"
    elif [[ $command == run || $command == config ]]; then
        _gpushim_flags_then_job
    elif [[ $current == -* ]]; then
        _gpushim_offer -W "${flags_of[$command]:-}"
    else
        _gpushim_offer_paths -f
    fi
}

complete -F _gpushim gpushim
