#!/usr/bin/env bash
# One update of 25 million weights by each rule, in bytes moved a second, beside a plain copy.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

rows() {
  quietly optimizer_step --use-gpu="$2" >"$work/figures"
  sed -n 's/-step-ms .*//p' "$work/figures" | while read -r rule; do
    row "Update by $rule, $1 (bytes/s)" "$(reported "$rule-bytes-per-second" <"$work/figures")" \
      copy "$(reported "$rule-copy-bytes-per-second" <"$work/figures")" 0.7 0.7
  done
}

rows CPU no
if have_gpu; then rows GPU yes; else row "Update by each rule, GPU (bytes/s)" "" copy "" 0.7 0.7; fi
