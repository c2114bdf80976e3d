# Kernels are chosen by the Highway library that the whole process shares, so one that is preloaded can steer any test.
add_executable(list_simd_targets list_targets.cpp)
add_library(choose_simd_target MODULE choose_target.cpp)
foreach(program IN ITEMS list_simd_targets choose_simd_target)
  target_compile_definitions(${program} PRIVATE $<TARGET_PROPERTY:plait_cpu,INTERFACE_COMPILE_DEFINITIONS>)
  target_link_libraries(${program} PRIVATE hwy::hwy)
endforeach()
