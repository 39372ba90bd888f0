# shellcheck shell=bash
# What the scripts need on a new machine. Each step does nothing if it is already done.

WASM=wasm32-unknown-unknown
OLDEST_RUST=1.95
CONDA_RUST=1.96.0
CONDA_PYTHON=3.12
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
TARGET=${CARGO_TARGET_DIR:-$ROOT/target}
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/jobdeck
# The scripts change folder, so a relative path would come to mean another one.
[[ $TARGET = /* ]] || TARGET=$PWD/$TARGET
export CARGO_TARGET_DIR=$TARGET

fail() {
  echo "error: $*" >&2
  exit 1
}

asks_for_help() {
  [[ " $* " == *" --help "* || " $* " == *" -h "* ]]
}

# Answers --help with the comment at the top of the script, before anything is built.
offer_help() {
  asks_for_help "$@" || return 0
  sed -n '1d; /^#/!q; s/^# *//p' "$0"
  exit
}

has() {
  command -v "$1" >/dev/null
}

# announce WHAT TIME: TIME is for a new clone on two cores.
announce() {
  printf '\n== %s (about %s the first time, on two cores)\n' "$1" "$2" >&2
}

# rustc takes about a fifth less time with huge pages, which many Linux systems give only to programs that ask.
# The first variable is for its allocator, jemalloc, and the second for glibc's, which the C compiler uses. Tests inherit
# both, and benchmarks must not, since they would change the peers' servers.
use_huge_pages() {
  [ -d /sys/kernel/mm/transparent_hugepage ] || return 0
  export MALLOC_CONF=${MALLOC_CONF:-thp:always,metadata_thp:always}
  export GLIBC_TUNABLES=${GLIBC_TUNABLES:-glibc.malloc.hugetlb=1}
}

# Cargo reads .cargo/config.toml from the folder that it runs in, not from the project's.
build() {
  (cd "$ROOT" && use_huge_pages && cargo build --locked "$@")
}

# With an example, Cargo picks the features that the tests have, so the two share one build.
build_for_development() {
  [ -x "$TARGET/debug/jobdeck" ] || announce "Building Jobdeck for development" "6 minutes"
  build --workspace --bin jobdeck --example emails
}

build_release() {
  announce "Building the release binary" "15 minutes"
  build --release --package jobdeck-server
}

# install_package PROGRAM PACKAGE: installs the Debian package, where that takes no password.
install_package() {
  has "$1" && return
  local as_root=(env)
  [ "$(id -u)" = 0 ] || as_root=(sudo -n env)
  if has apt-get && "${as_root[@]}" true 2>/dev/null; then
    echo "Installing $2" >&2
    [ -n "${apt_is_fresh:-}" ] || "${as_root[@]}" apt-get update -qq
    apt_is_fresh=1
    "${as_root[@]}" DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$2" >&2
  fi
  has "$1"
}

need() {
  install_package "$@" || fail "$1 is missing. Install it (on Debian: apt-get install $2) and run this again."
}

rust_is_recent() {
  has rustc && printf '%s\n' "$OLDEST_RUST" "$(rustc --version 2>/dev/null | cut -d' ' -f2)" | sort -V -C
}

rust_is_ready() {
  rust_is_recent && [ -d "$(rustc --print target-libdir --target "$WASM")" ]
}

use_rust_with_wasm() {
  need cc build-essential
  rust_is_ready && return

  local own=$CACHE/rust
  if [ ! -d "$own/lib/rustlib/$WASM" ]; then
    rust_is_recent && has rustup && rustup target add "$WASM" && return
    has micromamba || fail "Jobdeck needs Rust $OLDEST_RUST or later with the $WASM target. Install Rust from" \
      "https://rustup.rs and run 'rustup target add $WASM', or install micromamba, and run this again."
    echo "Installing Rust $CONDA_RUST with the $WASM target from conda-forge, in $own" >&2
    micromamba create --yes --quiet --prefix "$own" --channel conda-forge "rust=$CONDA_RUST" "rust-std-$WASM=$CONDA_RUST" >&2
  fi
  export PATH="$own/bin:$PATH"
  rust_is_ready || fail "the toolchain in $own does not work. Delete that folder and run this again."
}

use_linters() {
  { cargo fmt --version && cargo clippy --version; } >/dev/null 2>&1 || rustup component add rustfmt clippy
}

# Debian's headless shell takes a third less CPU than the whole browser, so it is used where there is one.
use_browser() {
  if [ -z "${CHROMIUM:-}" ]; then
    install_package chromium-headless-shell chromium-headless-shell ||
      has chromium-browser || has google-chrome || need chromium chromium
    CHROMIUM=$(command -v chromium-headless-shell chromium chromium-browser google-chrome | head -n 1 || true)
  fi
  export CHROMIUM
}

# One test runs in Firefox, and is skipped if there is none.
use_firefox() {
  has firefox || install_package firefox-esr firefox-esr || true
  export FIREFOX=${FIREFOX:-$(command -v firefox-esr firefox | head -n 1 || true)}
}

use_node() {
  { has npm && node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)'; } ||
    fail "the tests need Node.js 20 or later, with npm. Install it from https://nodejs.org and run this again."
}

# use_packages FOLDER: installs its npm packages, unless they are newer than its lock file.
use_packages() {
  use_node
  [ "$ROOT/$1/node_modules/.package-lock.json" -nt "$ROOT/$1/package-lock.json" ] ||
    npm --prefix "$ROOT/$1" ci --no-audit --no-fund --loglevel error >&2
}

build_typescript_client() {
  use_packages clients/typescript
  npm --prefix "$ROOT/clients/typescript" run --silent build
}

python_is_ready() {
  python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null
}

use_python() {
  python_is_ready && return
  # Debian keeps ensurepip, which makes a virtual environment, in a package of its own.
  install_package python3-venv python3-venv || true
  python_is_ready && return

  local own=$CACHE/python-$CONDA_PYTHON
  if [ ! -x "$own/bin/python3" ]; then
    has micromamba || fail "this needs Python 3.11 or later, with its venv module. Install it from https://python.org," \
      "or install micromamba, and run this again."
    echo "Installing Python $CONDA_PYTHON from conda-forge, in $own" >&2
    micromamba create --yes --quiet --prefix "$own" --channel conda-forge "python=$CONDA_PYTHON" >&2
  fi
  PATH=$own/bin:$PATH
}

# use_python_packages FOLDER: installs its requirements.txt in a virtual environment, whose programs are in $VENV_BIN.
use_python_packages() {
  local venv=$TARGET/venvs/${1//\//-}
  VENV_BIN=$venv/bin
  [ -x "$VENV_BIN/python" ] && cmp -s "$ROOT/$1/requirements.txt" "$venv/requirements.txt" && return
  use_python
  echo "Installing the Python packages of $1, in $venv" >&2
  python3 -m venv --clear "$venv"
  "$VENV_BIN/python" -m pip install --quiet --disable-pip-version-check --requirement "$ROOT/$1/requirements.txt" >&2
  cp "$ROOT/$1/requirements.txt" "$venv"
}
