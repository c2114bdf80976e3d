cmake_minimum_required(VERSION 3.25)
project(plait VERSION 0.1.0 DESCRIPTION "A small, fast tensor library with autograd" LANGUAGES CXX)

option(PLAIT_BUILD_TESTS "Build the tests" OFF)
option(PLAIT_BUILD_EXAMPLES "Build the examples" OFF)
option(PLAIT_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(PLAIT_WARNINGS_AS_ERRORS "Fail the build on a warning" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# The GPU backends are found beside the library, so everything is built into one folder that can be copied.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_BUILD_RPATH $ORIGIN)
set(CMAKE_INSTALL_RPATH $ORIGIN)

add_compile_options(-Wall -Wextra -Wno-sign-compare $<$<BOOL:${PLAIT_WARNINGS_AS_ERRORS}>:-Werror>)

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
add_subdirectory(src)

if(PLAIT_BUILD_TESTS)
  enable_testing()
  find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
  add_subdirectory(tests)
  add_subdirectory(tests/layers)
endif()
if(PLAIT_BUILD_EXAMPLES)
  add_subdirectory(examples)
  if(PLAIT_BUILD_TESTS)
    add_subdirectory(tests/examples)
  endif()
endif()
