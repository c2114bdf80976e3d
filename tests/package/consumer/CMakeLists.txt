cmake_minimum_required(VERSION 3.16)
project(consumer LANGUAGES CXX)

find_package(plait 0.1 REQUIRED)

add_executable(fit_line ../../../examples/fit_line.cpp)
target_link_libraries(fit_line PRIVATE plait::plait)
target_compile_options(fit_line PRIVATE -Wall -Wextra -Wpedantic -Werror)
