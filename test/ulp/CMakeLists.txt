add_executable(oblea-ulp Accuracy.cpp Exactness.cpp Main.cpp Primitive.cpp Reference.cpp Sweep.cpp)
target_link_libraries(oblea-ulp PRIVATE oblea_jit)
target_precompile_headers(oblea-ulp REUSE_FROM oblea_dialect)
