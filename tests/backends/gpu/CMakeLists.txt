plait_add_test(gpu_host_test SOURCES disk_cache_test.cpp driver_use_test.cpp region_test.cpp
               LIBRARIES plait_gpu plait_base)

set(kernel_dump ${PROJECT_BINARY_DIR}/kernel_dump)

# plait_collect_kernels(test) has `nvrtc_test` compile the CUDA twin of every kernel that `test` generates, and keeps
# the test's kernel caches in the build folder. Call it in the folder that added the test.
function(plait_collect_kernels test)
  set_property(TEST ${test} APPEND PROPERTY FIXTURES_REQUIRED empty_kernel_dump)
  set_property(TEST ${test} APPEND PROPERTY FIXTURES_SETUP kernel_dump)
  # Unless told not to, PoCL compiles each kernel a second time when it is first launched.
  set_property(
    TEST ${test} APPEND
    PROPERTY ENVIRONMENT PLAIT_DUMP_KERNELS=${PROJECT_BINARY_DIR}/kernel_dump
             PLAIT_CACHE_DIR=${PROJECT_BINARY_DIR}/cache
             POCL_CACHE_DIR=${PROJECT_BINARY_DIR}/cache/pocl
             POCL_WORK_GROUP_SPECIALIZATION=0)
endfunction()

add_test(NAME empty_kernel_dump COMMAND ${CMAKE_COMMAND} -E rm -rf ${kernel_dump})
set_tests_properties(empty_kernel_dump PROPERTIES FIXTURES_SETUP empty_kernel_dump)

if(NOT TARGET plait_cuda AND NOT TARGET plait_opencl)
  return()
endif()

plait_add_test(
  gpu_backend_test
  SOURCES device_test.cpp map_test.cpp matmul_test.cpp memory_test.cpp ops_test.cpp order_test.cpp reduce_test.cpp
          selection_test.cpp spoilage_test.cpp
  LIBRARIES plait_cpu plait_cpu_inference plait_cpu_quantized plait_host plait_base ${CMAKE_DL_LIBS})
plait_collect_kernels(gpu_backend_test)
foreach(plugin IN ITEMS cuda opencl)
  if(TARGET plait_${plugin})
    add_dependencies(gpu_backend_test plait_${plugin})
    list(APPEND plugins "\"${plugin}\"")
  endif()
endforeach()
list(JOIN plugins "," plugins)
set_source_files_properties(device_test.cpp PROPERTIES COMPILE_DEFINITIONS "PLAIT_PLUGINS=${plugins}")

if(TARGET plait_cuda)
  plait_add_test(nvrtc_test SOURCES nvrtc_test.cpp LIBRARIES plait_nvrtc plait_base)
  set_tests_properties(nvrtc_test PROPERTIES FIXTURES_REQUIRED kernel_dump
                                             ENVIRONMENT PLAIT_DUMP_KERNELS=${kernel_dump})
endif()
