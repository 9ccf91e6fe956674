# The Python package. A wheel's build names its interpreter; otherwise it is that of build/venv,
# once `./dev` has filled that, and the package is put together in build/python.
set(OBLEA_VENV ${PROJECT_BINARY_DIR}/venv CACHE PATH "The environment that has nanobind and NumPy")
set(severity FATAL_ERROR)
if(NOT SKBUILD)
  file(GLOB nanobind CONFIGURE_DEPENDS ${OBLEA_VENV}/lib/*/site-packages/nanobind)
  if(NOT nanobind)
    return()
  endif()
  set(Python_EXECUTABLE ${OBLEA_VENV}/bin/python)
  set(severity WARNING)
endif()
find_package(Python 3.10 COMPONENTS Interpreter Development.Module NumPy)
if(NOT Python_FOUND)
  message(${severity} "The Python package needs Python 3.10 or later with its headers. On Debian:\n"
    "  apt-get install python3-dev\n")
  return()
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# It keeps to the stable ABI, and the package nanobind-backend has what depends on Python's version.
# Not with oblea_options: Python ends a daemon thread by unwinding it, which takes the shared libgcc.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(oblea-python NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN oblea
  BACKEND_MODULE nanobind_backend ${sources})
target_include_directories(oblea-python PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(oblea-python PRIVATE
  -Wall -Wextra -Wno-missing-field-initializers ${OBLEA_SANITIZER_FLAGS})
target_link_libraries(oblea-python PRIVATE oblea_c Python::NumPy)
target_link_options(oblea-python PRIVATE -fuse-ld=lld)
set(package ${PROJECT_BINARY_DIR}/python/oblea)
set_target_properties(oblea-python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN)

if(SKBUILD)
  install(TARGETS oblea-python LIBRARY DESTINATION oblea COMPONENT python)
  install(TARGETS oblea RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
  install(FILES ${OBLEA_EXPORT_LIBRARY} DESTINATION ${SKBUILD_DATA_DIR}/lib COMPONENT python)
  include(Notices.cmake)
  # A wheel has no links, so the library goes in once, under the name that the extension asks for.
  set_property(TARGET oblea_c PROPERTY VERSION)
  set_property(TARGET oblea_c PROPERTY SOVERSION)
  set_property(TARGET oblea_c PROPERTY PUBLIC_HEADER)
  install(TARGETS oblea_c LIBRARY DESTINATION oblea COMPONENT python)
else()
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/oblea oblea/*.py)
  file(MAKE_DIRECTORY ${package})
  file(GLOB backend CONFIGURE_DEPENDS ${OBLEA_VENV}/lib/*/site-packages/nanobind_backend)
  if(backend)
    file(CREATE_LINK ${backend} ${PROJECT_BINARY_DIR}/python/nanobind_backend SYMBOLIC)
  endif()
  foreach(name ${files})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/oblea/${name} ${package}/${name} SYMBOLIC)
  endforeach()
endif()
