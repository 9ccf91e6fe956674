find_program(ANTLR antlr4 REQUIRED)
find_path(ANTLR_INCLUDE_DIR antlr4-runtime.h PATH_SUFFIXES antlr4-runtime REQUIRED)
find_library(ANTLR_LIBRARY libantlr4-runtime.a antlr4-runtime REQUIRED)

set(generated ObleaLexer.cpp ObleaLexer.h ObleaParser.cpp ObleaParser.h)
add_custom_command(OUTPUT ${generated} DEPENDS Oblea.g4
  COMMAND ${ANTLR} -Dlanguage=Cpp -no-listener -no-visitor -Werror -package oblea
          -Xexact-output-dir -o ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/Oblea.g4)

add_library(oblea_grammar STATIC ${generated})
target_include_directories(oblea_grammar SYSTEM PUBLIC ${ANTLR_INCLUDE_DIR})
target_link_libraries(oblea_grammar PUBLIC oblea_options ${ANTLR_LIBRARY})
# The generator predates C++20's char8_t.
target_compile_options(oblea_grammar PRIVATE -w -fno-char8_t)
