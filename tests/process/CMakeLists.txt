add_library(plait_test_service OBJECT service.cpp)
target_compile_options(plait_test_service PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
target_link_libraries(plait_test_service PUBLIC plait_test_support)

plait_add_test(threads_stress_test SOURCES fork_test.cpp threads_test.cpp LIBRARIES plait_test_service)
plait_add_test(process_test SOURCES float_mode_test.cpp manners_test.cpp LIBRARIES plait_test_service)
