file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(oblea_jit STATIC ${sources})
target_link_libraries(oblea_jit PUBLIC oblea_frontend oblea_passes oblea_stdlib
  MLIRBuiltinToLLVMIRTranslation MLIRLLVMToLLVMIRTranslation MLIRTargetLLVMIRExport
  MLIRNVVMToLLVMIRTranslation ${OBLEA_LLVM_LIBRARIES})
target_precompile_headers(oblea_jit REUSE_FROM oblea_dialect)
