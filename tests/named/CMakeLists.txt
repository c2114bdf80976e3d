plait_add_test(named_test
  SOURCES errors_test.cpp examples_test.cpp functions_test.cpp gradients_test.cpp layers_test.cpp members_test.cpp
          properties_test.cpp
  LIBRARIES plait_test_support)
# Optimising the templates would be most of the cost.
target_compile_options(named_test PRIVATE -O0)

add_test(NAME named_test_unfused COMMAND named_test --gtest_brief=1)
set_tests_properties(named_test_unfused PROPERTIES ENVIRONMENT PLAIT_FUSION=0)

find_program(PLAIT_GCC g++)
find_program(PLAIT_CLANG clang++)
foreach(compiler GCC CLANG)
  string(TOLOWER named_misuse_${compiler} name)
  add_test(NAME ${name} COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_misuse.py)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT CXX=${PLAIT_${compiler}})
  if(NOT PLAIT_${compiler})
    set_tests_properties(${name} PROPERTIES DISABLED ON)
  endif()
endforeach()

plait_test_on_opencl(named_test 20)
