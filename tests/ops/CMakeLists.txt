plait_add_test(ops_test
  SOURCES
    binary_test.cpp checker_test.cpp composite_test.cpp contraction_test.cpp creation_test.cpp dtype_test.cpp
    in_place_test.cpp indexing_test.cpp interface_test.cpp join_test.cpp order_test.cpp print_test.cpp product_test.cpp
    random_test.cpp reduction_test.cpp search_test.cpp selection_test.cpp unary_test.cpp view_test.cpp
  LIBRARIES plait_test_support)

add_test(NAME ops_test_unfused COMMAND ops_test --gtest_brief=1)
set_tests_properties(ops_test_unfused PROPERTIES ENVIRONMENT PLAIT_FUSION=0)

plait_test_on_opencl(ops_test 200)
