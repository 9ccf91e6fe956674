# Defines the target Oblea::oblea, which depends on no other package.
include(${CMAKE_CURRENT_LIST_DIR}/ObleaTargets.cmake)
