plait_add_test(files_test SOURCES files_test.cpp pt_test.cpp temporaries_test.cpp LIBRARIES plait_test_support)
plait_test_on_opencl(files_test 1)
