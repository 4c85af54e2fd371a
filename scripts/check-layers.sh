#!/usr/bin/env bash
# Checks that each folder of src/ includes only what src/layers.mk allows it, and that CUDA, BLAS
# and SIMD headers stay in the folders made for them.
set -euo pipefail
cd "$(dirname "$0")/.."

declare -A allowed
while read -r layer uses; do
  allowed[$layer]="$layer $uses"
done < <(make -s --no-print-directory layers)

status=0
complain() {
  [[ -n $2 ]] || return 0
  printf '%s:\n%s\n' "$1" "$2" >&2
  status=1
}

for folder in src/*/; do
  layer=$(basename "$folder")
  if [[ -z ${allowed[$layer]:-} ]]; then
    complain "Not in src/layers.mk" "$folder"
    continue
  fi
  read -ra names <<<"${allowed[$layer]}"
  pattern=$(IFS='|' && echo "${names[*]}")
  complain "$folder may include only from: ${names[*]}" \
    "$(grep -rn '^#include "' "$folder" | grep -vE "#include \"($pattern)/" || true)"
done
complain "CUDA headers belong in cuda/ folders" \
  "$(grep -rnE '^#include <(cuda|cublas|cub/)' src tools | grep -vE '^src/[a-z]+/cuda/' || true)"
complain "BLAS and Highway headers belong in src/compute/cpu" \
  "$(grep -rnE '^#include <(cblas|hwy/)' src tools | grep -v '^src/compute/cpu/' || true)"
exit $status
