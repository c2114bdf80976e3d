plait_add_test(dlpack_test SOURCES dlpack_test.cpp LIBRARIES plait::plait dlpack::dlpack)

add_library(dlpack_bridge MODULE bridge.cpp)
target_link_libraries(dlpack_bridge PRIVATE plait::plait)
