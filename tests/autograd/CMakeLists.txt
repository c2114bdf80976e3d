plait_add_test(autograd_test SOURCES aliasing_test.cpp data_test.cpp engine_test.cpp function_test.cpp
               LIBRARIES plait_test_support)

add_test(NAME autograd_test_unfused COMMAND autograd_test --gtest_brief=1)
set_tests_properties(autograd_test_unfused PROPERTIES ENVIRONMENT PLAIT_FUSION=0)

plait_test_on_opencl(autograd_test 1)
