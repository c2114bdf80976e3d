plait_add_test(cpu_operations_test SOURCES matmul_test.cpp scan_test.cpp selection_test.cpp sort_test.cpp
               LIBRARIES plait_cpu plait_base)
plait_add_test(cpu_resources_test SOURCES memory_test.cpp threads_test.cpp LIBRARIES plait_cpu plait_base)
