find_package(GTest REQUIRED)
plait_add_test(dataset_test SOURCES dataset_test.cpp LIBRARIES example_dataset)

add_test(NAME attention COMMAND attention)

add_test(NAME fashion_mnist COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_fashion_mnist.py)
set_tests_properties(fashion_mnist PROPERTIES ENVIRONMENT "FASHION_MNIST=$<TARGET_FILE:fashion_mnist>")

if(PLAIT_BUILD_PYTHON)
  foreach(name IN ITEMS language models)
    add_test(NAME ${name} COMMAND ${Python_EXECUTABLE} -B -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  endforeach()
  set_tests_properties(language models PROPERTIES ENVIRONMENT
    "PLAIT_BIN=${PROJECT_BINARY_DIR}/bin;PYTHONPATH=${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/examples")
endif()

if(PLAIT_BUILD_PYTHON AND TARGET example_hub)
  add_executable(read_json read_json.cpp)
  target_link_libraries(read_json PRIVATE example_hub nlohmann_json::nlohmann_json)
  add_test(NAME hub COMMAND ${Python_EXECUTABLE} -B -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/test_hub.py)
  set_tests_properties(hub PROPERTIES ENVIRONMENT "PLAIT_BIN=${PROJECT_BINARY_DIR}/bin;PYTHONPATH=${PROJECT_SOURCE_DIR}/examples")
endif()
