plait_add_test(cpu_operations_test
               SOURCES convolution_test.cpp distance_test.cpp matmul_test.cpp quantized_test.cpp scan_test.cpp
                       selection_test.cpp sort_test.cpp
               LIBRARIES plait_cpu plait_cpu_inference plait_cpu_quantized plait_host plait_base)
plait_add_test(interpreter_test
               SOURCES interpreter_test.cpp jit_test.cpp program_case.cpp reduction_test.cpp reference_program.cpp
               LIBRARIES plait_cpu plait_cpu_inference plait_cpu_quantized plait_host plait_base)
plait_add_test(math_test SOURCES math_test.cpp reference_program.cpp LIBRARIES plait_cpu plait_cpu_inference plait_cpu_quantized plait_host plait_base)
plait_add_test(small_program_test SOURCES small_program_test.cpp LIBRARIES plait_cpu plait_cpu_inference plait_cpu_quantized plait_host plait_base)
