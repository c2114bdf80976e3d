plait_add_test(runtime_test SOURCES control_groups_test.cpp memory_test.cpp threads_test.cpp LIBRARIES plait_host plait_base)
