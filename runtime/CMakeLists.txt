# The runtime knows no compiler: it must not use LLVM or MLIR.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(oblea_runtime STATIC ${sources})
target_link_libraries(oblea_runtime PUBLIC oblea_options Threads::Threads)
