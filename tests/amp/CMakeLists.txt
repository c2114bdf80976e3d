plait_add_test(amp_test SOURCES autocast_test.cpp grad_scaler_test.cpp LIBRARIES plait_test_support)
plait_test_on_opencl(amp_test 8)
