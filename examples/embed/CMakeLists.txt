cmake_minimum_required(VERSION 3.16)
project(FitLine LANGUAGES C)

find_package(Oblea 0.1 REQUIRED)
add_executable(fit_line fit_line.c)
target_link_libraries(fit_line PRIVATE Oblea::oblea)
