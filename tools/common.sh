# shellcheck shell=bash
# Sourced by the scripts beside it and by .ci/run. Moves to the repository's root.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# With R's usual small heap, a quarter of the tests' time goes to collecting garbage.
# shellcheck disable=SC2034
roomy_heap=(--min-nsize=4M --min-vsize=256M)

# Prints the folder that holds the build for the R on PATH. Two Rs cannot share compiled code.
build_folder() {
  echo "$PWD/.build/r-$({ R RHOME && R --version; } | cksum | cut -d ' ' -f 1)${ELLBOOST_JOIN:+-joined}"
}

# Prints the architectures of this machine's GPUs, or any one if it has none: each more would
# compile every kernel again.
local_archs() {
  local found
  found=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null) || found=9.0
  tr -d . <<<"$found" | sort -u | xargs
}

# Installs the working tree into a library of its own, and puts that library first for R.
# It builds in a copy, so that src stays clean and only what has changed is compiled again.
# ELLBOOST_JOIN=yes makes a whole build quicker, and one after a small change slower.
install_ellboost() {
  local build sources=src
  build=$(build_folder)
  # A script need not repeat what the one that called it has done.
  [[ ${ELLBOOST_INSTALLED:-} != "$build" ]] || return 0
  if [[ -n ${ELLBOOST_JOIN:-} ]]; then
    tools/join-sources "$build/joined" || return
    sources=$build/joined/src
  fi
  mkdir -p "$build"/{ellboost,library}
  rsync --recursive --checksum --executability --delete --exclude={'*.o','*.d','*.gch',Makevars} \
    DESCRIPTION NAMESPACE LICENSE configure cleanup R inst man "$sources" "$build/ellboost" || return

  echo "Installing ellboost into ${build#"$PWD"/}/library (the first build takes a few minutes)"
  if ! ELLBOOST_CUDA_ARCHS=${ELLBOOST_CUDA_ARCHS:-$(local_archs)} \
    MAKEFLAGS=${MAKEFLAGS:--j$(nproc)} \
    R CMD INSTALL --library="$build/library" "$build/ellboost" >"$build/install.log" 2>&1; then
    cat "$build/install.log" >&2
    return 1
  fi
  grep '^ellboost: ' "$build/install.log"
  export ELLBOOST_INSTALLED=$build R_LIBS=$build/library${R_LIBS:+:$R_LIBS}
}
