plait_add_test(func_test SOURCES func_test.cpp LIBRARIES plait_test_support)
# It instantiates many small templates, which take longer to optimise than to run.
target_compile_options(func_test PRIVATE -O0)

plait_test_on_opencl(func_test 1 --gtest_filter=Transforms.Jacobians*:Modules.EachExample*:Rules.*)
