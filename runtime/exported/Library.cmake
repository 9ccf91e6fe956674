# lib/liboblea_export.a, which exported functions link with. It is one object that holds only what
# its functions reach, the C++ library included, and shows no other symbol. So a C compiler links it,
# and it clashes with no library of the program's own.

# An image and its code depend on these declarations, so a change in them is a new version.
set(digests ${PROJECT_VERSION} ${CMAKE_SYSTEM_PROCESSOR})
foreach(name exported/Image.h exported/Image.cpp exported/Snapshot.h exported/oblea_export.h
    object/DTypes.def
    object/Object.h plan/Nest.h plan/Pictures.h plan/Plan.h plan/Prologue.h plan/Tiling.h
    plan/Windows.h
    system/Error.h system/ErrorCodes.def tensor/Format.h tensor/Layout.h)
  file(SHA256 ${CMAKE_CURRENT_SOURCE_DIR}/${name} digest)
  list(APPEND digests ${digest})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${name})
endforeach()
string(SHA256 digest "${digests}")
set_source_files_properties(exported/Image.cpp PROPERTIES
  COMPILE_DEFINITIONS OBLEA_IMAGE_VERSION="${digest}")

foreach(name message set_threads find_routine open call save close)
  list(APPEND roots -Wl,--undefined=oblea_export_${name})
endforeach()
set(OBLEA_EXPORT_LIBRARY ${PROJECT_BINARY_DIR}/lib/liboblea_export.a CACHE INTERNAL "")
find_program(OBLEA_OBJCOPY llvm-objcopy HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
add_custom_command(OUTPUT ${OBLEA_EXPORT_LIBRARY} DEPENDS oblea_runtime VERBATIM
  COMMAND ${CMAKE_CXX_COMPILER} -r -nostdlib -fuse-ld=lld -o oblea_export.o ${roots}
          -Wl,--gc-sections,--force-group-allocation,--unique $<TARGET_FILE:oblea_runtime>
          ${OBLEA_LIB_deflate} ${OBLEA_LIB_minizip} ${OBLEA_LIB_z} -l:libstdc++.a
  COMMAND ${OBLEA_OBJCOPY} --wildcard --keep-global-symbol=oblea_export_* --strip-unneeded
          oblea_export.o
  COMMAND ${CMAKE_COMMAND} -E make_directory ${PROJECT_BINARY_DIR}/lib
  COMMAND ${CMAKE_AR} rcs ${OBLEA_EXPORT_LIBRARY} oblea_export.o)
add_custom_target(oblea-export-library ALL DEPENDS ${OBLEA_EXPORT_LIBRARY})
