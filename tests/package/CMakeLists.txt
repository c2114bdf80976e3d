add_test(NAME package
         COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DCONFIG=$<CONFIG> -DCOMPILER=${CMAKE_CXX_COMPILER}
                 -DGENERATOR=${CMAKE_GENERATOR} -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/scratch
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/install_and_use.cmake)
set_tests_properties(package PROPERTIES PASS_REGULAR_EXPRESSION "y = 3\\.0 x \\+ 2\\.0"
                                        FAIL_REGULAR_EXPRESSION "CMake Error")
