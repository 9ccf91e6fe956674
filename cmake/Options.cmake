# Flags that every target of ours shares.
add_library(oblea_options INTERFACE)
target_include_directories(oblea_options INTERFACE ${PROJECT_SOURCE_DIR})
target_include_directories(oblea_options SYSTEM INTERFACE ${PROJECT_BINARY_DIR})
target_compile_options(oblea_options INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers -Wno-missing-designated-field-initializers
  -ffp-contract=off -ffunction-sections -fdata-sections
  -fPIC -fvisibility=hidden -fvisibility-inlines-hidden)
# The same objects go into the shared library. An executable is linked at a fixed address, so that
# there is nothing to relocate, which is most of a fast start.
target_link_options(oblea_options INTERFACE
  -fuse-ld=lld $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-no-pie>
  -Wl,--gc-sections -Wl,--as-needed -static-libstdc++ -static-libgcc)

find_program(CCACHE ccache)
if(CCACHE)
  # ccache needs these two concessions to cache files that use a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_SLOPPINESS=pch_defines,time_macros
      ${CCACHE})
  target_compile_options(oblea_options INTERFACE "SHELL:-Xclang -fno-pch-timestamp")
endif()
