# shellcheck shell=bash
# What scripts/run and scripts/test need on a new machine. Each step does nothing if it is already done.

WASM=wasm32-unknown-unknown
OLDEST_RUST=1.95
CONDA_RUST=1.96.0

fail() {
  echo "error: $*" >&2
  exit 1
}

has() {
  command -v "$1" >/dev/null
}

# need PROGRAM PACKAGE: installs the Debian package, where that takes no password.
need() {
  has "$1" && return
  local as_root=(env)
  [ "$(id -u)" = 0 ] || as_root=(sudo -n env)
  if has apt-get && "${as_root[@]}" true 2>/dev/null; then
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$2" >&2
  fi
  has "$1" || fail "$1 is missing. Install it (on Debian: apt-get install $2) and run this again."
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

  local own="${XDG_CACHE_HOME:-$HOME/.cache}/jobdeck/rust"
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
  cargo fmt --version >/dev/null 2>&1 && cargo clippy --version >/dev/null 2>&1 || rustup component add rustfmt clippy
}

use_browser() {
  [ -n "${CHROMIUM:-}" ] || has chromium-browser || has google-chrome || need chromium chromium
  CHROMIUM=${CHROMIUM:-$(command -v chromium chromium-browser google-chrome | head -n 1 || true)}
  export CHROMIUM
}

use_node() {
  has npm && node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)' ||
    fail "the browser tests need Node.js 20 or later, with npm. Install it from https://nodejs.org and run this again."
}
