# Completion for plinth in bash. Load it with: source <(plinth completion bash)
_plinth() {
  local words line
  # COMP_WORDS is split at "=" and ":" too, so the line is read afresh.
  read -ra words <<<"${COMP_LINE:0:COMP_POINT}"
  [[ ${COMP_LINE:COMP_POINT-1:1} == " " ]] && words+=("")
  COMPREPLY=()
  while IFS= read -r line; do
    case $line in
    :0) compopt -o default 2>/dev/null ;;
    :*) ;;
    *) COMPREPLY+=("$line") ;;
    esac
  done < <("${words[0]}" __complete -- "${words[@]:1}" 2>/dev/null)
}
complete -F _plinth plinth
