#!/usr/bin/env bash
# Packs the tools of a finished build as BUILD/deb/hone_VERSION_amd64.deb.
#
# Usage: packaging/make-deb.sh BUILD

set -euo pipefail
HONE_SOURCE=$(realpath "$(dirname "$0")/..")
HONE_BUILD=$(realpath "$1")
export HONE_SOURCE HONE_BUILD
version=$("$HONE_BUILD/bin/model-info" --version | sed -n 's/^hone //p')

# The Debian tools work in a folder of their own, and write beside it.
work=$HONE_BUILD/deb/hone
rm -rf "$work"
mkdir -p "$work"
cp -r "$HONE_SOURCE/packaging/debian" "$work"
cd "$work"
cat >debian/changelog <<END
hone ($version) unstable; urgency=medium

  * See CHANGELOG.md.

 -- $(sed -n 's/^Maintainer: //p' debian/control)  $(date -R -d "@${SOURCE_DATE_EPOCH:-$EPOCHSECONDS}")
END
env -u MAKEFLAGS -u MAKELEVEL dpkg-buildpackage --build=binary --no-sign
rm -rf "$work"
echo "The package is $1/deb/hone_${version}_amd64.deb"
