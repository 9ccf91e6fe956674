# `cmake --install`. The component `runtime` is the command and the libraries; `development` is the
# header, the package for find_package(Oblea), and oblea-opt.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS oblea RUNTIME COMPONENT runtime)
install(FILES ${OBLEA_EXPORT_LIBRARY} DESTINATION lib COMPONENT runtime)
install(TARGETS oblea-opt RUNTIME COMPONENT development)
install(TARGETS oblea_c EXPORT Oblea
  LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
  PUBLIC_HEADER COMPONENT development
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Oblea)
install(EXPORT Oblea NAMESPACE Oblea:: FILE ObleaTargets.cmake DESTINATION ${package}
  COMPONENT development)
write_basic_package_version_file(ObleaConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/ObleaConfig.cmake ${PROJECT_BINARY_DIR}/ObleaConfigVersion.cmake
  DESTINATION ${package} COMPONENT development)
