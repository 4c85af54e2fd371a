#!/usr/bin/env bash
# binpack-convert on 130,000 and 1.3 million entries, from the page cache to /dev/null. To compare
# with Stockfish's tools, set $HONE_SF_CONVERT to a command that takes IN and OUT and converts by
# their extensions, such as 'stockfish-tools convert'.
# shellcheck source=tests/bench/timing.sh
. "$(dirname "$0")/timing.sh"

quietly binpack-split --positions=130000 "$(small_binpack)" 1.binpack /dev/null
for format in binpack plain bin bulletformat txt viriformat; do
  [[ -e 1.$format ]] || quietly binpack-convert 1.binpack 1.$format
  repeated 10 1.$format >10.$format
  ln -s /dev/null null.$format
done

# convert FROM TO
convert() {
  local n
  n=$(entries "10.$1")
  cost="read=$(bytes "10.$1")/$n memory=$(bytes "10.$2")/$n" tenfold "$1 to $2 (entries)" "$n" \
    "binpack-convert $t @.$1 null.$2"
}

on 1
for pair in plain:binpack bin:binpack plain:bin bin:plain binpack:plain binpack:bin; do
  peer_run "Stockfish tools" "$(entries 10.binpack)" "${HONE_SF_CONVERT:-false} 10.${pair%:*} null.${pair#*:}"
  want="4 10" convert "${pair%:*}" "${pair#*:}"
done
neighbour "binpack to bin"
for pair in binpack:bulletformat binpack:viriformat viriformat:binpack bulletformat:txt txt:bulletformat; do
  convert "${pair%:*}" "${pair#*:}"
done

gzip -1 -k 1.plain
repeated 10 1.plain.gz >10.plain.gz
n=$(entries 10.binpack)
on "$cores"
peer_run "gzip -d" "$n" "gzip -dc 10.plain.gz >/dev/null"
cost=inflate=$(bytes 10.plain)/$n tenfold "plain.gz to binpack" "$n" "binpack-convert $t @.plain.gz null.binpack"
peer_run "gzip" "$n / 10" "gzip -c 1.bin"
cost=read=$(bytes 10.bin)/$n tenfold "binpack to bin.gz" "$n" "binpack-convert $t @.binpack out.bin.gz"
