# For a wheel, which is configured without the preset: finds the compiler and MLIR, or says what to
# install. It runs before `project` looks for a compiler.
file(READ ${CMAKE_SOURCE_DIR}/dev script)
string(REGEX MATCH "build_packages=\\(([^)]*)\\)" _ "${script}")
string(REGEX MATCHALL "[^ \n]+" packages "${CMAKE_MATCH_1}")
# pip brings the first two, and a wheel does without the others.
list(REMOVE_ITEM packages cmake ninja-build ccache libgtest-dev)

set(release "")
if(EXISTS /etc/os-release)
  file(STRINGS /etc/os-release release REGEX "^ID(_LIKE)?=.*(debian|ubuntu)")
endif()
if(release)
  set(missing "")
  foreach(package ${packages})
    execute_process(COMMAND dpkg-query -W -f "\${db:Status-Status}" ${package}
      OUTPUT_VARIABLE status ERROR_QUIET)
    if(NOT status STREQUAL "installed")
      string(APPEND missing " ${package}")
    endif()
  endforeach()
  if(missing)
    message(FATAL_ERROR "Building Oblea needs packages that are not installed. As root, run:\n"
      "  apt-get install${missing}\n"
      "If apt lacks LLVM 22, add the repository that https://apt.llvm.org describes.\n")
  endif()
endif()

find_program(CMAKE_C_COMPILER NAMES clang-22 clang)
find_program(CMAKE_CXX_COMPILER NAMES clang++-22 clang++)
if(NOT CMAKE_C_COMPILER OR NOT CMAKE_CXX_COMPILER)
  list(JOIN packages " " packages)
  message(FATAL_ERROR "Building Oblea needs clang, LLVM and MLIR 22. Install your system's "
    "equivalents of these Debian packages:\n  ${packages}\n")
endif()
list(APPEND CMAKE_PREFIX_PATH /usr/lib/llvm-22)
