# Instrumented builds, for the `asan` and `tsan` presets. docs/testing.md says what they cannot see.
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
set(OBLEA_SANITIZER_FLAGS ${flags})
target_compile_definitions(oblea_options INTERFACE _GLIBCXX_ASSERTIONS)

# The sanitizers intercept `throw` by finding the real one in the shared C++ library. Their own
# runtime is in the executable, so a shared library of ours has undefined symbols.
get_target_property(options oblea_options INTERFACE_LINK_OPTIONS)
list(REMOVE_ITEM options -static-libstdc++ -static-libgcc)
list(APPEND options ${flags} $<$<NOT:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>>:-Wl,-z,undefs>)
set_target_properties(oblea_options PROPERTIES INTERFACE_LINK_OPTIONS "${options}")
# Debian's archive of ANTLR can go into a shared library only beside the static C++ library.
find_library(ANTLR_LIBRARY antlr4-runtime REQUIRED)

# Linked in, since some tests clear the environment. allow_user_poisoning: LLVM's inline allocators
# would poison slabs that its uninstrumented libraries then hand out. allocator_may_return_null:
# running out of memory is an error of ours. abort_on_error: 1 is an exit code of ours.
file(CONFIGURE OUTPUT SanitizerDefaults.c CONTENT [[
const char *__asan_default_options(void) {
  return "allow_user_poisoning=0:allocator_may_return_null=1:abort_on_error=1";
}
const char *__ubsan_default_options(void) { return "print_stacktrace=1"; }
]])
add_library(oblea_sanitizer_defaults OBJECT ${PROJECT_BINARY_DIR}/SanitizerDefaults.c)
set_target_properties(oblea_sanitizer_defaults PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(oblea_options INTERFACE
  oblea_sanitizer_defaults $<TARGET_OBJECTS:oblea_sanitizer_defaults>)
