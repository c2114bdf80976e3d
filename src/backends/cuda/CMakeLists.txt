find_package(CUDAToolkit 12 QUIET)
if(NOT CUDAToolkit_FOUND)
  message(STATUS "plait: no CUDA backend, because no CUDA toolkit of version 12 or later was found")
  return()
endif()

# NVIDIA's libraries are opened at run time, so only their headers are needed here.
add_library(plait_nvrtc STATIC nvrtc.cpp shared_library.cpp)
target_include_directories(plait_nvrtc SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(plait_nvrtc PRIVATE PLAIT_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
target_link_libraries(plait_nvrtc PUBLIC plait_internal ${CMAKE_DL_LIBS})

plait_add_plugin(plait_cuda ENTRY plait_plugin SOURCES api.cpp cublas.cpp plugin.cpp uploader.cpp
                 LIBRARIES plait_base plait_gpu plait_nvrtc)
