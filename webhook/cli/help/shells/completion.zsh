#compdef gpu-admission
# zsh completion for gpu-admission. Load it, after compinit, with: eval "$(gpu-admission completion zsh)"
_gpu-admission() {
    local -a lines offers
    lines=("${(@f)$(gpu-admission __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)}")
    if [[ $lines[-1] == :0 ]]; then
        compset -P '--[^=]#='
        _files
    else
        offers=("${(@)${(@)lines[1,-2]//:/\\:}//$'\t'/:}")
        _describe gpu-admission offers
    fi
}
if [[ $funcstack[1] == _gpu-admission ]]; then  # loaded from a file on $fpath
    _gpu-admission "$@"
else
    compdef _gpu-admission gpu-admission
fi
