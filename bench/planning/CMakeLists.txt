add_executable(oblea-bench-planning Main.cpp)
target_link_libraries(oblea-bench-planning PRIVATE oblea_passes)
target_precompile_headers(oblea-bench-planning REUSE_FROM oblea_dialect)
