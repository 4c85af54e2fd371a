#!/usr/bin/env bash
# Makes a folder in which Hone's tools have Kaldi's names, for steps/nnet3/train_discriminative.sh.
# It prints one line; add that to the end of the recipe's path.sh, and remove it to go back.
#
#   /path/to/hone/scripts/stand-in.sh --dir=hone >>path.sh
#
#   --dir=FOLDER            a new folder, or one that this script made
#   --egs-tools=false       keep Kaldi's copy, shuffle and merge: the same minibatches, but slower
#   --train-option=OPTION   given to the trainer, such as --precision=mixed; may be repeated

set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=scripts/recipe.sh
. "$here/recipe.sh"
add_tools_to_path

dir=
egs_tools=true
train_option=()
parse_options "$@"
[[ -n $dir ]] || die "give --dir (see --help)"
[[ $egs_tools =~ ^(true|false)$ ]] || die "expected --egs-tools=true or false, found '$egs_tools'"
trainer=$(command -v nnet-train-discriminative) || die "the tools are not built; run make first"
tools=$(cd "$(dirname "$trainer")" && pwd)
dir=$(realpath -ms "$dir")
[[ $dir != *:* ]] || die "$dir has a colon, so it cannot be in PATH; give another --dir"
"$trainer" "${train_option[@]}" --version >/dev/null || die "the trainer refuses a --train-option"

signature="# Written by Hone's stand-in.sh."
if [[ -e $dir && -n $(ls -A "$dir") ]]; then
  grep -qsxF "$signature" "$dir/path.sh" || die "$dir holds other files; give another --dir"
  rm -f "$dir"/bin/nnet3-discriminative-{train,compute-objf,{copy,shuffle,merge}-egs}
fi
mkdir -p "$dir/bin"

# A function that is not exported reaches no other step, so those still ask Kaldi about Kaldi.
cat >"$dir/path.sh" <<END
$signature
export PATH=${dir@Q}/bin:\$PATH
if [[ \$(realpath -- "\$0") == */nnet3/train_discriminative.sh ]]; then
  cuda-compiled() { [[ \$(nnet3-discriminative-train --version) == *"cuda true"* ]]; }
fi
END

# stand_in KALDI-NAME TOOL OPTION...
# If the tools move, a script fails, where a broken link would let Kaldi's program run unnoticed.
stand_in() {
  local name=nnet3-discriminative-$1 command=("$tools/$2" "${@:3}")
  printf '#!/usr/bin/env bash\nexec -a %s %s "$@"\n' "$name" "${command[*]@Q}" >"$dir/bin/$name"
  chmod +x "$dir/bin/$name"
}

stand_in train nnet-train-discriminative "${train_option[@]}"
# The script runs this one beside the training, and asks the queue for no GPU and one core.
stand_in compute-objf nnet-evaluate-discriminative --use-gpu=no --num-threads=1
if $egs_tools; then
  for verb in copy shuffle merge; do stand_in "$verb-egs" "egs-$verb"; done
fi

# The first line break is for a path.sh that does not end with one.
printf '\n. %q\n' "$dir/path.sh"
