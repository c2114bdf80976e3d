find_package(OpenCL 1.2 QUIET)
find_package(CLBlast QUIET)
if(NOT OpenCL_FOUND OR NOT CLBlast_FOUND)
  message(STATUS "plait: no OpenCL backend, because OpenCL's headers or CLBlast were not found")
  return()
endif()

plait_add_plugin(plait_opencl ENTRY plait_plugin SOURCES api.cpp clblast.cpp plugin.cpp
                 LIBRARIES plait_base plait_gpu OpenCL::OpenCL clblast)
target_compile_definitions(plait_opencl PRIVATE CL_TARGET_OPENCL_VERSION=120)
