# bash completion for gpu-admission. Load it with: eval "$(gpu-admission completion bash)"
_gpu_admission() {
    local typed=${COMP_LINE:0:COMP_POINT} line words
    # Not COMP_WORDS, which splits --output=json in three. Without -r, read undoes backslashes.
    read -a words <<<"$typed"
    [[ $typed == *[^\\]" " ]] && words+=("")
    # bash replaces only $2, the end of the word.
    local word=${words[${#words[@]}-1]}
    local kept=${word%"$2"}
    COMPREPLY=()
    while IFS= read -r line; do
        case $line in
            :0) ;;
            :*) compopt +o default 2>/dev/null ;;
            *) line=${line%%$'\t'*}; COMPREPLY+=("${line#"$kept"}") ;;
        esac
    done < <(gpu-admission __complete "${words[@]:1}" 2>/dev/null)
}
complete -o default -F _gpu_admission gpu-admission
