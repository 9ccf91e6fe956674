# The parser stands apart from MLIR, so that the build can run it on the library.
file(GLOB sources CONFIGURE_DEPENDS syntax/*.cpp)
add_library(oblea_syntax STATIC ${sources})
target_link_libraries(oblea_syntax PUBLIC oblea_runtime PRIVATE oblea_grammar)

file(GLOB sources CONFIGURE_DEPENDS *.cpp check/*.cpp)
add_library(oblea_frontend STATIC ${sources})
target_link_libraries(oblea_frontend PUBLIC oblea_syntax oblea_dialect)
target_precompile_headers(oblea_frontend REUSE_FROM oblea_dialect)

# A `.uir` program has no host code, so its front end builds a DAG.
file(GLOB sources CONFIGURE_DEPENDS uir/*.cpp)
add_library(oblea_uir STATIC ${sources})
target_link_libraries(oblea_uir PUBLIC oblea_frontend oblea_passes)
target_precompile_headers(oblea_uir REUSE_FROM oblea_dialect)
