if(NOT TARGET plait_opencl)
  return()
endif()

find_package(OpenCL 1.2 REQUIRED)
find_package(CLBlast REQUIRED)
plait_add_test(opencl_driver_test SOURCES limits_test.cpp signals_test.cpp strict_driver.cpp
               LIBRARIES plait::plait OpenCL::OpenCL clblast ${CMAKE_DL_LIBS})
target_compile_definitions(opencl_driver_test PRIVATE CL_TARGET_OPENCL_VERSION=120)
# The plugin and CLBlast then call the functions of strict_driver.cpp.
set_target_properties(opencl_driver_test PROPERTIES ENABLE_EXPORTS ON)
add_dependencies(opencl_driver_test plait_opencl)
plait_collect_kernels(opencl_driver_test)
