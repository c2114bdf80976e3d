plait_add_test(diagnostics_test SOURCES anomaly_test.cpp memory_test.cpp profiler_test.cpp testing_test.cpp
               LIBRARIES plait_test_support)
plait_test_on_opencl(diagnostics_test 1)
