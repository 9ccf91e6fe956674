# The runtime knows no compiler: it must not use LLVM or MLIR.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(oblea_runtime STATIC ${sources})
target_link_libraries(oblea_runtime PUBLIC oblea_options Threads::Threads)

# Static, because every shared library adds to the start of every run. libcurl is loaded at the first
# download, and brings its own OpenSSL and zlib, so ours must not be exported.
find_package(nlohmann_json REQUIRED CONFIG)
find_path(OBLEA_CURL_HEADERS curl/curl.h REQUIRED)
target_include_directories(oblea_runtime SYSTEM PRIVATE ${OBLEA_CURL_HEADERS})
target_link_libraries(oblea_runtime PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
foreach(name crypto deflate icuuc minizip z)
  find_library(OBLEA_LIB_${name} NAMES lib${name}.a ${name} REQUIRED)
  target_link_libraries(oblea_runtime PRIVATE ${OBLEA_LIB_${name}})
  target_link_options(oblea_runtime INTERFACE -Wl,--exclude-libs=lib${name}.a)
endforeach()

# Eigen keeps large temporaries off the stack, of which a host's thread may have little.
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
target_link_libraries(oblea_runtime PRIVATE Eigen3::Eigen)
target_compile_definitions(oblea_runtime PRIVATE
  EIGEN_MPL2_ONLY EIGEN_NO_DEBUG EIGEN_STACK_ALLOCATION_LIMIT=16384)

find_path(OBLEA_HIGHWAY_HEADERS hwy/contrib/sort/vqsort-inl.h REQUIRED)
target_include_directories(oblea_runtime SYSTEM PRIVATE ${OBLEA_HIGHWAY_HEADERS})

include(exported/Library.cmake)
