file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
if(sources)
  find_package(GTest REQUIRED)
  add_executable(oblea-unit-tests ${sources})
  target_link_libraries(oblea-unit-tests PRIVATE oblea_jit GTest::gtest GTest::gtest_main)
  target_precompile_headers(oblea-unit-tests REUSE_FROM oblea_dialect)
endif()

add_custom_target(check-lit USES_TERMINAL
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/lit -sv -Dbuild=${PROJECT_BINARY_DIR}
          -Dllvm_tools=${LLVM_TOOLS_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/lit)
