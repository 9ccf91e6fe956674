find_package(CLI11 REQUIRED CONFIG)

# libedit, what it needs, and LLVM's compressors are linked statically where that is possible: every
# shared library adds to the start of every run.
find_library(OBLEA_LIBEDIT NAMES libedit.a edit REQUIRED)
set(archives ${OBLEA_LIBEDIT})
foreach(name tinfo bsd md z zstd)
  find_library(OBLEA_LIB_${name} NAMES lib${name}.a ${name})
  if(OBLEA_LIB_${name})
    list(APPEND archives ${OBLEA_LIB_${name}})
  endif()
endforeach()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS oblea/*.cpp)
add_executable(oblea ${sources})
target_link_libraries(oblea PRIVATE oblea_jit oblea_uir LLVMSupportLSP CLI11::CLI11 ${archives}
  Threads::Threads)
add_dependencies(oblea oblea-export-library)
target_precompile_headers(oblea REUSE_FROM oblea_dialect)
set_source_files_properties(oblea/CommandLine.cpp PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON COMPILE_DEFINITIONS OBLEA_VERSION="${PROJECT_VERSION}")

add_executable(oblea-opt oblea-opt/Main.cpp)
target_link_libraries(oblea-opt PRIVATE oblea_jit MLIROptLib)
target_precompile_headers(oblea-opt REUSE_FROM oblea_dialect)
