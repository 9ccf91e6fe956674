file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(oblea_jit STATIC ${sources})
target_link_libraries(oblea_jit PUBLIC oblea_frontend oblea_passes oblea_stdlib
  MLIRBuiltinToLLVMIRTranslation MLIRLLVMToLLVMIRTranslation MLIRTargetLLVMIRExport
  MLIRNVVMToLLVMIRTranslation ${OBLEA_LLVM_LIBRARIES})
# The cache on disk tells builds apart by this hash of the linked file.
target_link_options(oblea_jit INTERFACE -Wl,--build-id=sha1)
target_precompile_headers(oblea_jit REUSE_FROM oblea_dialect)

# Each exported header starts with this one.
set(common ${PROJECT_SOURCE_DIR}/runtime/exported/oblea_export.h)
file(READ ${common} text)
file(CONFIGURE OUTPUT export/Common.inc CONTENT "R\"header(@text@)header\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${common})
