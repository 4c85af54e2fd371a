#!/usr/bin/env bash
# Runs every linter, on the given files or on all of them. Warnings are errors.
# Usage: scripts/lint.sh [FILE...]
set -euo pipefail
cd "$(dirname "$0")/.."

cache=${XDG_CACHE_HOME:-$HOME/.cache}/hone
PATH=$cache/python/bin:$PATH
mkdir -p "$cache/tidy"

if (($# == 0)); then
  mapfile -t files < <(git ls-files --cached --others --exclude-standard)
else
  files=("$@")
fi
matching() { printf '%s\n' "${files[@]}" | grep -E "$1" || true; }

# clang-tidy is slow, so a file passes at once if it, its headers and the settings have passed.
# shellcheck disable=SC2317  # It is called through xargs.
tidy() {
  local flags key headers
  read -ra flags <<<"-x c++ $FLAGS"
  mapfile -t headers < <(g++ -MM "${flags[@]}" "$1" | tr -s ' \\\n' '\n' | grep -E '^(src|tools|tests)/')
  key=$({ clang-tidy-22 --version && cat .clang-tidy "$1" "${headers[@]}"; } | sha256sum | cut -c1-32)
  [[ -e $TIDY_CACHE/$key ]] && return
  clang-tidy-22 --quiet "$1" -- "${flags[@]}" 2> >(grep -vE '^[0-9]+ warnings? generated' >&2) &&
    touch "$TIDY_CACHE/$key"
}
export -f tidy
FLAGS=$(make -s --no-print-directory lint-flags)
export FLAGS TIDY_CACHE=$cache/tidy

status=0
scripts/check-layers.sh || status=1
matching '\.(h|cc|cu|cuh)$' | xargs -r clang-format-19 --dry-run --Werror || status=1
matching '\.(sh|bash|sbatch)$|^\.ci/run$|^scripts/run-jobs$' | xargs -r shellcheck --external-sources || status=1
matching '\.py$' | xargs -r ruff check --quiet || status=1
matching '\.py$' | xargs -r ruff format --quiet --diff || status=1
matching '^egs/.*\.py$' | xargs -r mypy --strict --no-error-summary --cache-dir="$cache/mypy" || status=1
matching '\.(cc|cu)$' | xargs -r -n 1 -P "$(nproc)" bash -c 'tidy "$@"' _ || status=1
exit $status
