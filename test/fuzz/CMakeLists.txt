# With the `asan` preset these are libFuzzer's; otherwise they only replay the files they are given.
add_library(oblea_fuzz_main OBJECT Main.cpp)
target_link_libraries(oblea_fuzz_main PUBLIC oblea_options)
if(OBLEA_SANITIZE STREQUAL "address")
  target_compile_definitions(oblea_fuzz_main PRIVATE OBLEA_LIBFUZZER)
  target_link_options(oblea_fuzz_main INTERFACE -fsanitize=fuzzer)
endif()

add_library(oblea_fuzz_data STATIC Data.cpp)
target_link_libraries(oblea_fuzz_data PUBLIC oblea_runtime)

foreach(source Csv Idx Npy Safetensors)
  string(TOLOWER ${source} name)
  add_executable(oblea-fuzz-${name} targets/${source}.cpp)
  target_link_libraries(oblea-fuzz-${name} PRIVATE oblea_fuzz_main oblea_fuzz_data)
endforeach()

add_library(oblea_fuzz_mutator OBJECT Mutator.cpp)
target_link_libraries(oblea_fuzz_mutator PUBLIC oblea_options)

foreach(source Source Uir)
  string(TOLOWER ${source} name)
  add_executable(oblea-fuzz-${name} targets/${source}.cpp)
  target_link_libraries(oblea-fuzz-${name} PRIVATE oblea_fuzz_main oblea_fuzz_mutator oblea_jit oblea_uir)
  target_precompile_headers(oblea-fuzz-${name} REUSE_FROM oblea_dialect)
endforeach()
