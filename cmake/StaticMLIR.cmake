# Finds LLVM and MLIR, and links them statically: the shared libraries take 30 ms to load.
find_package(MLIR REQUIRED CONFIG)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "Oblea needs LLVM and MLIR 22, not ${LLVM_VERSION}")
endif()

llvm_map_components_to_libnames(OBLEA_LLVM_LIBRARIES orcjit passes linker native NVPTX frontendopenmp)

# Debian's MLIR archives name the shared LLVM library as their dependency.
foreach(target ${MLIR_EXPORTED_TARGETS})
  get_target_property(kind ${target} TYPE)
  get_target_property(libraries ${target} INTERFACE_LINK_LIBRARIES)
  if(kind STREQUAL "STATIC_LIBRARY" AND libraries AND "LLVM" IN_LIST libraries)
    list(REMOVE_ITEM libraries LLVM)
    set_target_properties(${target} PROPERTIES
      INTERFACE_LINK_LIBRARIES "${libraries};${OBLEA_LLVM_LIBRARIES}")
  endif()
endforeach()

add_library(oblea_mlir INTERFACE)
target_include_directories(oblea_mlir SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
target_link_libraries(oblea_mlir INTERFACE oblea_options MLIRIR MLIRPass)

# oblea_tablegen(OUTPUT INPUT ARGS...): runs mlir-tblgen, and adds OUTPUT to `generated`.
function(oblea_tablegen output input)
  file(GLOB_RECURSE definitions CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/*.td)
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  add_custom_command(OUTPUT ${output} DEPENDS ${definitions}
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen ${ARGN} ${includes} -I${PROJECT_SOURCE_DIR}
            ${CMAKE_CURRENT_SOURCE_DIR}/${input} -o ${output} --write-if-changed)
  set(generated ${generated} ${CMAKE_CURRENT_BINARY_DIR}/${output} PARENT_SCOPE)
endfunction()
