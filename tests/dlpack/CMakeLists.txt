plait_add_test(dlpack_test SOURCES dlpack_test.cpp LIBRARIES plait::plait dlpack::dlpack)
target_include_directories(dlpack_test PRIVATE ${PROJECT_SOURCE_DIR}/src)

add_library(dlpack_bridge MODULE bridge.cpp)
target_link_libraries(dlpack_bridge PRIVATE plait::plait)
