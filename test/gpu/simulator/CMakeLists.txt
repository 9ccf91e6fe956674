file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(oblea-cuda-simulator SHARED ${sources})
target_link_libraries(oblea-cuda-simulator PRIVATE oblea_options Threads::Threads)
target_compile_options(oblea-cuda-simulator PRIVATE -O2 -fno-math-errno)
target_link_options(oblea-cuda-simulator PRIVATE
  -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map -Wl,-z,defs -Wl,-z,nodelete)
set_target_properties(oblea-cuda-simulator PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/simulator)
