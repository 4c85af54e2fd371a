#!/usr/bin/env bash
# Puts Hone under $DESTDIR$PREFIX, or removes the same files. Other files there are left alone.
#
# Usage: packaging/install.sh FOLDER-OF-THE-TOOLS | --remove

set -euo pipefail
source=$(realpath "$(dirname "$0")/..")
# shellcheck source=scripts/recipe.sh
. "$source/scripts/recipe.sh"
(($# == 1)) || { show_usage && exit 1; }
[[ -n ${PREFIX-} ]] || die "PREFIX is empty; give a folder such as /usr/local"
# Not every shell expands the tilde of PREFIX=~/folder.
PREFIX=$(realpath -ms -- "${PREFIX/#\~\//$HOME/}")
root=$(realpath -ms -- "${DESTDIR-}$PREFIX")
tools=$(realpath -ms -- "$1")
umask 022
cd "$source"

# What users get of a folder: neither experiments nor the developers' scripts.
shipped() {
  find "$@" \( -name exp -o -name __pycache__ -o -name lint.sh -o -name check-layers.sh \) -prune \
    -o -type f -print
}

# for_each_file ON-FILE ON-LINK calls each with a source or a link's target, and the installed name.
for_each_file() {
  local file name names=(tools/*.cc)
  names=("${names[@]##*/}")
  names=("${names[@]%.cc}")
  for name in "${names[@]}"; do $1 "$tools/$name" "bin/$name"; done
  $2 ../share/hone/scripts/run-jobs bin/run-jobs
  while read -r file; do $1 "$file" "share/hone/$file"; done < <(shipped egs scripts)
  $2 ../../bin share/hone/bin
  for file in README.md CHANGELOG.md docs/*.md; do $1 "$file" "share/doc/hone/$file"; done
  $2 ../../hone/egs share/doc/hone/egs
  $1 "$generated/completion.bash" share/hone/completion.bash
  for name in "${names[@]}" run-jobs; do
    $1 "$generated/$name.1" "share/man/man1/$name.1"
    $2 ../../hone/completion.bash "share/bash-completion/completions/$name"
  done
}

put_file() { install -DT -m "$([[ -x $1 ]] && echo 755 || echo 644)" -- "$1" "$root/$2"; }
put_link() { mkdir -p -- "$root/${2%/*}" && ln -sfT -- "$1" "$root/$2"; }
remove() { rm -f -- "$root/$2"; }

generated=$(mktemp -d)
trap 'rm -rf "$generated"' EXIT
if [[ $1 == --remove ]]; then
  [[ -d $root/share/hone ]] || die "Hone is not installed in $root; give the PREFIX that it got"
  for_each_file remove remove
  for folder in "$root"/share/{,doc/}hone; do
    [[ ! -d $folder ]] || find "$folder" -type d -empty -delete
  done
  log "Removed Hone from $root"
else
  { mkdir -p -- "$root" && [[ -w $root ]]; } || die "cannot write in $root; give another PREFIX, or be root"
  packaging/describe-tools.sh "$tools" "$PREFIX" "$generated"
  for_each_file put_file put_link
  log "Installed Hone in $root"
fi
