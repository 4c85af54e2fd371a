# shellcheck shell=bash
# Bash completion for Hone's tools. Installation appends each tool's words to this file.

# By tool, or by a tool and an option that narrows them, such as 'nnet-init --kind=policy'.
declare -gA _hone_words

_hone() {
  local tool=${1##*/} before=${COMP_LINE:0:COMP_POINT} word words candidates
  local typed=${before##*[[:space:]]}
  COMPREPLY=()
  [[ $typed == -* && $typed == *"$2" ]] || return 0

  candidates=${_hone_words[$tool]-}
  read -ra words <<<"$COMP_LINE"
  for word in "${words[@]}"; do candidates=${_hone_words["$tool $word"]-$candidates}; done

  # Values are offered only after the =. Bash replaces just $2, the end of the typed word.
  read -ra words <<<"$candidates"
  for word in "${words[@]}"; do
    [[ $word == "$typed"* ]] || continue
    [[ $typed == *=* && $word == *=?* || $typed != *=* && $word != *=?* ]] || continue
    COMPREPLY+=("${word#"${typed%"$2"}"}")
  done
  [[ ${COMPREPLY[*]} != *= ]] || compopt -o nospace
}

