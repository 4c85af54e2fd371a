# shellcheck shell=bash
# Helpers for recipes. Source this, give each setting its default, then call parse_options "$@".

# The checkout, or share/hone of an installation, where bin is a link to the tools.
hone_root() { dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")"; }

# They go last, so that the user's PATH can choose another build.
add_tools_to_path() {
  local root trainer tool
  root=$(hone_root)
  PATH=$PATH:$root/build/bin:$root/bin:$root/scripts
  # Kaldi has an nnet-init and an nnet-compute too.
  trainer=$(command -v nnet-train) || return 0
  for tool in nnet-init nnet-compute; do
    [[ $(command -v "$tool") -ef ${trainer%/*}/$tool ]] || PATH=${trainer%/*}:$PATH
  done
}

# Where a recipe writes unless it is told: beside itself in a checkout, but not in an installation.
exp_folder() {
  local recipe
  recipe=$(cd "$(dirname "$0")" && pwd)
  if [[ -e $(hone_root)/Makefile ]]; then echo "$recipe/exp"; else echo "$PWD/exp/${recipe##*/}"; fi
}

log() { echo "${0##*/}: $*" >&2; }

die() {
  log "$*"
  exit 1
}

# The comment at the top of the recipe.
show_usage() { sed -n '2,/^$/s/^# \{0,1\}//p' "$0" >&2; }

# --some-name=value sets the variable some_name, or adds to it if it is an array.
set_option() {
  [[ $1 =~ ^--([a-z][a-z0-9_-]*)=(.*)$ ]] || die "expected --name=value, found '$1' (see --help)"
  local option_name=${BASH_REMATCH[1]//-/_} option_value=${BASH_REMATCH[2]}
  case $(declare -p "$option_name" 2>/dev/null) in
    "") die "unknown option '${1%%=*}' (see --help)" ;;
    "declare -a"*)
      local -n option_list=$option_name
      option_list+=("$option_value")
      ;;
    *) printf -v "$option_name" %s "$option_value" ;;
  esac
}

# A file's lines without comments, whichever system's editor saved it.
config_lines() { sed '1s/^\xef\xbb\xbf//; s/\r$//' <"$1" | tr '\r' '\n' | sed 's/#.*//'; }

require_text() {
  [[ $(head -c 2 <"$1" | od -An -tx1) != @(" ff fe"|" fe ff") ]] || die "$1 is UTF-16; save it as UTF-8"
}

# As in the tools, --config=FILE holds options, one a line, and the command line wins.
parse_options() {
  local word line
  for word in "$@"; do
    if [[ $word == --help ]]; then
      show_usage
      exit 0
    elif [[ $word == --config=* ]]; then
      [[ -f ${word#*=} ]] || die "cannot read the config file ${word#*=}"
      require_text "${word#*=}"
      while read -r line || [[ -n $line ]]; do
        [[ -z $line ]] || set_option "$line"
      done < <(config_lines "${word#*=}")
    fi
  done
  for word in "$@"; do
    [[ $word == --config=* ]] || set_option "$word"
  done
}

# require_stage STAGE LAST
require_stage() { [[ $1 =~ ^[0-$2]$ ]] || die "expected a --stage from 0 to $2, found '$1'"; }

require_counts() {
  local count
  for count in "$@"; do
    [[ $count =~ ^[1-9][0-9]*$ ]] || die "expected a number of steps or snapshots, found '$count'"
  done
}

# refuse_option NAME INSTEAD OPTION... For an option of a tool that later stages must know of too.
refuse_option() {
  local option
  for option in "${@:3}"; do
    option=${option,,}
    [[ ${option//_/-} != "--$1="* ]] || die "give --$1 as $2"
  done
}

require_tool() { command -v "$1" >/dev/null || die "the tools are not built; run make first"; }

# require_own MARK FILE... Until the recipe has made MARK, these files are somebody else's.
require_own() {
  local file
  for file in "${@:2}"; do
    [[ -e $1 || ! -e $file ]] ||
      die "$file is not from this recipe, which would replace it; give another --dir"
  done
}

# snapshot_steps STEPS COUNT: the ends of that many stages in the last fifth of a run. Models are
# named by these, since a trainer leaves the model of a stage that it has passed as it is.
snapshot_steps() {
  local left
  for ((left = $2 - 1; left >= 0; left--)); do echo $(($1 - $1 * left / (5 * $2))); done
}

# Runs a command with its log in a file, and shows the end of the log if it fails.
logged() {
  local log_file=$1 status=0
  shift
  "$@" 2>>"$log_file" || status=$?
  if ((status != 0)); then
    tail -n 5 "$log_file" >&2
    log "$1 ended with status $status; its log is $log_file"
    exit "$status"
  fi
}

# Runs a trainer under the recipe's --launcher, such as 'mpirun -n 2', if there is one.
launched() {
  local words
  read -ra words <<<"${launcher-}"
  "${words[@]}" "$@"
}

# run_jobs CMD RANGE LOG WORD... Since CMD hands bare words to a shell, these go escaped, and
# without white space, for which it would add quotes of its own.
run_jobs() {
  local words word
  read -ra words <<<"$1"
  words+=("$2" "$3")
  for word in "${@:4}"; do
    printf -v word %q "$word"
    [[ $word != \$\'* ]] || word=${word// /\\x20}
    words+=("${word//\\ /\$\'\\x20\'}")
  done
  "${words[@]}"
}

# Prints the path of a file that is given by its path, or by its name in the recipe's conf/.
find_conf() {
  local path folder
  folder=$(dirname "$0")/conf
  for path in "$1" "$folder/$1"; do
    [[ ! -f $path ]] || { echo "$path" && return; }
  done
  die "cannot read $1, here or in $folder"
}
