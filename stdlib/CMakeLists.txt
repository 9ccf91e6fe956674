add_executable(oblea-embed Embed.cpp)
target_link_libraries(oblea-embed PRIVATE oblea_syntax)
set_target_properties(oblea-embed PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.oblea)
add_custom_command(OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/Library.cpp DEPENDS oblea-embed ${files}
  COMMAND oblea-embed ${CMAKE_CURRENT_BINARY_DIR}/Library.cpp ${files}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
add_library(oblea_stdlib STATIC ${CMAKE_CURRENT_BINARY_DIR}/Library.cpp)
target_link_libraries(oblea_stdlib PUBLIC oblea_options)
