file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(oblea_c SHARED ${sources})
add_library(Oblea::oblea ALIAS oblea_c)
# The ABI only grows, so the SOVERSION stays. The precompiled header allows no DEFINE_SYMBOL.
set_target_properties(oblea_c PROPERTIES
  OUTPUT_NAME oblea EXPORT_NAME oblea VERSION ${PROJECT_VERSION} SOVERSION 0 DEFINE_SYMBOL ""
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  PUBLIC_HEADER ${CMAKE_CURRENT_SOURCE_DIR}/oblea.h
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/oblea.map)
target_include_directories(oblea_c INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)

# LLVM's compressors are linked statically where that is possible, so that it needs only libc.
find_library(OBLEA_LIB_zstd NAMES libzstd.a zstd)
if(OBLEA_LIB_zstd)
  set(archives ${OBLEA_LIB_zstd})
endif()
target_link_libraries(oblea_c PRIVATE oblea_jit ${archives} ${OBLEA_LIB_z})
# It is never unloaded, because its worker threads never end.
target_link_options(oblea_c PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/oblea.map,--exclude-libs=ALL,--no-undefined
  LINKER:-z,nodelete LINKER:-Bsymbolic-functions LINKER:--wrap=__cxa_atexit,--wrap=arc4random)
target_precompile_headers(oblea_c REUSE_FROM oblea_dialect)
set_source_files_properties(Process.cpp PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON COMPILE_DEFINITIONS OBLEA_VERSION="${PROJECT_VERSION}")
set_source_files_properties(StaticAntlr.cpp PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS "-isystem${ANTLR_INCLUDE_DIR}")
