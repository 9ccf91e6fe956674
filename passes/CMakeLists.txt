oblea_tablegen(Passes.h.inc Passes.td -gen-pass-decls -name Oblea)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/dag)
oblea_tablegen(dag/Interfaces.h.inc dag/Interfaces.td -gen-op-interface-decls)
oblea_tablegen(dag/Interfaces.cpp.inc dag/Interfaces.td -gen-op-interface-defs)
add_custom_target(oblea_passes_generated DEPENDS ${generated})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(oblea_passes STATIC ${sources})
add_dependencies(oblea_passes oblea_passes_generated)
target_link_libraries(oblea_passes PUBLIC oblea_dialect
  MLIRArithDialect MLIRArithToLLVM MLIRControlFlowDialect MLIRControlFlowToLLVM MLIRLLVMDialect
  MLIRSCFDialect MLIRSCFToControlFlow MLIRUBToLLVM
  MLIRVectorDialect MLIRVectorToLLVM MLIRGPUDialect MLIRGPUToNVVMTransforms MLIRNVVMDialect)
target_precompile_headers(oblea_passes REUSE_FROM oblea_dialect)
