# The routes that build plait afresh are left to `./dev package`.
if(PLAIT_BUILD_PYTHON AND PLAIT_INSTALL AND BUILD_SHARED_LIBS)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
  add_test(NAME package COMMAND ${Python_EXECUTABLE} -B -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/test_build.py)
  set_tests_properties(package PROPERTIES ENVIRONMENT PLAIT_BUILD=${PROJECT_BINARY_DIR})
endif()
