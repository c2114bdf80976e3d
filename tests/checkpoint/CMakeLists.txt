plait_add_test(checkpoint_test SOURCES checkpoint_test.cpp LIBRARIES plait_test_support)
target_compile_definitions(checkpoint_test PRIVATE PLAIT_VERSION_1="${CMAKE_CURRENT_SOURCE_DIR}/version1")

if(PLAIT_BUILD_PYTHON)
  add_executable(checkpoint_runs runs.cpp)
  target_compile_options(checkpoint_runs PRIVATE -O0)
  target_link_libraries(checkpoint_runs PRIVATE plait::plait)
  add_test(NAME checkpoint_python COMMAND ${Python_EXECUTABLE} -B -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(checkpoint_python PROPERTIES ENVIRONMENT
    "PLAIT_BIN=${PROJECT_BINARY_DIR}/bin;PYTHONPATH=${PROJECT_BINARY_DIR}/python")
endif()
