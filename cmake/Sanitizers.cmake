# Instrumented builds, for the `asan` and `tsan` presets. docs/fuzzing.md says what they cannot see.
set(OBLEA_SANITIZE "" CACHE STRING "address (with UBSan and libFuzzer's coverage), thread, or empty")
if(NOT OBLEA_SANITIZE)
  return()
elseif(OBLEA_SANITIZE STREQUAL "address")
  # vptr and function need every class and callee to be instrumented, and Debian's LLVM is not.
  set(flags -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize=vptr,function
      -fno-sanitize-recover=all)
elseif(OBLEA_SANITIZE STREQUAL "thread")
  set(flags -fsanitize=thread)
else()
  message(FATAL_ERROR "OBLEA_SANITIZE is address or thread, not ${OBLEA_SANITIZE}")
endif()

target_compile_options(oblea_options INTERFACE ${flags} -fno-omit-frame-pointer -gline-tables-only)
target_compile_definitions(oblea_options INTERFACE _GLIBCXX_ASSERTIONS)

# The sanitizers intercept `throw` by finding the real one in the shared C++ library. Their own
# runtime is in the executable, so a shared library of ours has undefined symbols.
get_target_property(options oblea_options INTERFACE_LINK_OPTIONS)
list(REMOVE_ITEM options -static-libstdc++ -static-libgcc)
list(APPEND options ${flags} $<$<NOT:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>>:-Wl,-z,undefs>)
set_target_properties(oblea_options PROPERTIES INTERFACE_LINK_OPTIONS "${options}")
