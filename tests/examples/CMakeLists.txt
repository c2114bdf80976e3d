find_package(GTest REQUIRED)
plait_add_test(dataset_test SOURCES dataset_test.cpp LIBRARIES example_dataset)

add_test(NAME attention COMMAND attention)

add_test(NAME fashion_mnist COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_fashion_mnist.py)
set_tests_properties(fashion_mnist PROPERTIES ENVIRONMENT "FASHION_MNIST=$<TARGET_FILE:fashion_mnist>")
