# Sourced by `dev`: how the instrumented builds are run.

export TSAN_OPTIONS=halt_on_error=1:allocator_may_return_null=1
export OBLEA_VERIFY=1

sanitize_addresses() {
  local build=$root/build/asan
  ninja -C "$build" -j "$(nproc)" oblea oblea-unit-tests \
    oblea-fuzz-{csv,idx,npy,safetensors,source,uir}
  # `./dev test` guards the ends.
  export OBLEA_GUARD=${OBLEA_GUARD:-start}
  "$build/bin/oblea-unit-tests" --gtest_brief=1
  cd "$root"
  (($#)) || set -- test/{programs,cli,data,uir,nn,train,oracle,gpu,fuzz}
  # ASan cannot start within a limit on address space.
  OBLEA=$build/bin/oblea "$tools/bin/pytest" -q -n "$(nproc)" -k 'not memory_is_limited' "$@"
}

sanitize_threads() {
  local build=$root/build/tsan name
  ninja -C "$build" -j "$(nproc)" oblea-unit-tests oblea_c
  # Guarded blocks would pass between threads under a lock that real ones do not take.
  export OBLEA_GUARD=0 OBLEA_CACHE_DIR=$build/cache
  "$build/bin/oblea-unit-tests" --gtest_brief=1 --gtest_filter='*Pool*'
  clang-22 -fsanitize=thread -O1 -g -I "$root/bindings/c" "$root"/test/embed/project/*.c \
    -L "$build/lib" -Wl,-rpath,"$build/lib" -loblea -o "$build/bin/cases"
  rm -rf "$OBLEA_CACHE_DIR"
  # The second time, code comes from the cache on disk.
  for name in threads threads turns interrupts; do
    "$build/bin/cases" "$name"
    say "$name: no race"
  done
}
