#!/usr/bin/env bash
# Downloads the Free Spoken Digit Dataset into a new folder.
# Usage: download.sh FOLDER [MIRROR]
# A mirror is a folder that holds GitHub's archive, named COMMIT.tar.gz.

set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=scripts/recipe.sh
. "$here/../../../scripts/recipe.sh"
export LC_ALL=C

(($# == 1 || $# == 2)) || die "usage: download.sh FOLDER [MIRROR]"
folder=$1
archives=${2:-https://github.com/Jakobovski/free-spoken-digit-dataset/archive}
url=$archives/26eb9aaf76e81b692f806f9140c2d2777410d7a1.tar.gz
# The start of the SHA-256 of the recordings, one after another.
checksum=ddb17656a0bca4c5ddace082be188ca6
[[ ! -e $folder ]] || die "$folder exists"
command -v curl >/dev/null || die "downloading needs curl"
log "The Free Spoken Digit Dataset is by Zohar Jackson and contributors, under CC BY-SA 4.0"

# The folder gets its name only when it is whole.
draft=$(mktemp -d "$folder.XXXXXX")
trap 'rm -rf "$draft"' EXIT
mkdir "$draft/corpus"
curl --fail --silent --show-error --location --retry 2 "$url" |
  tar -xz --strip-components=1 -C "$draft/corpus" || die "cannot download $url"
found=$(cat "$draft"/corpus/recordings/*.wav | sha256sum) || true
[[ $found == "$checksum"* ]] ||
  die "this is not the published corpus: expected checksum $checksum, found ${found:0:32}"
mv "$draft/corpus" "$folder"
