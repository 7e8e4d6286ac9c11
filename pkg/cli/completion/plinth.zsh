#compdef plinth
# Completion for plinth in zsh. Load it with: source <(plinth completion zsh)
_plinth() {
  local -a lines
  lines=("${(@f)$("${words[1]}" __complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)}")
  if [[ ${lines[-1]} == :0 ]]; then
    _files
  else
    compadd -- "${(@)lines[1,-2]}"
  fi
}
if [[ ${funcstack[1]} == _plinth ]]; then
  _plinth
else
  compdef _plinth plinth
fi
