plait_add_test(ops_test
  SOURCES
    binary_test.cpp checker_test.cpp composite_test.cpp creation_test.cpp dtype_test.cpp in_place_test.cpp
    indexing_test.cpp interface_test.cpp join_test.cpp order_test.cpp print_test.cpp product_test.cpp
    arrangement_test.cpp random_test.cpp reduction_test.cpp selection_test.cpp unary_test.cpp view_test.cpp
  LIBRARIES plait_test_support)
# Each of these has a table of rows, written with macros of the same names.
set_source_files_properties(binary_test.cpp composite_test.cpp order_test.cpp reduction_test.cpp selection_test.cpp
                            unary_test.cpp view_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# For time, this leaves out operators, numbers as operands, broadcasting and some gradients: a third of the kernels.
plait_test_on_opencl(ops_test 200
  --gtest_filter=-Binary.*Number*:Binary.Broadcasts:Binary.Operators*:*Gradient*:*Derivatives*)

# A case of these takes many kernels, so OpenCL gets a smaller sample.
plait_add_test(composed_ops_test SOURCES contraction_test.cpp search_test.cpp statistics_test.cpp
               LIBRARIES plait_test_support)
plait_test_on_opencl(composed_ops_test 2000)

foreach(program IN ITEMS ops_test composed_ops_test)
  add_test(NAME ${program}_unfused COMMAND ${program} --gtest_brief=1)
  set_tests_properties(${program}_unfused PROPERTIES ENVIRONMENT PLAIT_FUSION=0)
endforeach()
