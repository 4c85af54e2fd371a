#!/usr/bin/env bash
# Downloads a public graph into a new folder, as train.txt, valid.txt and test.txt.
# Usage: download.sh NAME FOLDER [MIRROR]
# A mirror holds what the source does: archives such as WN18RR.tar.gz, and folders such as codex-s.

set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=scripts/recipe.sh
. "$here/../../../scripts/recipe.sh"

(($# == 2 || $# == 3)) || die "usage: download.sh NAME FOLDER [MIRROR]"
name=$1
folder=$2
mirror=${3:-}
archives=${mirror:-https://github.com/TimDettmers/ConvE/raw/master}
folders=${mirror:-https://raw.githubusercontent.com/tsafavi/codex/master/data/triples}

# The start of the SHA-256 of the three files, one after another.
case $name in
  umls) archive=umls.tar.gz checksum=3f85eacad0939d890fcc4dc1a35eeb3e ;;
  kinship) archive=kinship.tar.gz checksum=e565d94e6c85967eb25a4951102ab65c ;;
  nations) archive=nations.tar.gz checksum=a38229914394e26a8d0825aa0d6ba996 ;;
  wn18rr) archive=WN18RR.tar.gz checksum=8cedafb8f7042e1e54ad8a6fb0a07964 ;;
  fb15k-237) archive=FB15k-237.tar.gz checksum=b0dc592b10a40eb3b8c6c11cf857f369 ;;
  codex-s) archive='' checksum=8b5212a26ae1ffd9051c46554f42c8d2 ;;
  codex-m) archive='' checksum='' ;;
  *) die "expected umls, kinship, nations, codex-s, codex-m, wn18rr or fb15k-237, found '$name'" ;;
esac
[[ ! -e $folder ]] || die "$folder exists"
command -v curl >/dev/null || "$here/../../../scripts/install-deps.sh" graphs
if [[ $name == fb15k-237 ]]; then
  log "FB15k-237 is under the Microsoft Research Data License Agreement: non-commercial use only"
fi

# The folder gets its name only when it is whole.
draft=$(mktemp -d "$folder.XXXXXX")
trap 'rm -rf "$draft"' EXIT
mkdir "$draft/graph" "$draft/archive"
fetch() {
  curl --fail --silent --show-error --location --retry 2 --output "$2" "$1" ||
    die "cannot download $1"
}

if [[ -n $archive ]]; then
  fetch "$archives/$archive" "$draft/$archive"
  tar -xzf "$draft/$archive" -C "$draft/archive"
fi
for file in train.txt valid.txt test.txt; do
  if [[ -n $archive ]]; then
    found=$(find "$draft/archive" -type f -name "$file" | awk '{ print length, $0 }' | sort -n |
      sed -n '1s/^[0-9]* //p')
    [[ -n $found ]] || die "expected $file in $archives/$archive, found none"
    mv "$found" "$draft/graph/$file"
  else
    fetch "$folders/$name/$file" "$draft/graph/$file"
  fi
done

found=$(cat "$draft"/graph/{train,valid,test}.txt | sha256sum)
[[ $found == "$checksum"* ]] ||
  die "this is not the published $name: expected checksum $checksum, found ${found:0:32}"
mv "$draft/graph" "$folder"
