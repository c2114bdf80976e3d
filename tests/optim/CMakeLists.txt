plait_add_test(optim_test SOURCES optim_test.cpp LIBRARIES plait_test_support)
plait_add_test(optim_variants_test SOURCES variants_test.cpp LIBRARIES plait_test_support)

add_test(NAME optim_test_unfused COMMAND optim_test --gtest_brief=1)
set_tests_properties(optim_test_unfused PROPERTIES ENVIRONMENT PLAIT_FUSION=0)

plait_test_on_opencl(optim_test 4)
if(TEST optim_test_opencl)
  set_property(TEST optim_test_opencl APPEND PROPERTY ENVIRONMENT GTEST_FILTER=Rules.*)
endif()
