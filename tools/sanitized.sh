# shellcheck shell=bash
# Sourced after common.sh by the scripts that run ellboost under a sanitizer.

# Installs a build under the "address" (with "undefined") or "thread" sanitizer, beside the usual
# one. R itself has none, so it must start with LD_PRELOAD=$sanitizer_runtime.
install_sanitized() {
  local flags=-fsanitize=thread runtime=libtsan.so compiler build
  if [[ $1 == address ]]; then
    flags="-fsanitize=address,undefined -fno-sanitize-recover=all"
    runtime=libasan.so
  fi
  build=$(build_folder)-$1
  compiler=$(R CMD config CXX20)
  mkdir -p "$build"/{ellboost,library}
  rsync --recursive --checksum --executability --delete --exclude={'*.o','*.d','*.gch',Makevars} \
    DESCRIPTION NAMESPACE LICENSE configure cleanup R inst man src "$build/ellboost"
  # R reads this after the package's own Makevars.
  cat >"$build/Makevars" <<MAKEVARS
CXX20 = $compiler
CXX20FLAGS = -O1 -g1 -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS $flags
engine_flags += -O1
LDFLAGS += $flags
MAKEVARS

  echo "Installing ellboost into ${build#"$PWD"/}/library"
  R_MAKEVARS_USER=$build/Makevars ELLBOOST_CUDA=no ELLBOOST_MPI=no \
    MAKEFLAGS=${MAKEFLAGS:--j$(nproc)} \
    R CMD INSTALL --no-test-load --no-byte-compile --no-docs --library="$build/library" \
    "$build/ellboost" >"$build/install.log" 2>&1 || { cat "$build/install.log" >&2 && return 1; }

  sanitizer_runtime=$($compiler -print-file-name=$runtime)
  sanitizer_runtime+=:$($compiler -print-file-name=libstdc++.so)
  export R_LIBS=$build/library${R_LIBS:+:$R_LIBS}
  # R never frees much of its own memory. test-failures.R looks for the engine's leaks.
  export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1
  export UBSAN_OPTIONS=print_stacktrace=1
  export TSAN_OPTIONS=halt_on_error=1
  # The threads of other packages synchronise in ways that the sanitizer cannot see.
  export OMP_THREAD_LIMIT=1 CLI_NO_THREAD=1
}
