add_library(plait_cpu OBJECT backend.cpp memory.cpp runs.cpp scan.cpp selection.cpp sort.cpp threads.cpp)
target_link_libraries(plait_cpu PUBLIC plait_internal hwy::hwy PRIVATE Sleef::sleef)
# Every SIMD target costs a compilation of every kernel. Naming those to keep also holds for Highway versions that
# know more of them.
target_compile_definitions(plait_cpu PUBLIC
                           "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_SSE4|HWY_NEON|HWY_BASELINE_TARGETS))")
target_sources(plait_cpu PRIVATE count.cpp distance.cpp mask.cpp radix.cpp search.cpp)
add_subdirectory(attention)
add_subdirectory(convolution)
add_subdirectory(interpreter)
add_subdirectory(jit)
add_subdirectory(matmul)
add_subdirectory(normalize)
add_subdirectory(simd)
