#!/usr/bin/env bash
# Installs what is missing from the named groups, and says so first.
# Usage: scripts/install-deps.sh GROUP...
#   build, demo, test   Debian packages
#   fuzz                Debian packages for `make fuzz`
#   deb                 Debian packages with which `make deb` packs Hone
#   graphs              Debian packages with which egs/kge/run.sh gets its data
#   lint                Debian packages, and ruff and mypy in a private Python environment
#   peers               Python programs that judge our files in the tests, in that environment
#   baselines           PyTorch, which `make bench` runs beside the tools, in that environment
#   slurm               Debian packages with which `make test-slurm` runs a private Slurm
#   kaldi               Kaldi's programs from conda-forge, in a private folder; needs micromamba
set -euo pipefail

cache=${XDG_CACHE_HOME:-$HOME/.cache}/hone
environment=$cache/python
kaldi=
debian=()
python=()
for group in "$@"; do
  case $group in
    build)
      debian+=(g++ make libarchive-dev libboost-program-options-dev libcsv-dev libdeflate-dev libfmt-dev libhwy-dev
        libopenblas-pthread-dev libopenmpi-dev libprotozero-dev libsentencepiece-dev libtbb-dev libxxhash-dev
        libutf8proc-dev libzstd-dev nlohmann-json3-dev openmpi-bin pkgconf wamerican zlib1g-dev)
      ;;
    deb) debian+=(build-essential debhelper) ;;
    demo) debian+=(stockfish) ;;
    test) debian+=(curl groff-base libgtest-dev stockfish time wordnet-base zstd) ;;
    fuzz) debian+=(clang-19 libclang-rt-19-dev llvm-19) ;;
    graphs) debian+=(ca-certificates curl wordnet-base) ;;
    slurm) debian+=(iproute2 munge slurm-wlm stockfish) ;;
    lint)
      debian+=(clang-format-19 clang-tidy-22 shellcheck python3-venv)
      python+=(chess mypy ruff)
      ;;
    peers)
      debian+=(python3-venv)
      python+=(chess numpy onnx onnxruntime safetensors tensorboard)
      ;;
    baselines)
      debian+=(python3-venv)
      python+=(numpy torch)
      ;;
    kaldi) kaldi='kaldi=5.5.1172=cpu*' ;;
    *)
      echo "$0: unknown group '$group'" >&2
      exit 1
      ;;
  esac
done

if ! command -v dpkg-query >/dev/null; then
  echo "$0: this is not a Debian system; it needs the equivalents of: ${debian[*]}" >&2
  debian=()
fi

missing=()
for package in "${debian[@]}"; do
  [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
    missing+=("$package")
done
if ((${#missing[@]})); then
  echo "Installing Debian packages: ${missing[*]}" >&2
  as_root=(env DEBIAN_FRONTEND=noninteractive)
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "$0: there is no sudo; as root, run: apt-get install ${missing[*]}" >&2
      exit 1
    fi
    as_root=(sudo "${as_root[@]}")
  fi
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}"
fi

if ((${#python[@]})) && ! "$environment/bin/python3" -c '
import importlib.metadata, sys
for name in sys.argv[1:]: importlib.metadata.version(name)' "${python[@]}" 2>/dev/null; then
  echo "Installing Python packages into $environment: ${python[*]}" >&2
  [[ -x $environment/bin/pip ]] || python3 -m venv "$environment"
  "$environment/bin/pip" install -q "${python[@]}"
fi

if [[ -n $kaldi ]] && ! PATH=$cache/kaldi/bin:$PATH command -v nnet3-discriminative-copy-egs >/dev/null; then
  if ! command -v micromamba >/dev/null; then
    echo "$0: installing Kaldi needs micromamba; install that, or put Kaldi's programs in \$PATH" >&2
    exit 1
  fi
  echo "Installing conda-forge's $kaldi into $cache/kaldi" >&2
  micromamba create -y -q -p "$cache/kaldi" --override-channels -c conda-forge "$kaldi"
fi
