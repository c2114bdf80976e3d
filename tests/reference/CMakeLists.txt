find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)

add_test(NAME reference COMMAND ${Python_EXECUTABLE} -B -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(reference PROPERTIES
                     ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/tools/reference")
