# fish completion for gpu-admission. Load it with: gpu-admission completion fish | source
function __gpu_admission_complete
    set -l words (commandline -opc)
    set -l word (commandline -ct)
    set -l lines (gpu-admission __complete $words[2..] "$word" 2>/dev/null)
    if test "$lines[-1]" = :0
        __fish_complete_path (string replace -r -- '^--[^=]*=' '' "$word") |
            string replace -r -- '^' (string match -r -- '^--[^=]*=' "$word"; or echo)
    else
        string match -v -- ':*' $lines
    end
end
complete -c gpu-admission -f -a '(__gpu_admission_complete)'
