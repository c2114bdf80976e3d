plait_add_test(nn_test SOURCES functional_test.cpp LIBRARIES plait_test_support)

add_test(NAME nn_test_unfused COMMAND nn_test --gtest_brief=1)
set_tests_properties(nn_test_unfused PROPERTIES ENVIRONMENT PLAIT_FUSION=0)

plait_test_on_opencl(nn_test 200)
