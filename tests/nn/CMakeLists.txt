plait_add_test(nn_test SOURCES elementwise_test.cpp functional_test.cpp layers_test.cpp LIBRARIES plait_test_support)

add_test(NAME nn_test_unfused COMMAND nn_test --gtest_brief=1)
set_tests_properties(nn_test_unfused PROPERTIES ENVIRONMENT PLAIT_FUSION=0)

plait_test_on_opencl(nn_test 800)
if(TEST nn_test_opencl)
  # The other tests are not sampled, and would double the number of kernels.
  set_property(TEST nn_test_opencl APPEND
               PROPERTY ENVIRONMENT GTEST_FILTER=*.MatchesTheReference:Activation.*)
endif()

plait_add_test(convolution_test SOURCES convolution_kernels_test.cpp convolution_test.cpp inference_test.cpp
               LIBRARIES plait_test_support)
plait_test_on_opencl(convolution_test 400)
if(TEST convolution_test_opencl)
  set_property(TEST convolution_test_opencl APPEND
               PROPERTY ENVIRONMENT GTEST_FILTER=Convolution.MatchesTheReference:MaxPool.MatchesTheReference)
endif()

plait_add_test(volumes_test SOURCES volumes_test.cpp LIBRARIES plait_test_support)

plait_add_test(module_test SOURCES module_copies_test.cpp module_test.cpp LIBRARIES plait_test_support)

plait_add_test(module_tools_test SOURCES module_tools_test.cpp LIBRARIES plait_test_support)
plait_add_test(pointwise_test SOURCES pointwise_test.cpp LIBRARIES plait_test_support)
plait_add_test(sequences_test SOURCES sequences_test.cpp LIBRARIES plait_test_support)

plait_add_test(nn_kernels_test SOURCES kernels_test.cpp LIBRARIES plait_test_support hwy::hwy)
target_compile_definitions(nn_kernels_test PRIVATE $<TARGET_PROPERTY:plait_cpu,INTERFACE_COMPILE_DEFINITIONS>)
