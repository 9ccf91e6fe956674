# Sourced by `dev`: how the instrumented builds are run.

export TSAN_OPTIONS=halt_on_error=1:allocator_may_return_null=1
export OBLEA_VERIFY=1

sanitize_addresses() {
  local build=$root/build/asan
  ninja -C "$build" -j "$(nproc)" oblea oblea-opt oblea-ulp oblea-unit-tests oblea_c oblea-python \
    oblea-fuzz-{csv,idx,npy,safetensors,source,uir}
  # `./dev test` guards the ends.
  export OBLEA_GUARD=${OBLEA_GUARD:-start}
  export OBLEA=$build/bin/oblea
  cd "$root"
  # ASan cannot start within a limit on address space, and its libraries need more than libc.
  local pytest=("$tools/bin/pytest" -q -n "$(nproc)" 
    -k 'not memory_is_limited and not no_memory and not only_libc')
  if (($#)); then
    "${pytest[@]}" "$@"
    return
  fi
  local failed=()
  "$build/bin/oblea-unit-tests" --gtest_brief=1 || failed+=(unit)
  run_suite lit -D "build=$build" test/lit || failed+=(lit)
  # Here the process is not ours, so its settings come from outside. ASan remarks on every process
  # that switches stacks, which the tests would take for output.
  local reports=$build/reports
  local guest=allow_user_poisoning=0:allocator_may_return_null=1:log_path=$reports/asan
  rm -rf "$reports"
  # test/stress measures memory, which ASan holds on to. test/export links without a sanitizer.
  "${pytest[@]}" --ignore=test/{embed,export,python,stress} || failed+=(py)
  # Only one of the C cases releases all that it holds.
  export CFLAGS=-fsanitize=address,undefined
  ASAN_OPTIONS=$guest:detect_leaks=0 "${pytest[@]}" test/embed || failed+=(c)
  ASAN_OPTIONS=$guest "${pytest[@]}" test/embed -k leaks || failed+=(leaks)
  # The interpreter is not instrumented, and frees little at exit.
  LD_PRELOAD="$(clang-22 -print-file-name="libclang_rt.asan-$(uname -m).so") libstdc++.so.6" \
    ASAN_OPTIONS=$guest:detect_leaks=0 \
    "${pytest[@]}" -o "pythonpath=. test $build/python" test/python || failed+=(python)
  ! grep -rs -A30 'ERROR:\|runtime error:' "$reports" || failed+=(reports)
  if ((${#failed[@]})); then
    say "failed: ${failed[*]}"
    exit 1
  fi
}

sanitize_threads() {
  local build=$root/build/tsan name
  ninja -C "$build" -j "$(nproc)" oblea-unit-tests oblea_c
  # Guarded blocks would pass between threads under a lock that real ones do not take.
  export OBLEA_GUARD=0 OBLEA_CACHE_DIR=$build/cache
  "$build/bin/oblea-unit-tests" --gtest_brief=1 --gtest_filter='*Pool*'
  clang-22 -fsanitize=thread -O1 -g -I "$root/bindings/c" "$root"/test/embed/project/*.c \
    -L "$build/lib" -Wl,-rpath,"$build/lib" -loblea -lm -o "$build/bin/cases"
  rm -rf "$OBLEA_CACHE_DIR"
  # The second time, code comes from the cache on disk.
  for name in threads threads turns interrupts thread_interrupts; do
    "$build/bin/cases" "$name"
    say "$name: no race"
  done
}
